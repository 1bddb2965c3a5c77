package terraform

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/modules"
)

// change is a value before and after. The masks have the value's shape, with true where a part is unknown or sensitive.
type change struct {
	Actions         []string       `json:"actions"`
	Before          jsontext.Value `json:"before"`
	After           jsontext.Value `json:"after"`
	Unknown         jsontext.Value `json:"after_unknown"`
	BeforeSensitive jsontext.Value `json:"before_sensitive"`
	AfterSensitive  jsontext.Value `json:"after_sensitive"`
	Importing       *struct{}      `json:"importing"`

	// besideSecret is set if another part of the resource is sensitive. A provider may have computed this one from it, and not say so.
	besideSecret bool
}

func (c *change) verb() string {
	if len(c.Actions) == 2 && slices.Contains(c.Actions, "delete") {
		return "replace"
	}
	return strings.Join(c.Actions, " and ")
}

const (
	hidden = "(sensitive)"
	// computed is not modules.KnownAfterApply, which would tell a saved plan that the stack's changes are still open.
	computed = "(computed)"
)

// fields lists the parts of a value that differ. What is sensitive on either side is compared whole, and shown on neither.
func (c *change) fields(path string) []modules.Change {
	if canonical(c.Before) == canonical(c.After) && !anyTrue(c.Unknown) {
		return nil
	}
	parts := c.parts()
	if len(parts) == 0 {
		return []modules.Change{c.whole(path)}
	}
	var changes []modules.Change
	for _, key := range slices.Sorted(maps.Keys(parts)) {
		changes = append(changes, parts[key].fields(path+key)...)
	}
	return changes
}

// holdsSecret reports whether any of the value is sensitive, before or after.
func (c *change) holdsSecret() bool { return anyTrue(c.BeforeSensitive) || anyTrue(c.AfterSensitive) }

// parts gives the change of each member, by what that adds to a path. It gives none for a value that is compared whole.
func (c *change) parts() map[string]*change {
	opaque := isTrue(c.BeforeSensitive) || isTrue(c.AfterSensitive) || isTrue(c.Unknown)
	if opaque || isScalar(c.Before) || isScalar(c.After) {
		return nil
	}
	before := members(c.Before)
	after := members(c.After)
	unknown := members(c.Unknown)
	wasSecret := members(c.BeforeSensitive)
	isSecret := members(c.AfterSensitive)
	besideSecret := c.besideSecret || c.holdsSecret()
	parts := map[string]*change{}
	for _, side := range []map[string]jsontext.Value{before, after, unknown} {
		for key := range side {
			parts[key] = &change{
				Before:          before[key],
				After:           after[key],
				Unknown:         unknown[key],
				BeforeSensitive: wasSecret[key],
				AfterSensitive:  isSecret[key],
				besideSecret:    besideSecret,
			}
		}
	}
	return parts
}

// whole describes the change as one of a single value. Text of several lines gets a diff.
func (c *change) whole(path string) modules.Change {
	unknown := isTrue(c.Unknown)
	maybeFromSecret := unknown && c.besideSecret
	secret := c.holdsSecret() || maybeFromSecret
	from := show(c.Before, secret)
	if unknown {
		return modules.Change{Path: path, From: from, To: new(computed)}
	}
	to := show(c.After, secret)
	if to == nil || !strings.Contains(*to, "\n") {
		return modules.Change{Path: path, From: from, To: to}
	}
	var old *modules.Body
	if from != nil {
		old = modules.BodyOf([]byte(*from))
	}
	return modules.ContentChange(path, old, modules.BodyOf([]byte(*to)))
}

// show gives the text of a value for a report, or nil for null.
func show(value jsontext.Value, secret bool) *string {
	text := canonical(value)
	switch {
	case text == "null":
		return nil
	case secret:
		return new(hidden)
	case value.Kind() == '"':
		_ = json.Unmarshal(value, &text) // A valid string always decodes.
	}
	return &text
}

// canonical is a value's text. The binaries sort keys and leave out white space, so equal values read the same.
func canonical(value jsontext.Value) string {
	if value == nil {
		return "null"
	}
	return string(value)
}

func isScalar(value jsontext.Value) bool {
	return canonical(value) != "null" && value.Kind() != '{' && value.Kind() != '['
}

// members gives the parts of an object or a list, each by what it adds to a path.
func members(value jsontext.Value) map[string]jsontext.Value {
	parts := map[string]jsontext.Value{}
	// The value is part of a plan that has been decoded, so it is valid.
	switch value.Kind() {
	case '{':
		var object map[string]jsontext.Value
		_ = json.Unmarshal(value, &object)
		for key, part := range object {
			parts["."+key] = part
		}
	case '[':
		var list []jsontext.Value
		_ = json.Unmarshal(value, &list)
		for i, part := range list {
			parts["["+strconv.Itoa(i)+"]"] = part
		}
	}
	return parts
}

func isTrue(mask jsontext.Value) bool { return mask.Kind() == 't' }

func anyTrue(mask jsontext.Value) bool {
	return isTrue(mask) || slices.ContainsFunc(slices.Collect(maps.Values(members(mask))), anyTrue)
}
