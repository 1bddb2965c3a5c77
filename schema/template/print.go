package template

import (
	"fmt"
	"strings"

	"github.com/trueup-dev/trueup/schema/eval"
	"github.com/trueup-dev/trueup/schema/source"
	"github.com/trueup-dev/trueup/schema/value"
)

// unknownMark is what an unknown value prints, so that the rest of the template
// is still checked. It is not UTF-8, so no real output holds it.
const unknownMark = "\xff?"

func (t *Template) print(v any) (string, error) {
	if value.IsUnknown(v) {
		return unknownMark, nil
	}
	return t.running.Printable(value.Native(v), "the value")
}

func (t *Template) finished(args []any) ([]any, error) {
	all, err := t.running.Finished(args, value.AsIs)
	return value.Items(all), err
}

// bounded wraps one of Go's own functions, which print whatever they are given.
func (t *Template) bounded(f func(...any) string) func(...any) (string, error) {
	return func(args ...any) (string, error) {
		args, err := t.finished(args)
		if err != nil {
			return "", err
		}
		text := f(args...)
		return text, t.running.CountPass(text)
	}
}

func (t *Template) printf(format string, args ...any) (string, error) {
	args, err := t.finished(args)
	if err != nil {
		return "", err
	}
	room := source.MaxBytes
	for i, arg := range args {
		text, err := value.Text(arg)
		if err != nil {
			text = fmt.Sprint(arg)
		}
		args[i] = formatted{text: text, number: value.AsNumber(arg), room: &room}
	}
	text := fmt.Sprintf(format, args...)
	if room < 0 {
		return "", eval.ErrTooLarge
	}
	return text, t.running.CountPass(text)
}

// formatted is a value that printf shows as typed for %s, %q and %v, and as a number for the rest.
type formatted struct {
	text   string
	number any
	// room is how much more the call may print.
	room *int
}

func (f formatted) Format(state fmt.State, verb rune) {
	if *f.room < 0 {
		return
	}
	v := f.number
	whole, isWhole := v.(int)
	switch {
	case strings.ContainsRune("sqvt", verb):
		v = f.text
	case isWhole && strings.ContainsRune("efg", verb):
		v = float64(whole)
	}
	// A boolean is text by now.
	format := strings.Replace(fmt.FormatString(state, verb), "t", "s", 1)
	n, _ := fmt.Fprintf(state, format, v)
	*f.room -= n
}
