package value

import (
	"io"
	"regexp"
	"sync"

	"gopkg.in/yaml.v3"
)

// WriteYAML writes a finished value so that every reader gets it back as it is. It changes the lists in v.
func WriteYAML(w io.Writer, v any) error {
	encoder := yaml.NewEncoder(w)
	encoder.SetIndent(2)
	return encoder.Encode(forYAML(v))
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

func forYAML(v any) any {
	switch v := v.(type) {
	case Typed:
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
		for key, entry := range v {
			m[forYAML(key)] = forYAML(entry)
		}
		return m
	}
	return v
}
