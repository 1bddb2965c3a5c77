package schema

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/schema/eval"
	"github.com/trueup-dev/trueup/schema/shape"
	"github.com/trueup-dev/trueup/schema/source"
	"github.com/trueup-dev/trueup/schema/value"
)

// standaloneSettings are those that mean something for a resource on its own.
var standaloneSettings = []string{"timeout", "retry", "sensitive", "protect"}

// FromArguments makes a state file of one resource from KEY=VALUE arguments. The values stay text.
func FromArguments(id, kind string, s *shape.Shape, arguments []string) ([]byte, error) {
	spec := map[string]any{}
	resource := map[string]any{kind: spec}
	for _, argument := range arguments {
		key, given, ok := strings.Cut(argument, "=")
		if !ok {
			return nil, fmt.Errorf("%q: write each field as KEY=VALUE", argument)
		}
		holder := spec
		top, _, _ := strings.Cut(key, ".")
		if s.Fields.Get(top) == nil && slices.Contains(standaloneSettings, top) {
			holder = resource
		}
		if err := assign(holder, s, key, given); err != nil {
			return nil, fmt.Errorf("%s: %w", key, err)
		}
	}
	state := map[string]any{"resources": map[string]any{id: resource}}
	text, err := json.Marshal(state, json.Deterministic(true), jsontext.WithIndent(" "))
	return []byte(source.Escape(string(text))), err
}

// assign sets a dotted key. A mapping of plain values takes the rest of the key whole, as in config.limits.cpu.
func assign(m map[string]any, s *shape.Shape, key, given string) error {
	name, rest, nested := strings.Cut(key, ".")
	field := s.Fields.Get(name)
	if field == nil && s.Others != nil && !s.IsClosed() {
		field = s.Others
		if !slices.Contains(field.Types, "object") {
			return assignLeaf(m, key, field, given)
		}
	}
	field = cmp.Or(field, anything)
	if !nested {
		return assignLeaf(m, name, field, given)
	}
	inner, ok := m[name].(map[string]any)
	if !ok {
		inner = map[string]any{}
		m[name] = inner
	}
	return assign(inner, field, rest, given)
}

func assignLeaf(m map[string]any, name string, field *shape.Shape, given string) error {
	takesList := slices.Contains(field.Types, "array")
	takesMapping := slices.Contains(field.Types, "object")
	earlier, repeated := m[name]
	switch {
	case repeated && takesList:
		m[name] = append(value.Items(earlier), given)
	case repeated:
		return errors.New("it is given twice")
	case takesList && looksLikeList(given), takesMapping && strings.HasPrefix(given, "{"):
		v, err := eval.Literal(given)
		if err != nil {
			return err
		}
		m[name] = value.MapScalars(v, value.AsText)
	default:
		m[name] = given
	}
	return nil
}

// looksLikeList tells [a,b] from `[ -f x ]`, which is the shell's test.
func looksLikeList(given string) bool {
	isTest := strings.HasPrefix(given, "[ ") || strings.HasPrefix(given, "[[ ")
	return strings.HasPrefix(given, "[") && !isTest
}
