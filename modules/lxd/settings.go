package lxd

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/modules"
)

// keys is declared values. Null and empty text both remove a key, as LXD stores no empty value.
type keys map[string]string

// UnmarshalJSON reads a mapping, or a list of {key, value}.
func (k *keys) UnmarshalJSON(data []byte) error {
	if jsontext.Value(data).Kind() != '[' {
		return json.Unmarshal(data, (*map[string]string)(k))
	}
	var entries []struct {
		Key   string `json:"key"`
		Value string `json:"value"`
	}
	err := json.Unmarshal(data, &entries)
	*k = keys{}
	for _, entry := range entries {
		if _, twice := (*k)[entry.Key]; twice {
			return fmt.Errorf("the key %s is listed twice", entry.Key)
		}
		(*k)[entry.Key] = entry.Value
	}
	return err
}

// onto gives the values that result, keeping those undeclared keys that keep accepts.
func (k keys) onto(live map[string]string, keep func(key string) bool) map[string]string {
	out := make(map[string]string, len(live)+len(k))
	for key, value := range live {
		if keep(key) {
			out[key] = value
		}
	}
	for key, value := range k {
		if out[key] = value; value == "" {
			delete(out, key)
		}
	}
	return out
}

func keepAll(string) bool { return true }

// settings is the fields that are declared key by key. A nil device is removed.
type settings struct {
	Description *string         `json:"description,omitzero"`
	Config      keys            `json:"config,omitzero"`
	Devices     map[string]keys `json:"devices,omitzero"`
	Exclusive   *bool           `json:"exclusive,omitzero"`
}

// ownPrefix starts the keys in which trueup keeps its records on an instance.
const ownPrefix = "user.trueup."

func hasPrefix(key string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

// bookkeeping reports whether a key is a record, of LXD's or trueup's, rather than a setting.
func bookkeeping(key string) bool { return hasPrefix(key, "volatile.", "image.", ownPrefix) }

// private reports whether a key may hold a secret.
func private(key string) bool {
	return hasPrefix(key, "environment.", "user.", "cloud-init.", "core.proxy_http") ||
		slices.ContainsFunc([]string{"password", "secret", "token", ".key", "_key"}, func(word string) bool { return strings.HasSuffix(key, word) })
}

func isRoot(device map[string]string) bool {
	return device["type"] == "disk" && device["path"] == "/" && device["source"] == ""
}

// onto gives a copy of an object with the settings applied, less what LXD takes only at creation.
func (s *settings) onto(c *class, live *object) *object {
	want, exact := *live, c.exact
	if s.Exclusive != nil {
		exact = *s.Exclusive
	}
	if s.Description != nil {
		want.Description = *s.Description
	}
	want.Config = s.Config.onto(live.Config, func(key string) bool {
		alwaysKept := bookkeeping(key) || hasPrefix(key, "security.protection.") || s.chooses(c, live, key)
		return !exact || s.Config == nil || alwaysKept
	})
	for key, value := range s.Config {
		if standsFor(c, live, key, value) {
			want.Config = keys{key: live.Config[key]}.onto(want.Config, keepAll)
		}
	}
	if s.Devices == nil {
		return &want
	}
	want.Devices = map[string]map[string]string{}
	declaresRoot := slices.ContainsFunc(slices.Collect(maps.Values(s.Devices)), func(device keys) bool { return isRoot(device) })
	for name, device := range live.Devices {
		keepRoot := isRoot(device) && !declaresRoot
		dataDisk := device["type"] == "disk" && !isRoot(device)
		keepData := dataDisk && s.Exclusive == nil
		if !exact || keepRoot || keepData {
			want.Devices[name] = device
		}
	}
	for name, device := range s.Devices {
		if device == nil {
			delete(want.Devices, name)
			continue
		}
		old := live.Devices[name]
		merges := !exact && (device["type"] == "" || device["type"] == old["type"])
		want.Devices[name] = device.onto(old, func(string) bool { return merges })
		if c == instances {
			dropInitial(want.Devices[name])
		}
	}
	return &want
}

// differences lists the changes between two states of an object, key by key and field by field.
func differences(from, to *object) []modules.Change {
	var changes []modules.Change
	field := func(name, from, to string) {
		if from == "" && to != "" {
			changes = append(changes, modules.Added(name, to))
		} else if from != to {
			changes = append(changes, modules.Changed(name, from, to))
		}
	}
	field("description", from.Description, to.Description)
	field("architecture", from.Architecture, to.Architecture)
	field("ephemeral", strconv.FormatBool(from.Ephemeral), strconv.FormatBool(to.Ephemeral))
	field("profiles", strings.Join(from.Profiles, ", "), strings.Join(to.Profiles, ", "))
	changes = append(changes, keyDifferences("config.", from.Config, to.Config)...)
	for _, name := range deviceNames(from, to) {
		changes = append(changes, keyDifferences("devices."+name+".", from.Devices[name], to.Devices[name])...)
	}
	return changes
}

func keyDifferences(prefix string, from, to map[string]string) []modules.Change {
	if maps.Equal(from, to) {
		return nil
	}
	var changes []modules.Change
	for _, change := range modules.DiffFields("", from, to) {
		if !strings.HasPrefix(change.Path, ownPrefix) {
			change.PrivateFrom, change.Path = private(change.Path), prefix+change.Path
			changes = append(changes, change)
		}
	}
	return changes
}
