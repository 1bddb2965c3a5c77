// Package lossless is JSON for values that hold file names, which are bytes and need not be UTF-8.
//
// A byte that is not UTF-8 is written as a NUL and two hexadecimal digits, and so is a NUL itself.
// No name holds a NUL, so ordinary JSON of names reads back unchanged.
package lossless

import (
	"bytes"
	"encoding/hex"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

const escape = "\x00"

var (
	escaping   = json.JoinOptions(json.Deterministic(true), json.WithMarshalers(json.MarshalToFunc(writeString)))
	unescaping = json.WithUnmarshalers(json.UnmarshalFromFunc(readString))
)

// Marshal encodes a value so that Unmarshal gives back every byte of its strings.
func Marshal[T any](value T) (jsontext.Value, error) { return json.Marshal(value, escaping) }

// JSON is Marshal for a value of a type that can always be encoded.
func JSON[T any](value T) jsontext.Value {
	data, err := Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

// Unmarshal decodes what Marshal wrote.
func Unmarshal[T any](data []byte, value *T) error {
	// Nearly all names are UTF-8, and the library is much quicker with no function of ours to call.
	if !bytes.Contains(data, []byte(`\u0000`)) {
		return json.Unmarshal(data, value)
	}
	return json.Unmarshal(data, value, unescaping)
}

// Readable spells each byte that is not UTF-8 as \xNN, for a person. Names that differ stay different.
func Readable(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	return spellInvalid(text, `\x`)
}

func spellInvalid(text, prefix string) string {
	var out strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if r == utf8.RuneError && size == 1 {
			fmt.Fprintf(&out, "%s%02x", prefix, text[0])
		} else {
			out.WriteString(text[:size])
		}
		text = text[size:]
	}
	return out.String()
}

func writeString(encoder *jsontext.Encoder, text string) error {
	if !utf8.ValidString(text) || strings.Contains(text, escape) {
		text = spellInvalid(strings.ReplaceAll(text, escape, escape+"00"), escape)
	}
	return encoder.WriteToken(jsontext.String(text))
}

func readString(decoder *jsontext.Decoder, text *string) error {
	if decoder.PeekKind() != '"' {
		return errors.ErrUnsupported // This hands the value back to the library.
	}
	token, err := decoder.ReadToken()
	if err != nil {
		return err
	}
	parts := strings.Split(token.String(), escape)
	out := []byte(parts[0])
	for _, part := range parts[1:] {
		value, err := hex.DecodeString(part[:min(2, len(part))])
		if err != nil {
			return err
		}
		out = append(out, value...)
		out = append(out, part[2*len(value):]...)
	}
	*text = string(out)
	return nil
}
