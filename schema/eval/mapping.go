package eval

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/schema/source"
	"github.com/trueup-dev/trueup/schema/value"
)

// Mapping is one whose values are worked out on demand, so that one
// entry can use another and an unused secret or fact is never read.
type Mapping interface {
	Keys() []string
	Get(e *Evaluation, key string) (v any, found bool, err error)
}

// Explainer is a Mapping that may know better why it lacks a key.
type Explainer interface {
	// WhyMissing is nil if there is no more to say.
	WhyMissing(key string) error
}

// Plain lets a Go map be read as a Mapping.
type Plain map[string]any

// Keys are sorted.
func (m Plain) Keys() []string { return slices.Sorted(maps.Keys(m)) }

// Get works out an entry that Deferred has made.
func (m Plain) Get(e *Evaluation, key string) (any, bool, error) {
	v, found := m[key]
	if deferred, ok := v.(*Variable); ok {
		settled, err := e.variable(deferred)
		return settled, true, err
	}
	return value.Native(v), found, nil
}

// Deferred stands, in a Plain, for the entry of another mapping. It is worked out only if it is used.
func Deferred(name string, from Mapping, key string) *Variable {
	return &Variable{Name: name, Definitions: []Definition{{parent: from, key: key}}}
}

// Traced is a mapping that was worked out ahead of its use, as `each` is. It passes on what it was made from.
type Traced struct {
	Mapping
	Used Usage
	// Probed is the mapping as a probe gives it, or nil.
	Probed Mapping
	// IsEntry is set for the `each` of a for_each over a mapping.
	IsEntry bool
}

// Get adds Used to the evaluation's own.
func (t Traced) Get(e *Evaluation, key string) (any, bool, error) {
	e.Used.Add(t.Used)
	if e.probing && t.Probed != nil {
		return t.Probed.Get(e, key)
	}
	return t.Mapping.Get(e, key)
}

// AsMapping reports whether a value is a mapping of either sort.
func AsMapping(v any) (Mapping, bool) {
	if m, ok := v.(map[string]any); ok {
		return Plain(m), true
	}
	m, ok := v.(Mapping)
	return m, ok
}

// RequireMapping is AsMapping with an error.
func RequireMapping(v any) (Mapping, error) {
	if m, ok := AsMapping(value.Native(v)); ok {
		return m, nil
	}
	if value.IsUnknown(v) {
		return nil, value.ErrUnknown
	}
	return nil, fmt.Errorf("expected a mapping, not %s", value.Describe(v))
}

// Member is object.key or object[key], where the object is written as name. With lenient, what is missing is null.
func (e *Evaluation) Member(object, key any, lenient bool, name string) (any, error) {
	if value.IsUnknown(object) || value.IsUnknown(key) {
		return value.Unknown{}, nil
	}
	k, err := value.Text(key)
	if err != nil {
		return nil, fmt.Errorf("cannot look up %s in %s", value.Describe(key), name)
	}
	native := value.Native(object)
	if m, ok := AsMapping(native); ok {
		return e.entry(m, k, lenient, name)
	}
	item, found := itemAt(native, k)
	if found || lenient {
		return item, nil
	}
	return nil, fmt.Errorf("%s is %s, and has no %q", name, value.Describe(object), k)
}

// itemAt gives an item of a list. A negative index counts from the end.
func itemAt(v any, index string) (item any, found bool) {
	list, _ := v.([]any)
	i, err := strconv.Atoi(index)
	if i < 0 {
		i += len(list)
	}
	if err != nil || i < 0 || i >= len(list) {
		return nil, false
	}
	return value.Native(list[i]), true
}

func (e *Evaluation) entry(m Mapping, key string, lenient bool, name string) (any, error) {
	v, found, err := m.Get(e, key)
	if found || err != nil {
		return v, err
	}
	if lenient {
		return nil, e.checkKeySpelling(key, m)
	}
	if explainer, ok := m.(Explainer); ok {
		if err := explainer.WhyMissing(key); err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("%s.%s is not defined%s", name, key, e.suggestKey(name, key, m))
}

func (ev *Evaluator) suggestKey(name, key string, m Mapping) string {
	if !ev.MayHint() {
		return ""
	}
	keys := m.Keys()
	for _, candidate := range keys {
		// In an expression, a hyphen in a key reads as a minus.
		if strings.HasPrefix(candidate, key+"-") {
			return fmt.Sprintf(" (did you mean %s[%q]?)", name, candidate)
		}
	}
	return source.DidYouMean(key, keys)
}

// MayHint counts a search for what a user has meant. Each is linear, so only the first few are allowed.
func (ev *Evaluator) MayHint() bool {
	const most = 100
	ev.hints++
	return ev.hints <= most
}
