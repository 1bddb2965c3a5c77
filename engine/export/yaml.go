package export

import (
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/schema/source"
	"gopkg.in/yaml.v3"
)

func mapping(content ...*yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.MappingNode, Content: content}
}

// text is a scalar that loads as exactly s.
func text(s string) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: source.Escape(s)}
	// The library writes some texts as blocks that it then reads differently.
	startsBlank := strings.TrimLeft(s, " \t\r\n") != s
	hasOddBreak := strings.ContainsAny(s, "\u0085\u2028\u2029\uFEFF")
	if startsBlank || hasOddBreak || s == "<<" {
		n.Style = yaml.DoubleQuotedStyle
	}
	return n
}

func toYAML(value any) *yaml.Node {
	switch value := value.(type) {
	case string:
		return text(value)
	case []any:
		list := &yaml.Node{Kind: yaml.SequenceNode}
		for _, item := range value {
			list.Content = append(list.Content, toYAML(item))
		}
		return list
	case map[string]any:
		m := mapping()
		for _, key := range lists.SortedKeys(value) {
			m.Content = append(m.Content, text(key), toYAML(value[key]))
		}
		return m
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: string(modules.JSON(value))}
}

// section gives a top-level key and its entries, or nothing if there are none.
func section(key string, entries map[string]*yaml.Node) []*yaml.Node {
	if len(entries) == 0 {
		return nil
	}
	m := mapping()
	for _, name := range lists.SortedKeys(entries) {
		m.Content = append(m.Content, text(name), entries[name])
	}
	return []*yaml.Node{text(key), m}
}
