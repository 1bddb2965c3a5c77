// Package value is the dynamic values of state files, and the rules by which one is read as text, a number or a boolean.
//
// A value is nil, bool, int, float64, string, Typed, Unknown, []any, map[string]any or a Keyed.
package value

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

// Typed is an unquoted scalar that would not survive a round trip through its
// YAML type, such as 1.10, 0644 or True. It is text to a text field and a
// number or boolean where one is wanted.
type Typed string

// Unknown stands for a secret that has not been read, or an output that does not exist yet.
type Unknown struct{}

// ErrUnknown ends work that cannot go on without an unknown value.
var ErrUnknown = errors.New("the value is not known yet")

// Keyed is a mapping whose values are worked out on demand, by the evaluator.
type Keyed interface {
	Keys() []string
}

// Is reports whether a value has the type T.
func Is[T any](v any) bool {
	_, ok := v.(T)
	return ok
}

// IsUnknown reports whether a value is Unknown.
func IsUnknown(v any) bool { return Is[Unknown](v) }

// OfScalar is the value of a scalar node, taken literally.
func OfScalar(n *yaml.Node) any {
	plain := n.Style == 0
	switch n.Tag {
	case "!!null":
		return nil
	case "!!bool", "!!int", "!!float":
		return Unquoted(n.Value)
	case "!!timestamp":
		if plain {
			return Typed(n.Value)
		}
	case "!!str":
		_, isWord := BooleanWord(n.Value)
		// YAML 1.1, and so Jinja, takes 1:30 for a number.
		mayBeSexagesimal := strings.Contains(n.Value, ":") && strings.Trim(n.Value, "0123456789_:.+-") == ""
		if plain && (isWord || mayBeSexagesimal) {
			return Typed(n.Value)
		}
	}
	return n.Value
}

// Unquoted gives text its natural type if that loses no character.
func Unquoted(s string) any {
	if s == "true" || s == "false" {
		return s == "true"
	}
	n, isNumber := Number(s)
	if !isNumber {
		return Typed(s)
	}
	respelled, _ := Text(n) // every number has a text
	if respelled != s {
		return Typed(s)
	}
	return n
}

// BooleanWord reads true, yes or on, and their opposites, in any case.
func BooleanWord(s string) (truth, ok bool) {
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

// Text is the characters of a scalar.
func Text(v any) (string, error) {
	switch v := v.(type) {
	case string:
		return v, nil
	case Typed:
		return string(v), nil
	case bool:
		return strconv.FormatBool(v), nil
	case int:
		return strconv.Itoa(v), nil
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64), nil
	case Unknown:
		return "", ErrUnknown
	}
	return "", fmt.Errorf("expected text, not %s", Describe(v))
}

// Truth reads a boolean field.
func Truth(v any) (bool, error) {
	if IsUnknown(v) {
		return false, ErrUnknown
	}
	s, _ := Text(v) // what has no text is no such word
	truth, ok := BooleanWord(s)
	if !ok {
		return false, fmt.Errorf("expected true or false (or yes/no, on/off), not %s", Describe(v))
	}
	return truth, nil
}

// Holds reads a condition. Null, which is what ?. gives for an undefined name, is false.
func Holds(v any) (bool, error) {
	if v == nil {
		return false, nil
	}
	return Truth(v)
}

// Number reads an int or a float64. A leading zero does not make it octal.
func Number(v any) (any, bool) {
	switch v.(type) {
	case int, float64:
		return v, true
	}
	s, _ := Text(v) // what has no text is no number
	decimal, err := strconv.Atoi(s)
	if err == nil {
		return decimal, true
	}
	prefixed, err := strconv.ParseInt(s, 0, 0)
	if err == nil {
		return int(prefixed), true
	}
	fraction, err := strconv.ParseFloat(s, 64)
	finite := !math.IsNaN(fraction) && !math.IsInf(fraction, 0)
	return fraction, err == nil && finite
}

// List requires a list.
func List(v any) ([]any, error) {
	switch v := Native(v).(type) {
	case []any:
		return v, nil
	case Unknown:
		return nil, ErrUnknown
	}
	return nil, fmt.Errorf("expected a list, not %s", Describe(v))
}

// Items lists a list. Null has no item, and any other value stands for a list of one.
func Items(v any) []any {
	switch v := v.(type) {
	case nil:
		return nil
	case []any:
		return v
	}
	return []any{v}
}

// Describe words a value for a message.
func Describe(v any) string {
	const longestShown = 60
	switch v := v.(type) {
	case nil:
		return "null"
	case []any:
		return "a list"
	case map[string]any, Keyed:
		return "a mapping"
	case string:
		if len(v) > longestShown {
			return "a long text"
		}
		return strconv.Quote(v)
	}
	return fmt.Sprint(v)
}

// Strings gives the items of a list that are strings, with "" for each other.
func Strings(v any) []string {
	items := Items(v)
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i], _ = item.(string)
	}
	return texts
}

// Satisfies reports whether an order, as cmp.Compare gives it, is what a comparison operator asks for.
func Satisfies(order int, op string) bool {
	switch {
	case order < 0:
		return op == "<" || op == "<=" || op == "!="
	case order > 0:
		return op == ">" || op == ">=" || op == "!="
	}
	return op == "==" || op == "<=" || op == ">="
}
