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
	secret, unknown := isTrue(c.BeforeSensitive) || isTrue(c.AfterSensitive), isTrue(c.Unknown)
	before, after, unknowns := members(c.Before), members(c.After), members(c.Unknown)
	if !secret && !unknown && len(before)+len(after)+len(unknowns) > 0 && !isScalar(c.Before) && !isScalar(c.After) {
		var changes []modules.Change
		besideSecret := c.besideSecret || anyTrue(c.BeforeSensitive) || anyTrue(c.AfterSensitive)
		wasSecret, isSecret := members(c.BeforeSensitive), members(c.AfterSensitive)
		keys := slices.Concat(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(after)), slices.Collect(maps.Keys(unknowns)))
		for _, key := range slices.Compact(slices.Sorted(slices.Values(keys))) {
			part := change{Before: before[key], After: after[key], Unknown: unknowns[key], BeforeSensitive: wasSecret[key], AfterSensitive: isSecret[key]}
			part.besideSecret = besideSecret
			changes = append(changes, part.fields(path+key)...)
		}
		return changes
	}
	secret = anyTrue(c.BeforeSensitive) || anyTrue(c.AfterSensitive) || unknown && c.besideSecret
	out := modules.Change{Path: path, From: show(c.Before, secret), To: show(c.After, secret)}
	if unknown {
		out.To = new(computed)
	} else if out.To != nil && strings.Contains(*out.To, "\n") {
		var old *modules.Body
		if out.From != nil {
			old = modules.BodyOf([]byte(*out.From))
		}
		out = modules.ContentChange(path, old, modules.BodyOf([]byte(*out.To)))
	}
	return []modules.Change{out}
}

func show(value jsontext.Value, secret bool) *string {
	text := canonical(value)
	switch {
	case text == "null":
		return nil
	case secret:
		return new(hidden)
	case value.Kind() == '"':
		_ = json.Unmarshal(value, &text) // it is a string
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
	var object map[string]jsontext.Value
	var list []jsontext.Value
	if value.Kind() == '{' && json.Unmarshal(value, &object) == nil {
		for key, part := range object {
			parts["."+key] = part
		}
	} else if value.Kind() == '[' && json.Unmarshal(value, &list) == nil {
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
