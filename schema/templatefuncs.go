package schema

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"github.com/expr-lang/expr/vm/runtime"
	"gopkg.in/yaml.v3"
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
		"join":     func(separator, list any) (string, error) { return join(list, separator) },
		"toJson":   t.toJSON,
		"toYaml":   t.toYAML,
		"readFile": func(path any) (string, error) { return t.running.readFile(path) },
		"printf":   t.printf,

		"eq": func(a any, others ...any) (bool, error) { return t.running.contains(others, native(a)) },
		"ne": operator("!="), "lt": operator("<"), "le": operator("<="), "gt": operator(">"), "ge": operator(">="),
		"add": arithmetic(runtime.Add), "sub": arithmetic(runtime.Subtract), "mul": arithmetic(runtime.Multiply),
		"div": arithmetic(func(a, b any) any { return runtime.ToInt(a) / runtime.ToInt(b) }),

		"upper":      onText(1, func(s []string) any { return strings.ToUpper(s[0]) }),
		"lower":      onText(1, func(s []string) any { return strings.ToLower(s[0]) }),
		"trim":       onText(1, func(s []string) any { return strings.TrimSpace(s[0]) }),
		"quote":      onText(1, func(s []string) any { return strconv.Quote(s[0]) }),
		"shellQuote": onText(1, func(s []string) any { return "'" + strings.ReplaceAll(s[0], "'", `'\''`) + "'" }),
		"b64enc":     onText(1, func(s []string) any { return base64.StdEncoding.EncodeToString([]byte(s[0])) }),
		"sha256sum":  onText(1, func(s []string) any { return fmt.Sprintf("%x", sha256.Sum256([]byte(s[0]))) }),
		"trimPrefix": onText(2, func(s []string) any { return strings.TrimPrefix(s[1], s[0]) }),
		"trimSuffix": onText(2, func(s []string) any { return strings.TrimSuffix(s[1], s[0]) }),
		"hasPrefix":  onText(2, func(s []string) any { return strings.HasPrefix(s[1], s[0]) }),
		"hasSuffix":  onText(2, func(s []string) any { return strings.HasSuffix(s[1], s[0]) }),
		"contains":   onText(2, func(s []string) any { return strings.Contains(s[1], s[0]) }),
		"split":      onText(2, func(s []string) any { return native(strings.Split(s[1], s[0])) }),
		"replace":    onText(3, func(s []string) any { return strings.ReplaceAll(s[2], s[0], s[1]) }),
		"indent":     func(width int, v any) (string, error) { return indent("", width, v) },
		"nindent":    func(width int, v any) (string, error) { return indent("\n", width, v) },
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
	if t.turns += min(max(turns, 0), maxTemplateTurns+1); t.turns > maxTemplateTurns {
		return nil, errors.New("its loops run more than 2,000,000 times, which is the limit")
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

func (t *parsedTemplate) printf(format string, args ...any) (string, error) {
	if slices.Contains(args, any(unknown{})) {
		return "", errUnknown
	}
	for i, arg := range args {
		if s, err := text(arg); err == nil {
			args[i] = formatted{s, asNumber(arg)}
		}
	}
	return fmt.Sprintf(format, args...), nil
}

// formatted is a scalar that printf shows as typed for %s, %q and %v, and as a number for the rest.
type formatted struct {
	text   string
	number any
}

func (f formatted) Format(state fmt.State, verb rune) {
	value := f.number
	if strings.ContainsRune("sqvt", verb) {
		value = f.text
	} else if n, ok := value.(int); ok && strings.ContainsRune("efg", verb) {
		value = float64(n)
	}
	_, _ = fmt.Fprintf(state, strings.Replace(fmt.FormatString(state, verb), "t", "s", 1), value)
}

func (t *parsedTemplate) toJSON(v any) (string, error) {
	v, err := t.running.forceKnown(v, asJSON)
	if err != nil {
		return "", err
	}
	out, err := json.Marshal(v, json.Deterministic(true))
	return string(out), err
}

func (t *parsedTemplate) toYAML(v any) (string, error) {
	v, err := t.running.forceKnown(v, func(v any) any {
		if plain, ok := v.(typed); ok {
			return &yaml.Node{Kind: yaml.ScalarNode, Value: string(plain)}
		}
		return v
	})
	if err != nil {
		return "", err
	}
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err = encoder.Encode(v)
	return strings.TrimSuffix(out.String(), "\n"), err
}

func arithmetic(op func(a, b any) any) func(a, b any) (any, error) {
	return func(a, b any) (any, error) {
		if a == (unknown{}) || b == (unknown{}) {
			return unknown{}, nil
		}
		return op(asNumber(a), asNumber(b)), nil
	}
}

func onText(count int, f func([]string) any) func(args ...any) (any, error) {
	return func(args ...any) (any, error) {
		if len(args) != count {
			return nil, fmt.Errorf("it takes %d arguments, not %d", count, len(args))
		}
		texts := make([]string, count)
		for i, arg := range args {
			var err error
			if texts[i], err = text(arg); err != nil {
				return nil, err
			}
		}
		return f(texts), nil
	}
}

func indent(prefix string, width int, v any) (string, error) {
	s, err := text(v)
	if width < 0 || width > 1000 {
		return "", fmt.Errorf("cannot indent by %d", width)
	}
	pad := strings.Repeat(" ", width)
	return prefix + pad + strings.ReplaceAll(s, "\n", "\n"+pad), err
}
