package modules

import "time"

// Duration is a field of the format "duration".
type Duration time.Duration

// MarshalText spells the duration as Go does.
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// UnmarshalText reads what MarshalText and the loader write.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	*d = Duration(parsed)
	return err
}

// State is the `state` field of a spec.
type State string

// Absent reports whether the object is to be removed.
func (s State) Absent() bool { return s == "absent" }
