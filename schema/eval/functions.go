package eval

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/trueup-dev/trueup/schema/value"
)

// Function is one that expressions and templates can call.
type Function struct {
	// Least and Most bound the number of its arguments.
	Least, Most int
	// Piped is set if a Go template gives the first argument last, so that the function works in a pipeline.
	Piped bool
	// Lenient is set if the first argument may name what is undefined.
	Lenient bool
	// Free is set if its effort does not grow with its result. Any other is charged for that.
	Free bool
	// Call gets its arguments in the order of an expression.
	Call func(e *Evaluation, args []any) (any, error)
}

// Functions is the one table of functions. In an expression they take the place of the library's of the same name.
func Functions() map[string]Function {
	const unbounded = math.MaxInt
	return map[string]Function{
		"bool":     unary(holds),
		"default":  {Least: 2, Most: 2, Piped: true, Lenient: true, Free: true, Call: orDefault},
		"required": {Least: 2, Most: 2, Piped: true, Lenient: true, Free: true, Call: required},
		"readFile": unary(readFile),
		"exists":   unary(exists),
		"glob":     unary(glob),
		"version":  {Least: 3, Most: 3, Call: version},

		"list":    {Most: unbounded, Call: list},
		"len":     unary(length),
		"get":     {Least: 2, Most: 2, Free: true, Call: get},
		"has":     {Least: 2, Most: 2, Piped: true, Call: has},
		"hasKey":  {Least: 2, Most: 2, Call: has},
		"keys":    unary(keys),
		"values":  ofEntries(func(_ string, v any) any { return v }),
		"toPairs": ofEntries(func(key string, v any) any { return []any{key, v} }),

		"join":       {Least: 1, Most: 2, Piped: true, Call: join},
		"split":      onTexts(2, 3, split),
		"replace":    onTexts(3, 4, replace),
		"indent":     onTexts(2, 2, indentAfter("")),
		"nindent":    onTexts(2, 2, indentAfter("\n")),
		"trim":       onTexts(1, 2, trim),
		"trimPrefix": trimming(strings.TrimPrefix),
		"trimSuffix": trimming(strings.TrimSuffix),
		"hasPrefix":  textTest(strings.HasPrefix),
		"hasSuffix":  textTest(strings.HasSuffix),
		"contains":   textTest(strings.Contains),
		"upper":      textFilter(strings.ToUpper),
		"lower":      textFilter(strings.ToLower),

		"quote":      textFilter(strconv.Quote),
		"shellQuote": textFilter(shellQuote),
		"b64enc":     textFilter(base64Text),
		"sha256sum":  textFilter(sha256Text),
		"toJson":     unary(toJSON),
		"toYaml":     unary(toYAML),
	}
}

// Apply calls a function that has been named, and counts its work.
func (f Function) Apply(e *Evaluation, name string, args []any) (any, error) {
	if len(args) < f.Least || len(args) > f.Most {
		return nil, fmt.Errorf("wrong number of arguments to %s", name)
	}
	v, err := f.Call(e, slices.Clip(args))
	if err != nil || f.Free {
		return v, err
	}
	return v, e.CountPass(v)
}

func unary(f func(e *Evaluation, v any) (any, error)) Function {
	call := func(e *Evaluation, args []any) (any, error) { return f(e, value.Native(args[0])) }
	return Function{Least: 1, Most: 1, Call: call}
}

func free(f Function) Function {
	f.Free = true
	return f
}

func holds(_ *Evaluation, v any) (any, error) { return value.Holds(v) }

// orDefault replaces null and empty values. False and zero are values, and stay.
func orDefault(_ *Evaluation, args []any) (any, error) {
	v, fallback := args[0], args[1]
	n, err := Length(v)
	empty := err == nil && n == 0
	if v == nil || empty {
		return fallback, nil
	}
	return v, nil
}

func required(_ *Evaluation, args []any) (any, error) {
	v := args[0]
	if v != nil && v != "" {
		return v, nil
	}
	message, err := value.Text(args[1])
	if err != nil {
		return nil, err
	}
	return nil, errors.New(message)
}

func readFile(e *Evaluation, name any) (any, error) {
	given, err := value.Text(name)
	if err != nil {
		return nil, err
	}
	path, text, err := e.At.Scope.ReadFile(e.At.File, given)
	if path != "" {
		e.NoteOrigin(ByReadFile, path)
	}
	return text, err
}

// version is version(a, op, b).
func version(_ *Evaluation, args []any) (any, error) {
	operator, _ := args[1].(string)
	if !slices.Contains([]string{"<", "<=", "==", "!=", ">=", ">"}, operator) {
		return nil, fmt.Errorf(`version takes an operator between the versions, as in version(facts.os.version, ">=", "22.04"), not %s`,
			value.Describe(args[1]))
	}
	a, err := versionText(args[0])
	if err != nil {
		return nil, err
	}
	b, err := versionText(args[2])
	if err != nil {
		return nil, err
	}
	return value.Satisfies(value.CompareVersions(a, b), operator), nil
}

func versionText(v any) (string, error) {
	v = value.Native(v)
	s, err := value.Text(v)
	if err == nil && !value.IsVersion(s) {
		return "", fmt.Errorf("%s is not a version", value.Describe(v))
	}
	return s, err
}

func list(_ *Evaluation, args []any) (any, error) { return slices.Clone(args), nil }

// Length counts the items of a list, the keys of a mapping or the characters of a text.
func Length(v any) (int, error) {
	v = value.Native(v)
	if items, ok := v.([]any); ok {
		return len(items), nil
	}
	if m, ok := AsMapping(v); ok {
		return len(m.Keys()), nil
	}
	s, err := value.Text(v)
	return utf8.RuneCountInString(s), err
}

func length(_ *Evaluation, v any) (any, error) { return Length(v) }

func get(e *Evaluation, args []any) (any, error) { return e.Member(args[0], args[1], true, "") }

func has(e *Evaluation, args []any) (any, error) { return e.Contains(args[0], args[1]) }

// keys are in the mapping's own order, where the library's would differ from run to run.
func keys(_ *Evaluation, v any) (any, error) {
	m, err := RequireMapping(v)
	if err != nil {
		return nil, err
	}
	return value.Native(m.Keys()), nil
}

// ofEntries is a function that makes a list from a mapping, in the mapping's own order.
func ofEntries(item func(key string, v any) any) Function {
	return unary(func(e *Evaluation, v any) (any, error) {
		m, err := RequireMapping(v)
		if err != nil {
			return nil, err
		}
		items := []any{}
		for _, key := range m.Keys() {
			entry, _, err := m.Get(e, key)
			if err != nil {
				return nil, err
			}
			items = append(items, item(key, entry))
		}
		return items, nil
	})
}

func toJSON(e *Evaluation, v any) (any, error) {
	v, err := e.Finished(v, value.AsJSON)
	if err != nil {
		return nil, err
	}
	out, err := json.Marshal(v, json.Deterministic(true))
	return string(out), err
}

func toYAML(e *Evaluation, v any) (any, error) {
	v, err := e.Finished(v, value.AsIs)
	if err != nil {
		return nil, err
	}
	var out Buffer
	err = value.WriteYAML(&out, v)
	return strings.TrimSuffix(out.String(), "\n"), err
}
