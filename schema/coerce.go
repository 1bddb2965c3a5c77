package schema

import (
	"encoding/json/v2"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/modules/lib/privacy"
)

// coercion gives evaluated values the types that a schema asks for, and validates them.
type coercion struct {
	*evaluation
	schema  *compiled
	subject string // the kind, for messages
	root    pair
	path    []string
	unknown []string
	// connections are the names that the value holds.
	connections []string
	rejected    [][]string
	// files are the paths beside the state that the value reads.
	files []string
	// filesRead are those that its expressions read.
	filesRead []string
	privacy   privacy.Mark
	blanks    []string
	rendered  string
	// hidden holds, for each top-level field whose value the report hides, the reason.
	hidden map[string]string
}

// fault reports a problem with the value at the current path.
func (c *coercion) fault(format string, args ...any) {
	at := c.at.file.locate(c.root, c.path)
	node := at.value
	if len(c.path) == 0 || isNull(node) {
		node = at.key
	}
	name := strings.Join(append([]string{c.subject}, c.path...), ".")
	c.faults = append(c.faults, c.at.file.problem(node, "%s: %s", name, fmt.Sprintf(format, args...)))
	c.rejected = append(c.rejected, slices.Clone(c.path))
}

// coerce returns unknown for a value that is unknown or at fault.
func (c *coercion) coerce(v any, s *Shape) any {
	if s = c.schema.Shape.resolve(s); s == nil {
		s = &Shape{}
	}
	var err error
	switch value := v.(type) {
	case unknown:
		return v
	case map[string]any:
		if s.Types.allows("object") {
			return c.object(value, s)
		}
	case []any:
		if s.Types.allows("array") {
			return c.array(value, s)
		}
	case nil:
		if s.Types.allows("null") {
			return nil
		}
	default:
		var out any
		if out, err = c.scalar(v, s); err == nil {
			return out
		}
	}
	if err == nil {
		err = fmt.Errorf("expected %s, not %s", s.Types, describe(v))
	}
	c.valueFault(err.Error())
	return unknown{}
}

// valueFault is fault for a message that may quote the value.
func (c *coercion) valueFault(message string) {
	if len(c.path) > 0 && c.hidden[c.path[0]] != "" {
		message = "the value does not fit this field, and is hidden, since " + c.hidden[c.path[0]]
	}
	c.fault("%s", message)
}

// noteHidden notes whether the report hides what went into a top-level field.
func (c *coercion) noteHidden(field string, used usage) {
	if !c.doc.hides(used.origins) {
		return
	}
	if c.hidden == nil {
		c.hidden = map[string]string{}
	}
	c.hidden[field] = c.doc.privacyOf(used.origins).Reason
}

// array is unknown as a whole if any item is.
func (c *coercion) array(list []any, s *Shape) any {
	before, known := len(c.unknown), true
	for i, item := range list {
		c.path = append(c.path, strconv.Itoa(i))
		list[i] = c.coerce(item, s.Items)
		known = known && list[i] != unknown{}
		c.path = c.path[:len(c.path)-1]
	}
	if !known || len(c.unknown) > before {
		c.unknown = c.unknown[:before]
		return unknown{}
	}
	if s.Format == "shell" {
		words := make([]string, len(list))
		for i, word := range list {
			words[i], _ = word.(string)
		}
		c.notePrograms(words)
	}
	return list
}

func (c *coercion) object(m map[string]any, s *Shape) any {
	for key, v := range m {
		field := s.Fields.get(key)
		c.path = append(c.path, key)
		if field == nil && s.Others != nil && s.Others.forbidden {
			at := c.at.file.locate(c.root, c.path)
			c.faults = append(c.faults, c.at.file.problem(at.key, "%s: %s", c.subject, unknownKey(key, s.Fields.names())))
			c.rejected = append(c.rejected, slices.Clone(c.path[:len(c.path)-1]))
			delete(m, key)
		} else {
			if field == nil {
				field = s.Others
			}
			c.entry(m, key, v, field)
		}
		c.path = c.path[:len(c.path)-1]
	}
	given := func(key string) bool {
		_, ok := m[key]
		return ok || slices.Contains(c.unknown, strings.Join(append(slices.Clip(c.path), key), "."))
	}
	for _, key := range s.Required {
		if !given(key) {
			c.fault("%q is required", key)
		}
	}
	for _, set := range s.Exclusive {
		if first := slices.IndexFunc(set, given); first >= 0 && slices.ContainsFunc(set[first+1:], given) {
			c.fault("give only one of %s", strings.Join(set, ", "))
		}
	}
	return m
}

// entry coerces one value of a mapping. A written null leaves the field out, unless the schema allows null.
func (c *coercion) entry(m map[string]any, key string, v any, s *Shape) {
	if v == nil && s != nil && !s.Types.allows("null") {
		if s.Format != "path" || c.at.file.locate(c.root, c.path).value.Value != "~" {
			delete(m, key)
			return
		}
		v = "~"
	}
	if m[key] = c.coerce(v, s); m[key] == (unknown{}) {
		delete(m, key)
		c.unknown = append(c.unknown, strings.Join(c.path, "."))
	}
}

func (c *coercion) scalar(v any, s *Shape) (any, error) {
	if len(s.Types) == 0 {
		return asJSON(v), nil
	}
	asText := s.Types.allows("string")
	if s.Types.allows("boolean") && (!asText || !is[string](v)) {
		if value, err := truth(v); err == nil || len(s.Types) == 1 {
			return value, err
		}
	}
	if !asText || is[int](v) {
		n, ok := number(v)
		if f, isFloat := n.(float64); ok && (s.Types.allows("number") || s.Types.allows("integer") && (!isFloat || f == math.Trunc(f))) {
			return n, nil
		}
	}
	if asText {
		value, _ := text(v) // every scalar has one
		return c.format(value, s)
	}
	if s.Types.allows("array") {
		return c.array([]any{v}, s), nil
	}
	return nil, fmt.Errorf("expected %s, not %s", s.Types, describe(v))
}

// decodeJSON reads an output. A whole number comes back as an int.
func decodeJSON(raw []byte) (any, error) {
	var v any
	if err := json.Unmarshal(raw, &v); err != nil {
		return nil, err
	}
	e := &evaluation{doc: &Document{}}
	return e.force(v, func(v any) any {
		if f, ok := v.(float64); ok && f == math.Trunc(f) && math.Abs(f) < 1<<53 {
			return int(f)
		}
		return v
	})
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
