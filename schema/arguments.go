package schema

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"slices"
	"strings"
)

// FromArguments makes a state file of one resource from KEY=VALUE arguments. The values stay text.
func FromArguments(id, kind string, shape *Shape, arguments []string) ([]byte, error) {
	spec := map[string]any{}
	resource := map[string]any{kind: spec}
	for _, argument := range arguments {
		key, given, ok := strings.Cut(argument, "=")
		if !ok {
			return nil, fmt.Errorf("%q: write each field as KEY=VALUE", argument)
		}
		holder := spec
		if top, _, _ := strings.Cut(key, "."); shape.Fields.get(top) == nil && slices.Contains([]string{"timeout", "retry", "sensitive", "protect"}, top) {
			holder = resource
		}
		if err := assign(holder, shape, key, given); err != nil {
			return nil, fmt.Errorf("%s: %w", key, err)
		}
	}
	state, err := json.Marshal(map[string]any{"resources": map[string]any{id: resource}}, json.Deterministic(true), jsontext.WithIndent(" "))
	return []byte(Escape(string(state))), err
}

// assign sets a dotted key. A mapping of plain values takes the rest of the key whole, as in config.limits.cpu.
func assign(m map[string]any, shape *Shape, key, given string) error {
	name, rest, nested := strings.Cut(key, ".")
	field := shape.Fields.get(name)
	if field == nil && shape.Others != nil && !shape.Others.forbidden {
		if field = shape.Others; !slices.Contains(field.Types, "object") {
			name, nested = key, false
		}
	}
	if field == nil {
		field = &Shape{}
	}
	if nested {
		inner, ok := m[name].(map[string]any)
		if !ok {
			inner = map[string]any{}
			m[name] = inner
		}
		return assign(inner, field, rest, given)
	}
	isList := slices.Contains(field.Types, "array")
	if earlier, repeated := m[name]; repeated && isList {
		m[name] = append(listOf(earlier), given)
		return nil
	} else if repeated {
		return fmt.Errorf("it is given twice")
	}
	m[name] = given
	// `[ -f x ]` is the shell's test, not a list.
	if isList && strings.HasPrefix(given, "[") && !strings.HasPrefix(given, "[ ") && !strings.HasPrefix(given, "[[ ") ||
		slices.Contains(field.Types, "object") && strings.HasPrefix(given, "{") {
		value, err := parseLiteral(given)
		if err != nil {
			return err
		}
		e := &evaluation{doc: &Document{}}
		m[name], err = e.force(value, typedAsText)
		return err
	}
	return nil
}
