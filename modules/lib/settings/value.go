package settings

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"math/big"
	"slices"
	"strings"
)

// Value is a setting, as it is declared or as a file has it.
type Value struct {
	kind kind
	// text is the characters of a scalar.
	text    string
	items   []Value
	members []member
}

type member struct {
	key   string
	value Value
}

type kind int

const (
	null kind = iota
	boolean
	number
	text
	// word is an unquoted scalar that is text to some readers and not to others, such as yes, 0644 or a date.
	word
	list
	mapping
)

// plainKey is the one key of the mapping in which the loader hands over a word.
const plainKey = "="

func textValue(s string) Value { return Value{kind: text, text: s} }

// Declared reads the `values` of a spec.
func Declared(raw jsontext.Value) (Value, error) {
	v, err := decodeJSON(jsontext.NewDecoder(bytes.NewReader(raw)))
	if err == nil && v.kind != mapping {
		err = errors.New("the values must be a mapping")
	}
	return v, err
}

func decodeJSON(decoder *jsontext.Decoder) (Value, error) {
	token, err := decoder.ReadToken()
	if err != nil {
		return Value{}, err
	}
	if token.Kind() != '[' && token.Kind() != '{' {
		return jsonScalar(token.Kind(), token.String()), nil
	}
	isList := token.Kind() == '['
	var parts []Value
	for decoder.PeekKind() != ']' && decoder.PeekKind() != '}' {
		part, err := decodeJSON(decoder)
		if err != nil {
			return Value{}, err
		}
		parts = append(parts, part)
	}
	_, err = decoder.ReadToken()
	if isList {
		return Value{kind: list, items: parts}, err
	}
	if len(parts) == 2 && parts[0].text == plainKey && parts[1].kind == text {
		return Value{kind: word, text: parts[1].text}, err
	}
	v := Value{kind: mapping}
	for pair := range slices.Chunk(parts, 2) {
		v.members = append(v.members, member{pair[0].text, pair[1]})
	}
	return v, err
}

func jsonScalar(token jsontext.Kind, characters string) Value {
	switch token {
	case 't', 'f':
		return Value{kind: boolean, text: characters}
	case '0':
		return Value{kind: number, text: characters}
	case '"':
		return textValue(characters)
	}
	return Value{}
}

// JSON spells the value as a spec has it.
func (v Value) JSON() jsontext.Value { return jsontext.Value(v.compactJSON()) }

func (v Value) compactJSON() string {
	var parts []string
	switch v.kind {
	case null:
		return "null"
	case text, word:
		return quoteJSON(v.text)
	case list:
		for _, item := range v.items {
			parts = append(parts, item.compactJSON())
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case mapping:
		for _, m := range v.members {
			parts = append(parts, quoteJSON(m.key)+": "+m.value.compactJSON())
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return v.text
}

func quoteJSON(s string) string {
	quoted, _ := jsontext.AppendQuote(nil, s) // What is not UTF-8 is mended.
	return string(quoted)
}

// Removal gives the values that remove each key which v sets.
func (v Value) Removal() Value {
	if v.kind != mapping || len(v.members) == 0 {
		return Value{}
	}
	return v.mapChildren(Value.Removal)
}

// mapChildren copies a value with each item or member changed.
func (v Value) mapChildren(change func(Value) Value) Value {
	v.items = slices.Clone(v.items)
	for i := range v.items {
		v.items[i] = change(v.items[i])
	}
	v.members = slices.Clone(v.members)
	for i := range v.members {
		v.members[i].value = change(v.members[i].value)
	}
	return v
}

// truth reads a boolean, or a word such as yes or off.
func (v Value) truth() (truth, ok bool) {
	lower := strings.ToLower(v.text)
	truth = slices.Contains([]string{"true", "yes", "on"}, lower)
	isFalse := slices.Contains([]string{"false", "no", "off"}, lower)
	canBe := v.kind == boolean || v.kind == word
	return truth, canBe && (truth || isFalse)
}

// withoutWords gives each word a type, for a format that has no words: yes and no are booleans, and the others text.
func (v Value) withoutWords() Value {
	truth, isTruth := v.truth()
	switch {
	case isTruth && truth:
		return Value{kind: boolean, text: "true"}
	case isTruth:
		return Value{kind: boolean, text: "false"}
	case v.kind == word:
		return textValue(v.text)
	}
	return v.mapChildren(Value.withoutWords)
}

// merged gives v with the wanted values in it. A wanted mapping that only removes keys makes no new mapping.
func (v Value) merged(wanted Value) Value {
	if wanted.kind != mapping {
		return wanted
	}
	result := Value{kind: mapping}
	changes := wanted.index()
	for _, m := range v.members {
		if change, isNamed := changes[m.key]; isNamed {
			delete(changes, m.key)
			if change.kind == null {
				continue
			}
			m.value = m.value.merged(change)
		}
		result.members = append(result.members, m)
	}
	for _, m := range wanted.members {
		_, isNew := changes[m.key]
		added := Value{}.merged(m.value)
		if isNew && added.kind != null {
			result.members = append(result.members, member{m.key, added})
		}
	}
	onlyRemoves := len(wanted.members) > 0 && len(result.members) == 0
	if onlyRemoves && v.kind != mapping {
		return v
	}
	return result
}

func (v Value) index() map[string]Value {
	index := make(map[string]Value, len(v.members))
	for _, m := range v.members {
		index[m.key] = m.value
	}
	return index
}

// equal reports whether two values mean the same. The order of keys does not count.
func (v Value) equal(other Value) bool {
	truth, isTruth := v.truth()
	otherTruth, otherIsTruth := other.truth()
	switch {
	case isTruth || otherIsTruth:
		return isTruth == otherIsTruth && truth == otherTruth
	case v.kind == word || other.kind == word:
		return v.isScalar() && other.isScalar() && v.text == other.text
	case v.kind != other.kind:
		return false
	case v.kind == number:
		return sameNumber(v.text, other.text)
	case v.kind == mapping:
		others := other.index()
		differs := func(m member) bool {
			value, found := others[m.key]
			return !found || !m.value.equal(value)
		}
		return len(v.members) == len(other.members) && !slices.ContainsFunc(v.members, differs)
	}
	return v.text == other.text && slices.EqualFunc(v.items, other.items, Value.equal)
}

func (v Value) isScalar() bool { return v.kind != null && v.kind != list && v.kind != mapping }

func sameNumber(a, b string) bool {
	const precision = 256
	x, _, errA := big.ParseFloat(a, 0, precision, big.ToNearestEven)
	y, _, errB := big.ParseFloat(b, 0, precision, big.ToNearestEven)
	if errA != nil || errB != nil {
		return a == b
	}
	return x.Cmp(y) == 0
}

// without gives a mapping less the values, at any depth of mappings, that pass a test.
func (v Value) without(unwanted func(Value) bool) Value {
	members := v.members
	v.members = nil
	for _, m := range members {
		m.value = m.value.without(unwanted)
		if !unwanted(m.value) {
			v.members = append(v.members, m)
		}
	}
	return v
}

func isNull(v Value) bool { return v.kind == null }

func isEmptyMapping(v Value) bool { return v.kind == mapping && len(v.members) == 0 }
