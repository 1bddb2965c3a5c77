package schema

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"text/template"

	"github.com/expr-lang/expr/vm/runtime"
)

// functions are the helpers of templates. The value comes last, so that each works in a pipeline.
func (t *parsedTemplate) functions() template.FuncMap {
	operator := func(op string) func(a, b any) (any, error) {
		return func(a, b any) (any, error) { return t.running.operator(op, native(a), native(b)) }
	}
	return template.FuncMap{
		"_field":     t.field,
		"_print":     t.print,
		"_condition": templateCondition,
		"_range":     t.rangeOver,
		"_turn":      func() (string, error) { return "", t.running.exert(effort{turns: 1}) },

		"index":    func(v any, keys ...any) (any, error) { return t.field(v, false, keys...) },
		"get":      func(v, key any) (any, error) { return t.running.member(v, key, true, "") },
		"hasKey":   func(v, key any) (bool, error) { return t.running.contains(native(v), key) },
		"has":      func(item, list any) (bool, error) { return t.running.contains(native(list), item) },
		"keys":     keysOf,
		"len":      length,
		"list":     func(items ...any) []any { return items },
		"default":  orDefault,
		"required": required,
		"bool":     holds,
		"join":     func(separator, list any) (string, error) { return t.made(t.running.join(list, separator)) },
		"toJson":   t.toJSON,
		"toYaml":   t.toYAML,
		"readFile": func(path any) (string, error) { return t.running.readFile(path) },
		"printf":   t.printf,
		"print":    t.bounded(fmt.Sprint),
		"println":  t.bounded(fmt.Sprintln),
		"html":     t.bounded(template.HTMLEscaper),
		"js":       t.bounded(template.JSEscaper),
		"urlquery": t.bounded(template.URLQueryEscaper),
		"version":  func(a, op, b any) (bool, error) { return versionIs(native(a), op, native(b)) },

		"eq": func(a any, others ...any) (bool, error) { return t.running.contains(others, native(a)) },
		"ne": operator("!="), "lt": operator("<"), "le": operator("<="), "gt": operator(">"), "ge": operator(">="),
		"add": arithmetic(runtime.Add), "sub": arithmetic(runtime.Subtract), "mul": arithmetic(runtime.Multiply),
		"div": arithmetic(func(a, b any) any { return runtime.ToInt(a) / runtime.ToInt(b) }),

		"upper":      t.onText(1, func(s []string) any { return strings.ToUpper(s[0]) }),
		"lower":      t.onText(1, func(s []string) any { return strings.ToLower(s[0]) }),
		"trim":       t.onText(1, func(s []string) any { return strings.TrimSpace(s[0]) }),
		"quote":      t.onText(1, func(s []string) any { return strconv.Quote(s[0]) }),
		"shellQuote": t.onText(1, func(s []string) any { return "'" + strings.ReplaceAll(s[0], "'", `'\''`) + "'" }),
		"b64enc":     t.onText(1, func(s []string) any { return base64.StdEncoding.EncodeToString([]byte(s[0])) }),
		"sha256sum":  t.onText(1, func(s []string) any { return fmt.Sprintf("%x", sha256.Sum256([]byte(s[0]))) }),
		"trimPrefix": t.onText(2, func(s []string) any { return strings.TrimPrefix(s[1], s[0]) }),
		"trimSuffix": t.onText(2, func(s []string) any { return strings.TrimSuffix(s[1], s[0]) }),
		"hasPrefix":  t.onText(2, func(s []string) any { return strings.HasPrefix(s[1], s[0]) }),
		"hasSuffix":  t.onText(2, func(s []string) any { return strings.HasSuffix(s[1], s[0]) }),
		"contains":   t.onText(2, func(s []string) any { return strings.Contains(s[1], s[0]) }),
		"split":      t.split,
		"replace":    t.replace,
		"indent":     func(width int, v any) (string, error) { return t.indent("", width, v) },
		"nindent":    func(width int, v any) (string, error) { return t.indent("\n", width, v) },
	}
}

func (t *parsedTemplate) field(v any, lenient bool, keys ...any) (value any, err error) {
	name := ""
	for _, key := range keys {
		if v, err = t.running.member(v, key, lenient, name); err != nil {
			return nil, err
		}
		name += fmt.Sprint(".", key)
	}
	return v, nil
}

func (t *parsedTemplate) print(v any) (string, error) {
	if v == (unknown{}) {
		return unknownMark, nil
	}
	return t.running.printable(native(v), "the value")
}

// templateCondition leaves Go's idea of truth alone, except that `no` and an empty collection are false.
func templateCondition(v any) (any, error) {
	if v == (unknown{}) {
		return nil, errUnknown
	}
	if c, ok := v.(collection); ok && len(c.keys()) == 0 {
		return false, nil
	}
	if value, err := truth(v); err == nil && !value {
		return false, nil
	}
	return v, nil
}

// rangeOver works out one level of a collection, which is all that a range needs.
func (t *parsedTemplate) rangeOver(v any) (any, error) {
	if v == (unknown{}) {
		return nil, errUnknown
	}
	turns, _ := v.(int)
	if n, err := length(v); err == nil && turns == 0 {
		turns = n
	}
	if err := t.running.exert(effort{turns: max(turns, 0)}); err != nil {
		return nil, err
	}
	if _, ok := v.(collection); !ok {
		return v, nil
	}
	m := map[string]any{}
	_, err := t.running.entries(v, func(key string, value any) any { m[key] = value; return nil })
	return m, err
}

// orDefault replaces null and empty values. False and zero are values, and stay.
func orDefault(fallback, v any) any {
	if n, err := length(v); v == nil || err == nil && n == 0 {
		return fallback
	}
	return v
}

func required(message string, v any) (any, error) {
	if v == nil || v == "" {
		return nil, errors.New(message)
	}
	return v, nil
}

func arithmetic(op func(a, b any) any) func(a, b any) (any, error) {
	return func(a, b any) (any, error) {
		if a == (unknown{}) || b == (unknown{}) {
			return unknown{}, nil
		}
		return op(asNumber(a), asNumber(b)), nil
	}
}
