package modules

import (
	"cmp"
	"encoding/json/jsontext"
	"sync"

	"gopkg.in/yaml.v3"
)

// Schemas is a family's JSON Schemas, written as one YAML mapping by name so
// that they can share fields through anchors. It is parsed on first use.
type Schemas struct {
	Source []byte

	once sync.Once
	root yaml.Node
}

// Of gives the schema with a name. The source is part of the program, so a fault in it panics.
func (s *Schemas) Of(name string) func() jsontext.Value {
	return func() jsontext.Value {
		s.once.Do(func() {
			if err := yaml.Unmarshal(s.Source, &s.root); err != nil {
				panic(err)
			}
		})
		entries := s.root.Content[0].Content
		for i := 0; i < len(entries); i += 2 {
			if entries[i].Value == name {
				return appendJSON(nil, entries[i+1])
			}
		}
		panic("no schema is named " + name)
	}
}

// appendJSON converts a node, keeping the order of keys: it is the order of the docs.
func appendJSON(out []byte, n *yaml.Node) []byte {
	switch {
	case n.Kind == yaml.AliasNode:
		return appendJSON(out, n.Alias)
	case n.Kind == yaml.MappingNode:
		out = append(out, '{')
		out = appendMembers(out, n)
		return append(out, '}')
	case n.Kind == yaml.SequenceNode:
		out = append(out, '[')
		for _, item := range n.Content {
			out = appendJSON(separate(out), item)
		}
		return append(out, ']')
	case n.Tag == "!!str":
		return append(out, JSON(n.Value)...)
	}
	return append(out, n.Value...)
}

func appendMembers(out []byte, n *yaml.Node) []byte {
	for i := 0; i < len(n.Content); i += 2 {
		key, value := n.Content[i], n.Content[i+1]
		if key.Tag == "!!merge" {
			out = appendMembers(out, cmp.Or(value.Alias, value))
			continue
		}
		out = append(separate(out), JSON(key.Value)...)
		out = append(out, ':')
		out = appendJSON(out, value)
	}
	return out
}

// separate adds the comma before any but the first member or item.
func separate(out []byte) []byte {
	last := out[len(out)-1]
	if last == '{' || last == '[' {
		return out
	}
	return append(out, ',')
}
