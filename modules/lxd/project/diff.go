package project

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/r3labs/diff/v3"

	"github.com/trueup-dev/trueup/modules"
)

// Diff lists the changes between two states of an object: its properties, then its keys, then its devices field by
// field. It is nil if there are none.
func Diff(from, to *Object) []modules.Change {
	changes := diffProperties(propertiesOf(from), propertiesOf(to))
	changes = append(changes, DiffKeys("config.", from.Config, to.Config)...)
	changes = append(changes, diffContent(from.Content, to.Content)...)
	for _, name := range DeviceNames(from, to) {
		changes = append(changes, DiffKeys("devices."+name+".", from.Devices[name], to.Devices[name])...)
	}
	return changes
}

// properties are the settings of an object that are no keys or devices, as a plan shows them and in that order.
type properties struct {
	Description  string `diff:"description"`
	Architecture string `diff:"architecture"`
	Ephemeral    string `diff:"ephemeral"`
	Profiles     string `diff:"profiles"`
}

func propertiesOf(o *Object) properties {
	return properties{
		Description:  o.Description,
		Architecture: o.Architecture,
		Ephemeral:    strconv.FormatBool(o.Ephemeral),
		Profiles:     strings.Join(o.Profiles, ", "),
	}
}

func diffProperties(from, to properties) []modules.Change {
	if from == to { // the usual case, which needs no reflection
		return nil
	}
	changelog, err := diff.Diff(from, to)
	if err != nil {
		panic(err) // both sides have the same, supported type
	}
	var changes []modules.Change
	for _, entry := range changelog {
		change := modules.Changed(entry.Path[0], entry.From.(string), entry.To.(string))
		if *change.From == "" {
			change.From = nil
		}
		changes = append(changes, change)
	}
	return changes
}

// DiffKeys lists the changes between two sets of keys, each path starting with prefix. It leaves out trueup's own
// records, and hides the old value of a key that may hold a secret.
func DiffKeys(prefix string, from, to map[string]string) []modules.Change {
	if maps.Equal(from, to) {
		return nil
	}
	var changes []modules.Change
	for _, change := range modules.DiffFields("", from, to) {
		key := change.Path
		if IsOwnRecord(key) {
			continue
		}
		change.Path = prefix + key
		change.PrivateFrom = IsPrivate(key)
		changes = append(changes, change)
	}
	return changes
}

// DeviceNames lists, sorted, the devices that either state of an object has.
func DeviceNames(from, to *Object) []string {
	names := slices.Collect(maps.Keys(from.Devices))
	names = slices.AppendSeq(names, maps.Keys(to.Devices))
	slices.Sort(names)
	return slices.Compact(names)
}
