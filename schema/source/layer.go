package source

import (
	"encoding/json/v2"
	"slices"

	"gopkg.in/yaml.v3"
)

// Layer is variables of a file, apart from that file. It can travel to a host.
type Layer struct {
	// Name is that of the file, and Vars is a mapping.
	Name string `json:"name"`
	Vars Tree   `json:"vars"`
	// Private is set if others cannot read the file.
	Private bool `json:"private,omitzero"`
}

// Keeping gives the layer with only some of its variables.
func (l Layer) Keeping(keeps func(name string) bool) Layer {
	kept := &yaml.Node{Kind: yaml.MappingNode}
	for entry := range slices.Chunk(l.Vars.Content, 2) {
		if keeps(entry[0].Value) {
			kept.Content = append(kept.Content, entry...)
		}
	}
	l.Vars = Tree{kept}
	return l
}

// Tree is a node that has no aliases. Its JSON keeps the positions, so that a problem on another machine cites the user's line.
type Tree struct{ *yaml.Node }

type treeJSON struct {
	Kind    yaml.Kind  `json:"k"`
	Style   yaml.Style `json:"s,omitzero"`
	Tag     string     `json:"t,omitzero"`
	Value   string     `json:"v,omitzero"`
	Line    int        `json:"l,omitzero"`
	Column  int        `json:"c,omitzero"`
	Content []treeJSON `json:"n,omitempty"`
}

// MarshalJSON leaves the comments out.
func (t Tree) MarshalJSON() ([]byte, error) { return json.Marshal(flattened(t.Node)) }

func flattened(n *yaml.Node) treeJSON {
	flat := treeJSON{Kind: n.Kind, Style: n.Style, Tag: n.Tag, Value: n.Value, Line: n.Line, Column: n.Column}
	for _, child := range n.Content {
		flat.Content = append(flat.Content, flattened(child))
	}
	return flat
}

// UnmarshalJSON reads what MarshalJSON has written.
func (t *Tree) UnmarshalJSON(data []byte) error {
	var flat treeJSON
	err := json.Unmarshal(data, &flat)
	t.Node = flat.node()
	return err
}

func (t treeJSON) node() *yaml.Node {
	n := &yaml.Node{Kind: t.Kind, Style: t.Style, Tag: t.Tag, Value: t.Value, Line: t.Line, Column: t.Column}
	for _, child := range t.Content {
		n.Content = append(n.Content, child.node())
	}
	return n
}

// Standalone copies a node without its aliases, and without its comments, which may hold what is other hosts'.
func Standalone(n *yaml.Node) *yaml.Node {
	n = Deref(n)
	own := &yaml.Node{Kind: n.Kind, Style: n.Style, Tag: n.Tag, Value: n.Value, Line: n.Line, Column: n.Column}
	for _, child := range n.Content {
		own.Content = append(own.Content, Standalone(child))
	}
	return own
}

// Literal is a node for a text in which nothing is to be evaluated.
func Literal(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: UnsafeTag, Style: yaml.TaggedStyle, Value: text}
}
