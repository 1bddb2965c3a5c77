package schema

import (
	"encoding/json/v2"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"gopkg.in/yaml.v3"
)

// This file holds the template functions that make text. A loop can feed one its own result, so each is bounded.

// made counts a function's result against the limits.
func (t *parsedTemplate) made(s string, err error) (string, error) {
	if err != nil {
		return "", err
	}
	return s, t.running.handle(s)
}

// texts gives the text of each argument.
func (t *parsedTemplate) texts(args ...any) ([]string, error) {
	texts := make([]string, len(args))
	for i, arg := range args {
		var err error
		texts[i], err = text(arg)
		if err != nil {
			return nil, err
		}
	}
	return texts, t.running.handle(args...)
}

func (t *parsedTemplate) onText(count int, f func([]string) any) func(args ...any) (any, error) {
	return func(args ...any) (any, error) {
		if len(args) != count {
			return nil, fmt.Errorf("it takes %d arguments, not %d", count, len(args))
		}
		texts, err := t.texts(args...)
		if err != nil {
			return nil, err
		}
		result := f(texts)
		return result, t.running.handle(result)
	}
}

// bounded wraps one of Go's own functions, which print whatever they are given.
func (t *parsedTemplate) bounded(f func(...any) string) func(...any) (string, error) {
	return func(args ...any) (string, error) {
		forced, err := t.running.forceKnown(args, keep)
		if err != nil {
			return "", err
		}
		return t.made(f(forced.([]any)...), nil)
	}
}

func (t *parsedTemplate) split(separator, v any) (any, error) {
	s, err := t.texts(separator, v)
	if err != nil {
		return nil, err
	}
	if err := t.running.exert(effort{bytes: 2 * valueWeight * strings.Count(s[1], s[0])}); err != nil {
		return nil, err
	}
	return native(strings.Split(s[1], s[0])), nil
}

func (t *parsedTemplate) replace(old, replacement, v any) (string, error) {
	s, err := t.texts(old, replacement, v)
	if err != nil {
		return "", err
	}
	growth := strings.Count(s[2], s[0]) * (len(s[1]) - len(s[0]))
	if len(s[2])+growth > maxFileBytes {
		return "", errValueTooLarge
	}
	return t.made(strings.ReplaceAll(s[2], s[0], s[1]), nil)
}

func (t *parsedTemplate) indent(prefix string, width int, v any) (string, error) {
	if width < 0 || width > 1000 {
		return "", fmt.Errorf("cannot indent by %d", width)
	}
	pad := strings.Repeat(" ", width)
	s, err := t.replace("\n", "\n"+pad, v)
	return prefix + pad + s, err
}

func (t *parsedTemplate) printf(format string, args ...any) (string, error) {
	forced, err := t.running.forceKnown(args, keep)
	if err != nil {
		return "", err
	}
	room := maxFileBytes
	for i, arg := range forced.([]any) {
		s, err := text(arg)
		if err != nil {
			s = fmt.Sprint(arg)
		}
		args[i] = formatted{text: s, number: asNumber(arg), room: &room}
	}
	s := fmt.Sprintf(format, args...)
	if room < 0 {
		return "", errValueTooLarge
	}
	return t.made(s, nil)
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
	value := f.number
	whole, isWhole := value.(int)
	if strings.ContainsRune("sqvt", verb) {
		value = f.text
	} else if isWhole && strings.ContainsRune("efg", verb) {
		value = float64(whole)
	}
	n, _ := fmt.Fprintf(state, strings.Replace(fmt.FormatString(state, verb), "t", "s", 1), value)
	*f.room -= n
}

func (t *parsedTemplate) toJSON(v any) (string, error) {
	v, err := t.running.forceKnown(v, asJSON)
	if err != nil {
		return "", err
	}
	out, err := json.Marshal(v, json.Deterministic(true))
	return t.made(string(out), err)
}

func (t *parsedTemplate) toYAML(v any) (string, error) {
	v, err := t.running.forceKnown(v, keep)
	if err != nil {
		return "", err
	}
	var out renderBuffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err = encoder.Encode(forYAML(v))
	return t.made(strings.TrimSuffix(out.String(), "\n"), err)
}

// notTextInYAML11 matches what a reader of YAML 1.1, such as Python's, takes for a number, a time or a key of its own.
var notTextInYAML11 = sync.OnceValue(func() *regexp.Regexp {
	const (
		integer = `[-+]?(0b[01_]+|0x[0-9a-fA-F_]+|\d[\d_]*)`
		float   = `[-+]?(\d[\d_]*\.[\d_]*|\.\d[\d_]*)([eE][-+]\d+)?`
		time    = `\d{4}-\d\d-\d\d|\d{4}-\d\d?-\d\d?([Tt]|\s+)\d\d?:\d\d:\d\d(\.\d*)?\s*(Z|[-+]\d\d?(:\d\d)?)?`
	)
	return regexp.MustCompile(`^(=|<<|` + integer + `|` + float + `|` + time + `)$`)
})

// quoted is text that is written in quotes.
type quoted string

func (q quoted) MarshalYAML() (any, error) {
	return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: string(q)}, nil
}

// forYAML prepares a finished value so that every reader gets it back as it is.
func forYAML(v any) any {
	switch v := v.(type) {
	case typed:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: string(v)}
	case string:
		if notTextInYAML11().MatchString(v) {
			return quoted(v)
		}
	case []any:
		for i, item := range v {
			v[i] = forYAML(item)
		}
	case map[string]any:
		m := make(map[any]any, len(v))
		for key, value := range v {
			m[forYAML(key)] = forYAML(value)
		}
		return m
	}
	return v
}
