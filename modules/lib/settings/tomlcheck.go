package settings

import (
	"errors"
	"fmt"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// checkTOML finds what the parser that keeps positions lets pass: a key that is defined twice, or a value such as a 13th month.
// The decoder takes quadratic time over the keys of a whole text, so it is asked only about one that is in doubt.
func checkTOML(text string) error {
	if isPlainlyTOML([]byte(text)) {
		return nil
	}
	var decoded map[string]any
	err := toml.Unmarshal([]byte(text), &decoded)
	if fault, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, column := fault.Position()
		return fmt.Errorf("there is a fault at line %d, column %d", line, column)
	}
	return err
}

// isPlainlyTOML reports whether each expression is valid by itself, and defines something new.
func isPlainlyTOML(text []byte) bool {
	top := &tomlKey{}
	section := top
	var parser unstable.Parser
	parser.Reset(text)
	for parser.NextExpression() {
		n := parser.Expression()
		parts, _ := keyOf(n)
		if n.Kind != unstable.KeyValue {
			section = top.defineSection(parts, n.Kind)
		} else if !section.defineValue(parts) || !decodesAsTOML(parser.Raw(n.Raw)) {
			return false
		}
		if section == nil {
			return false
		}
	}
	return parser.Error() == nil
}

func decodesAsTOML(text []byte) bool {
	var decoded map[string]any
	return toml.Unmarshal(text, &decoded) == nil
}

// tomlKey is a key that a text has named so far.
type tomlKey struct {
	// definedBy is the kind of its header, or KeyValue for a value, or Key for a part of a dotted key.
	// It is Invalid for a table that is only implied by the headers below it.
	definedBy unstable.Kind
	below     map[string]*tomlKey
}

// child gives the key of a name. One that is new is defined by kind.
func (k *tomlKey) child(name string, kind unstable.Kind) (child *tomlKey, isNew bool) {
	if k.below[name] != nil {
		return k.below[name], false
	}
	if k.below == nil {
		k.below = map[string]*tomlKey{}
	}
	k.below[name] = &tomlKey{definedBy: kind}
	return k.below[name], true
}

// defineValue reports whether a dotted key is free to take a value.
func (k *tomlKey) defineValue(parts []string) bool {
	for _, part := range parts[:len(parts)-1] {
		k, _ = k.child(part, unstable.Key)
		if k.definedBy != unstable.Key {
			return false
		}
	}
	_, isNew := k.child(parts[len(parts)-1], unstable.KeyValue)
	return isNew
}

// defineSection gives the table that a header opens, or nil if its key is taken.
func (k *tomlKey) defineSection(parts []string, kind unstable.Kind) *tomlKey {
	isNew := false
	for _, part := range parts {
		k, isNew = k.child(part, unstable.Invalid)
		if k.definedBy == unstable.KeyValue {
			return nil
		}
	}
	wasImplied := kind == unstable.Table && k.definedBy == unstable.Invalid
	isNextItem := kind == unstable.ArrayTable && k.definedBy == kind
	if !isNew && !wasImplied && !isNextItem {
		return nil
	}
	if isNextItem {
		k.below = nil
	}
	k.definedBy = kind
	return k
}
