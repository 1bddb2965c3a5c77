package value

import (
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"math"
	"reflect"
	"strings"
)

// Conversion gives a scalar in the form that some reader expects.
type Conversion func(v any) any

// AsIs changes nothing.
func AsIs(v any) any { return v }

// AsText makes a Typed a string.
func AsText(v any) any {
	if t, ok := v.(Typed); ok {
		return string(t)
	}
	return v
}

// AsNumber makes a number of what reads as one.
func AsNumber(v any) any {
	if n, ok := Number(v); ok {
		return n
	}
	return AsText(v)
}

// AsJSON is a scalar where no schema says what type it has.
func AsJSON(v any) any {
	t, ok := v.(Typed)
	if !ok {
		return v
	}
	lower := strings.ToLower(string(t))
	if lower == "true" || lower == "false" {
		return lower == "true"
	}
	raw := jsontext.Value(t)
	if raw.Kind() == '0' && raw.IsValid() {
		return jsonv1.Number(t)
	}
	return string(t)
}

// Native brings what a library has returned into the set of values.
func Native(v any) any {
	switch v := v.(type) {
	case nil, bool, int, float64, string, Typed, Unknown, []any, map[string]any, Keyed:
		return v
	case jsonv1.Number:
		return Unquoted(string(v))
	case fmt.Stringer:
		return v.String()
	}
	r := reflect.ValueOf(v)
	switch {
	case r.CanInt():
		return int(r.Int())
	case r.Kind() == reflect.Slice, r.Kind() == reflect.Array:
		list := make([]any, r.Len())
		for i := range list {
			list[i] = Native(r.Index(i).Interface())
		}
		return list
	case r.Kind() == reflect.Map:
		m := make(map[string]any, r.Len())
		for key, entry := range r.Seq2() {
			m[fmt.Sprint(key.Interface())] = Native(entry.Interface())
		}
		return m
	}
	return fmt.Sprint(v)
}

// FromJSON reads an output or a fact. A whole number comes back as an int.
func FromJSON(raw []byte) (any, error) {
	var v any
	if err := json.Unmarshal(raw, &v); err != nil {
		return nil, err
	}
	return MapScalars(v, wholeAsInt), nil
}

func wholeAsInt(v any) any {
	const largestExact = 1 << 53
	f, isFloat := v.(float64)
	if isFloat && f == math.Trunc(f) && math.Abs(f) < largestExact {
		return int(f)
	}
	return v
}

// MapScalars converts every scalar of a finished value, in place.
func MapScalars(v any, convert Conversion) any {
	switch v := v.(type) {
	case []any:
		for i, item := range v {
			v[i] = MapScalars(item, convert)
		}
		return v
	case map[string]any:
		for key, entry := range v {
			v[key] = MapScalars(entry, convert)
		}
		return v
	}
	return convert(v)
}
