package project

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Keys is declared values, of a configuration or of a device. Null and empty text both remove a key, as LXD stores no
// empty value.
type Keys map[string]string

// UnmarshalJSON reads a mapping, or a list of {key, value}.
func (k *Keys) UnmarshalJSON(data []byte) error {
	if jsontext.Value(data).Kind() != '[' {
		return json.Unmarshal(data, (*map[string]string)(k))
	}
	var entries []struct {
		Key   string `json:"key"`
		Value string `json:"value"`
	}
	if err := json.Unmarshal(data, &entries); err != nil {
		return err
	}
	keys := Keys{}
	for _, entry := range entries {
		if _, twice := keys[entry.Key]; twice {
			return fmt.Errorf("the key %s is listed twice", entry.Key)
		}
		keys[entry.Key] = entry.Value
	}
	*k = keys
	return nil
}

// ApplyTo gives a new map with the live values, and the declared ones set or removed.
func (k Keys) ApplyTo(live map[string]string) map[string]string {
	result := make(map[string]string, len(live)+len(k))
	maps.Copy(result, live)
	for key, value := range k {
		SetKey(result, key, value)
	}
	return result
}

// SetKey sets a key, or removes it if the value is empty.
func SetKey(config map[string]string, key, value string) {
	if value == "" {
		delete(config, key)
		return
	}
	config[key] = value
}

// Without gives a copy of a configuration without the keys that drop accepts.
func Without(config map[string]string, drop func(key string) bool) map[string]string {
	result := maps.Clone(config)
	maps.DeleteFunc(result, func(key, _ string) bool { return drop(key) })
	return result
}

// HasPrefix reports whether a key starts with any of the prefixes.
func HasPrefix(key string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

// RecordPrefix starts the keys in which trueup keeps its records on an instance.
const RecordPrefix = "user.trueup."

// IsRecord reports whether a key is a record, of LXD's or trueup's, rather than a setting.
func IsRecord(key string) bool { return HasPrefix(key, "volatile.", "image.", RecordPrefix) }

// IsOwnRecord reports whether a key is one of trueup's records.
func IsOwnRecord(key string) bool { return strings.HasPrefix(key, RecordPrefix) }

var secretSuffixes = []string{"password", "secret", "token", ".key", "_key"}

// IsPrivate reports whether a key may hold a secret.
func IsPrivate(key string) bool {
	if HasPrefix(key, "environment.", "user.", "cloud-init.", "core.proxy_http") {
		return true
	}
	return slices.ContainsFunc(secretSuffixes, func(suffix string) bool { return strings.HasSuffix(key, suffix) })
}
