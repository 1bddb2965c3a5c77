package schema

import (
	"encoding/json"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

// A value is nil, bool, int, float64, string, typed, unknown, []any,
// map[string]any or a collection.

// typed is an unquoted scalar that would not survive a round trip through its
// YAML type, such as 1.10, 0644 or True. It is text to a text field and a
// number or boolean where one is wanted.
type typed string

// unknown stands for a secret that has not been read, or an output that does not exist yet.
type unknown struct{}

// errUnknown ends an evaluation that cannot go on without an unknown value.
var errUnknown = errors.New("the value is not known yet")

// collection is a mapping whose values are worked out on demand, so that one
// entry can use another and an unused secret or fact is never read.
type collection interface {
	keys() []string
	get(e *evaluation, key string) (value any, found bool, err error)
}

// scalar is the value of a scalar node, taken literally.
func scalar(n *yaml.Node) any {
	switch n.Tag {
	case "!!null":
		return nil
	case "!!bool", "!!int", "!!float":
		return unquoted(n.Value)
	case "!!str", "!!timestamp":
		if _, isWord := booleanWord(n.Value); n.Style == 0 && (isWord || n.Tag != "!!str") {
			return typed(n.Value)
		}
	}
	return n.Value
}

// unquoted gives text its natural type if that loses no character.
func unquoted(s string) any {
	if s == "true" || s == "false" {
		return s == "true"
	}
	if n, ok := number(s); ok {
		if back, _ := text(n); back == s {
			return n
		}
	}
	return typed(s)
}

func booleanWord(s string) (value, ok bool) {
	if len(s) > len("false") {
		return false, false
	}
	switch strings.ToLower(s) {
	case "true", "yes", "on":
		return true, true
	case "false", "no", "off":
		return false, true
	}
	return false, false
}

// text is the characters of a scalar.
func text(v any) (string, error) {
	switch v := v.(type) {
	case string:
		return v, nil
	case typed:
		return string(v), nil
	case bool:
		return strconv.FormatBool(v), nil
	case int:
		return strconv.Itoa(v), nil
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64), nil
	case unknown:
		return "", errUnknown
	}
	return "", fmt.Errorf("expected text, not %s", describe(v))
}

// truth reads a condition or a boolean field.
func truth(v any) (bool, error) {
	s, err := text(v)
	if errors.Is(err, errUnknown) {
		return false, err
	}
	if value, ok := booleanWord(s); ok {
		return value, nil
	}
	return false, fmt.Errorf("expected true or false (or yes/no, on/off), not %s", describe(v))
}

// number reads an int or a float64. A leading zero does not make it octal.
func number(v any) (any, bool) {
	switch v.(type) {
	case int, float64:
		return v, true
	}
	s, _ := text(v) // what has no text is no number
	if n, err := strconv.Atoi(s); err == nil {
		return n, true
	}
	if n, err := strconv.ParseInt(s, 0, 0); err == nil {
		return int(n), true
	}
	f, err := strconv.ParseFloat(s, 64)
	return f, err == nil && !math.IsNaN(f) && !math.IsInf(f, 0)
}

// asJSON is a scalar where no schema says what type it has.
func asJSON(v any) any {
	t, ok := v.(typed)
	if !ok {
		return v
	}
	if lower := strings.ToLower(string(t)); lower == "true" || lower == "false" {
		return lower == "true"
	}
	if raw := jsontext.Value(t); raw.Kind() == '0' && raw.IsValid() {
		return json.Number(t)
	}
	return string(t)
}

// native brings what a built-in function or a JSON decoder returned into the set of values.
func native(v any) any {
	switch v := v.(type) {
	case nil, bool, int, float64, string, typed, unknown, []any, map[string]any, collection:
		return v
	case json.Number:
		return unquoted(string(v))
	case fmt.Stringer:
		return v.String()
	}
	r := reflect.ValueOf(v)
	switch {
	case r.CanInt():
		return int(r.Int())
	case r.Kind() == reflect.Slice || r.Kind() == reflect.Array:
		list := make([]any, r.Len())
		for i := range list {
			list[i] = native(r.Index(i).Interface())
		}
		return list
	case r.Kind() == reflect.Map:
		m := make(map[string]any, r.Len())
		for key, value := range r.Seq2() {
			m[fmt.Sprint(key.Interface())] = native(value.Interface())
		}
		return m
	}
	return fmt.Sprint(v)
}

// plainMap lets a finished mapping be read as a collection.
type plainMap map[string]any

func (m plainMap) keys() []string { return slices.Sorted(maps.Keys(m)) }

func (m plainMap) get(e *evaluation, key string) (any, bool, error) {
	v, ok := m[key]
	if lazy, isLazy := v.(*variable); isLazy {
		value, err := e.variable(lazy)
		return value, true, err
	}
	return native(v), ok, nil
}

func asCollection(v any) (collection, bool) {
	if m, ok := v.(map[string]any); ok {
		return plainMap(m), true
	}
	c, ok := v.(collection)
	return c, ok
}

func describe(v any) string {
	switch v := v.(type) {
	case nil:
		return "null"
	case []any:
		return "a list"
	case map[string]any, collection:
		return "a mapping"
	case string:
		if len(v) > 60 {
			return "a long text"
		}
		return strconv.Quote(v)
	}
	return fmt.Sprint(v)
}
