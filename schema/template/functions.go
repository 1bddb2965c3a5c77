package template

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	gotemplate "text/template"
	"unicode"

	"github.com/expr-lang/expr/vm/runtime"
	"github.com/trueup-dev/trueup/schema/eval"
	"github.com/trueup-dev/trueup/schema/value"
)

// rewritersFunctions are those that a template calls once it has been rewritten.
func (t *Template) rewritersFunctions() gotemplate.FuncMap {
	return gotemplate.FuncMap{
		"_field":     t.field,
		"_print":     t.print,
		"_condition": condition,
		"_range":     t.rangeOver,
		"_turn":      t.turn,
	}
}

var table = sync.OnceValue(eval.Functions)

// functions gives those that the template's text may call, since the library checks and copies each that it is given.
func (t *Template) functions() gotemplate.FuncMap {
	called := gotemplate.FuncMap{}
	var own gotemplate.FuncMap
	for word := range t.bareWords {
		f, isInTable := table()[word]
		if isInTable {
			called[word] = t.fromTable(word, f)
			continue
		}
		if own == nil {
			own = t.ownFunctions()
		}
		if own[word] != nil {
			called[word] = own[word]
		}
	}
	return called
}

// bareWords goes through the words after the first {{ that follow no dot or dollar sign. Those of the text between
// actions are left out as long as no action has quotes or a comment, in which }} ends nothing.
func (t *Template) bareWords(yield func(string) bool) {
	isSeparator := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_.$", r)
	}
	for _, rest, found := strings.Cut(t.text, "{{"); found; _, rest, found = strings.Cut(rest, "{{") {
		action, after, _ := strings.Cut(rest, "}}")
		if strings.ContainsAny(action, "\"'`/") {
			action, after = rest, ""
		}
		for word := range strings.FieldsFuncSeq(action, isSeparator) {
			name, _, _ := strings.Cut(word, ".")
			if name != "" && name[0] != '$' && !yield(name) {
				return
			}
		}
		rest = after
	}
}

func (t *Template) fromTable(name string, f eval.Function) func(...any) (any, error) {
	return func(args ...any) (any, error) {
		if f.Piped && len(args) > 1 {
			last := len(args) - 1
			args = slices.Concat(args[last:], args[:last])
		}
		return f.Apply(t.running, name, args)
	}
}

// ownFunctions are what is syntax in an expression and a function in a template.
func (t *Template) ownFunctions() gotemplate.FuncMap {
	return gotemplate.FuncMap{
		"index": t.index,
		"eq":    t.equalsAny,
		"ne":    t.operator("!="),
		"lt":    t.operator("<"),
		"le":    t.operator("<="),
		"gt":    t.operator(">"),
		"ge":    t.operator(">="),
		"add":   arithmetic(runtime.Add),
		"sub":   arithmetic(runtime.Subtract),
		"mul":   arithmetic(runtime.Multiply),
		"div":   arithmetic(divideWhole),

		"printf":   t.printf,
		"print":    t.bounded(fmt.Sprint),
		"println":  t.bounded(fmt.Sprintln),
		"html":     t.bounded(gotemplate.HTMLEscaper),
		"js":       t.bounded(gotemplate.JSEscaper),
		"urlquery": t.bounded(gotemplate.URLQueryEscaper),
	}
}

func (t *Template) field(v any, lenient bool, keys ...any) (any, error) {
	name := ""
	for _, key := range keys {
		var err error
		v, err = t.running.Member(v, key, lenient, name)
		if err != nil {
			return nil, err
		}
		text, _ := value.Text(key) // Member has taken it as one
		name += "." + text
	}
	return v, nil
}

func (t *Template) index(v any, keys ...any) (any, error) { return t.field(v, false, keys...) }

func (t *Template) turn() (string, error) { return "", t.running.CountTurns(1) }

// condition leaves Go's idea of truth alone, except that `no` and an empty Mapping are false.
func condition(v any) (any, error) {
	if value.IsUnknown(v) {
		return nil, value.ErrUnknown
	}
	m, isMapping := v.(eval.Mapping)
	if isMapping && len(m.Keys()) == 0 {
		return false, nil
	}
	truth, err := value.Truth(v)
	if err == nil && !truth {
		return false, nil
	}
	return v, nil
}

// rangeOver works out one level of a Mapping, which is all that a range needs.
func (t *Template) rangeOver(v any) (any, error) {
	if value.IsUnknown(v) {
		return nil, value.ErrUnknown
	}
	turns, isCount := v.(int)
	if !isCount {
		turns, _ = eval.Length(v) // the range refuses what has none
	}
	if err := t.running.CountTurns(max(turns, 0)); err != nil {
		return nil, err
	}
	m, isMapping := v.(eval.Mapping)
	if !isMapping {
		return v, nil
	}
	entries := map[string]any{}
	for _, key := range m.Keys() {
		entry, _, err := m.Get(t.running, key)
		if err != nil {
			return nil, err
		}
		entries[key] = entry
	}
	return entries, nil
}

func (t *Template) equalsAny(a any, others ...any) (bool, error) {
	return t.running.Contains(others, value.Native(a))
}

func (t *Template) operator(op string) func(a, b any) (any, error) {
	return func(a, b any) (any, error) { return t.running.Operator(op, a, b) }
}

func arithmetic(op func(a, b any) any) func(a, b any) any {
	return func(a, b any) any {
		if value.IsUnknown(a) || value.IsUnknown(b) {
			return value.Unknown{}
		}
		return op(value.AsNumber(a), value.AsNumber(b))
	}
}

func divideWhole(a, b any) any { return runtime.ToInt(a) / runtime.ToInt(b) }
