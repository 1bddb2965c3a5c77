package python

import (
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/trueup-dev/trueup/schema/value"
)

// JSONStyle is the options of json.dumps.
type JSONStyle struct {
	// Indent is nil for one line.
	Indent                      *string
	ItemSeparator, KeySeparator string
	SortKeys, ASCII             bool
	// Unknown, if set, is the text to write for a value that is not known.
	Unknown string
}

// ToJSON is json.dumps.
func ToJSON(v any, style JSONStyle) string {
	w := jsonWriter{JSONStyle: style}
	w.write(v, 0)
	return w.String()
}

type jsonWriter struct {
	strings.Builder
	JSONStyle
}

var jsonWords = map[string]string{
	"None": "null", "True": "true", "False": "false", "nan": "NaN", "inf": "Infinity", "-inf": "-Infinity",
}

// jsonScalar spells what is no text.
func jsonScalar(v any) string {
	text := Repr(v)
	if word, ok := jsonWords[text]; ok {
		return word
	}
	return text
}

func (w *jsonWriter) write(v any, depth int) {
	checkDepth(depth)
	CheckBytes(float64(w.Len()))
	if value.IsUnknown(v) && w.Unknown != "" {
		v = w.Unknown
	}
	switch v := v.(type) {
	case string:
		w.quote(v)
	case *List, Tuple:
		w.each("[", Iterate(v), "]", depth, func(item any) { w.write(item, depth+1) })
	case Mapping:
		keys := v.Keys()
		if w.SortKeys {
			keys = Sorted(keys)
		}
		w.each("{", keys, "}", depth, func(key any) {
			w.writeKey(key)
			entry, _ := v.Get(key)
			w.write(entry, depth+1)
		})
	default:
		w.WriteString(jsonScalar(v))
	}
}

func (w *jsonWriter) writeKey(key any) {
	text, isText := key.(string)
	if !isText {
		text = jsonScalar(key)
	}
	w.quote(text)
	w.WriteString(w.KeySeparator)
}

func (w *jsonWriter) each(opening string, items []any, closing string, depth int, write func(item any)) {
	w.WriteString(opening)
	for i, item := range items {
		if i > 0 {
			w.WriteString(w.ItemSeparator)
		}
		w.newLine(depth + 1)
		write(item)
	}
	if len(items) > 0 {
		w.newLine(depth)
	}
	w.WriteString(closing)
}

func (w *jsonWriter) newLine(depth int) {
	if w.Indent != nil {
		w.WriteString("\n" + Repeat(*w.Indent, depth))
	}
}

func (w *jsonWriter) quote(s string) {
	w.WriteByte('"')
	for _, r := range s {
		short := strings.IndexRune("\"\\\n\r\t\b\f", r)
		switch {
		case short >= 0:
			w.WriteString(`\` + `"\nrtbf`[short:short+1])
		case r < ' ', r > '~' && w.ASCII:
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(&w.Builder, `\u%04x`, unit)
			}
		default:
			w.WriteRune(r)
		}
	}
	w.WriteByte('"')
}

// FromJSON is json.loads.
func FromJSON(text string) any {
	decoder := jsontext.NewDecoder(strings.NewReader(text), jsontext.AllowDuplicateNames(true))
	v := readJSON(decoder)
	if _, err := decoder.ReadToken(); !errors.Is(err, io.EOF) {
		Raise("there is more after the JSON value")
	}
	return v
}

func readJSON(decoder *jsontext.Decoder) any {
	checkDepth(decoder.StackDepth())
	token := Must(decoder.ReadToken())
	switch token.Kind() {
	case 'n':
		return nil
	case 't', 'f':
		return token.Bool()
	case '"':
		return token.String()
	case '[':
		return NewList(readJSONItems(decoder, ']')...)
	case '{':
		return NewDict(readJSONItems(decoder, '}')...)
	}
	if strings.ContainsAny(token.String(), ".eE") {
		return Must(strconv.ParseFloat(token.String(), 64))
	}
	return Must(strconv.Atoi(token.String()))
}

func readJSONItems(decoder *jsontext.Decoder, closing jsontext.Kind) []any {
	var items []any
	for decoder.PeekKind() != closing {
		items = append(items, readJSON(decoder))
		CheckItems(float64(len(items)))
	}
	Must(decoder.ReadToken())
	return items
}
