package settings

import (
	"encoding/json/jsontext"
	"strings"

	"gopkg.in/yaml.v3"
)

func isJSONNumber(characters string) bool {
	raw := jsontext.Value(characters)
	return raw.Kind() == '0' && raw.IsValid()
}

func yamlNode(v Value) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Value: v.text}
	switch v.kind {
	case null:
		n.Value = "null"
	case text:
		n.Tag = "!!str"
		if needsDoubleQuotes(v.text) {
			n.Style = yaml.DoubleQuotedStyle
		}
	case list:
		n.Kind = yaml.SequenceNode
		for _, item := range v.items {
			n.Content = append(n.Content, yamlNode(item))
		}
	case mapping:
		n.Kind = yaml.MappingNode
		for _, m := range v.members {
			n.Content = append(n.Content, yamlNode(textValue(m.key)), yamlNode(m.value))
		}
	}
	return n
}

// needsDoubleQuotes reports whether text would not be read back, by a reader of YAML 1.1 or 1.2, as the encoder writes it by itself.
func needsDoubleQuotes(characters string) bool {
	_, isTruth := Value{kind: word, text: characters}.truth()
	mayBeNumber := characters != "" && strings.Trim(characters, "0123456789_:+-") == ""
	// Such a block would depend on its indentation, or take in the empty lines that follow it.
	isFragileBlock := strings.Contains(characters, "\n") &&
		(strings.TrimLeft(characters, blanks+"\n") != characters || strings.HasSuffix(characters, "\n\n"))
	return isTruth || mayBeNumber || isFragileBlock || characters == "<<"
}

func encodeYAML(n *yaml.Node, unit int) string {
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(unit)
	_ = encoder.Encode(n) // What it cannot write is missed when the result is verified.
	return strings.TrimSuffix(out.String(), "\n")
}

func (d *yamlDocument) indentUnit() int { return min(max(d.unit, 2), 8) }

// spellEntry writes a key and its value as the top level of a file would have them.
func (d *yamlDocument) spellEntry(key, value *yaml.Node) string {
	if d.hasIndentedComments {
		// A block of text would take in such a comment after it.
		onOneLine(value)
	}
	return encodeYAML(&yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{key, value}}, d.indentUnit())
}

// spellYAMLFlow writes a value on one line, as it can stand between braces.
func spellYAMLFlow(n *yaml.Node) string {
	inList := encodeYAML(&yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle, Content: []*yaml.Node{onOneLine(n)}}, 2)
	return strings.TrimSuffix(strings.TrimPrefix(inList, "["), "]")
}

func onOneLine(n *yaml.Node) *yaml.Node {
	if strings.Contains(n.Value, "\n") {
		n.Style = yaml.DoubleQuotedStyle
	}
	for _, child := range n.Content {
		onOneLine(child)
	}
	return n
}

// shifted moves the lines of a text to the right, or for a negative distance to the left.
func shifted(lines string, distance int) string {
	if distance < 0 {
		return strings.ReplaceAll("\n"+lines, "\n"+strings.Repeat(" ", -distance), "\n")[1:]
	}
	return indented("\n"+lines, strings.Repeat(" ", distance))[1:]
}
