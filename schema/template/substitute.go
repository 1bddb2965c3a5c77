package template

import (
	"strings"

	"github.com/trueup-dev/trueup/schema/eval"
	"github.com/trueup-dev/trueup/schema/value"
)

// Most templates only fill in values, as in {{ .vars.port }}. This file does that directly, for a fifth of what it takes
// the library to parse them and to call by reflection. Whatever else a template holds, and every error, is the library's.

// substitute renders a template that has only text and such fields. It reports false for any other, and if a value is unknown or at fault.
func (t *Template) substitute() (text string, isDone bool) {
	var out eval.Buffer
	for rest := t.text; ; {
		before, after, hasAction := strings.Cut(rest, "{{")
		if _, err := out.WriteString(before); err != nil {
			return "", false
		}
		if !hasAction {
			return out.String(), true
		}
		field, after, _ := cutField(after)
		if err := t.printField(&out, field); err != nil {
			return "", false
		}
		rest = after
	}
}

// onlySubstitutes reports whether every action of a text is one field.
func onlySubstitutes(text string) bool {
	for {
		_, after, hasAction := strings.Cut(text, "{{")
		if !hasAction {
			return true
		}
		_, after, isField := cutField(after)
		if !isField {
			return false
		}
		text = after
	}
}

// cutField reads an action such as ` .a.b }}`, and gives its keys with dots between them.
func cutField(text string) (field, after string, isField bool) {
	action, after, isClosed := strings.Cut(text, "}}")
	field, hasDot := strings.CutPrefix(strings.Trim(action, " "), ".")
	if !isClosed || !hasDot {
		return "", "", false
	}
	for key := range strings.SplitSeq(field, ".") {
		if !isPlainKey(key) {
			return "", "", false
		}
	}
	return field, after, true
}

func isPlainKey(key string) bool {
	for i, c := range []byte(key) {
		isLetter := c == '_' || ('a' <= c && c <= 'z') || ('A' <= c && c <= 'Z')
		isLaterDigit := i > 0 && '0' <= c && c <= '9'
		if !isLetter && !isLaterDigit {
			return false
		}
	}
	return key != ""
}

func (t *Template) printField(out *eval.Buffer, field string) error {
	var v any = dot{}
	for key := range strings.SplitSeq(field, ".") {
		var err error
		v, err = t.running.Member(v, key, false, "")
		if err != nil {
			return err
		}
	}
	if value.IsUnknown(v) {
		return value.ErrUnknown
	}
	text, err := t.print(v)
	if err != nil {
		return err
	}
	_, err = out.WriteString(text)
	return err
}
