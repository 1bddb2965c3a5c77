package source

import (
	"bytes"
	"iter"
	"slices"
	"unsafe"

	"gopkg.in/yaml.v3"
)

// span is the lines that seem to hold one entry of a block-style `resources` mapping. Only the parser can tell for sure.
type span struct {
	text []byte
	// offset is where it starts in the file, and line the number of its first line.
	offset, line int
	// indent is that of its id.
	indent int
}

// resourceSpans finds the spans of a text by their indentation. Comments and empty lines go with the entry above them.
func resourceSpans(text []byte) iter.Seq[span] {
	return func(yield func(span) bool) {
		var open span
		inside := false
		offset, number := 0, 0
		for line := range bytes.Lines(text) {
			start := offset
			offset += len(line)
			number++
			rest := bytes.TrimLeft(line, " ")
			depth := len(line) - len(rest)
			isWithin := open.indent > 0 && depth > open.indent
			if isWithin || isBlankOrComment(rest) {
				continue
			}
			open.text = text[open.offset:start]
			if open.indent > 0 && !yield(open) {
				return
			}
			if depth == 0 {
				inside = string(bytes.TrimSpace(rest)) == "resources:"
			}
			open = span{}
			if inside {
				open = span{offset: start, line: number, indent: depth}
			}
		}
		if open.indent > 0 {
			open.text = text[open.offset:]
			yield(open)
		}
	}
}

func isBlankOrComment(line []byte) bool {
	return len(bytes.TrimSpace(line)) == 0 || line[0] == '#'
}

// resourceMappings lists the `resources` of a file's documents whose entries are used nowhere else, and come from nowhere else.
func (f *File) resourceMappings() []*yaml.Node {
	isMerge := func(n *yaml.Node) bool { return n.Tag == "!!merge" }
	isBlock := func(n *yaml.Node) bool { return n.Kind == yaml.MappingNode && n.Anchor == "" && n.Style == 0 }
	var mappings []*yaml.Node
	for _, root := range f.Docs {
		if !isBlock(root) {
			continue
		}
		for entry := range slices.Chunk(root.Content, 2) {
			if entry[0].Value == "resources" && isBlock(entry[1]) && !slices.ContainsFunc(entry[1].Content, isMerge) {
				mappings = append(mappings, entry[1])
			}
		}
	}
	return mappings
}

// standsAlone reports whether a node has no anchor, alias or tag, and so means the same wherever its text is.
func standsAlone(n *yaml.Node) bool {
	isTied := func(child *yaml.Node) bool { return !standsAlone(child) }
	isPlain := n.Anchor == "" && n.Kind != yaml.AliasNode && n.Style&yaml.TaggedStyle == 0
	return isPlain && !slices.ContainsFunc(n.Content, isTied)
}

// Evaluated is the kind of a node that stands for a spec which has been worked out already. Its value is the spec as
// JSON, and its children are the paths of the files that the resource reads. No text parses as one.
const Evaluated yaml.Kind = 1 << 7

// Spec is what the node of a spec has come to.
type Spec struct {
	JSON   []byte
	Inputs []string
}

// SpecOf reads a node of the kind Evaluated.
func SpecOf(n *yaml.Node) Spec {
	// No spec is ever changed, and together they are as large as the state, so this is no copy.
	spec := Spec{JSON: unsafe.Slice(unsafe.StringData(n.Value), len(n.Value))}
	for _, input := range n.Content {
		spec.Inputs = append(spec.Inputs, input.Value)
	}
	return spec
}

func (s Spec) node(written *yaml.Node) *yaml.Node {
	n := &yaml.Node{Kind: Evaluated, Value: string(s.JSON), Line: written.Line, Column: written.Column}
	for _, input := range s.Inputs {
		n.Content = append(n.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: input})
	}
	return n
}

// Settle spares later loads the work of this one, as far as the set is shared or has a Store. Specs holds, by their
// nodes, those that follow from their own text and their file's folder alone.
func (s *Set) Settle(specs map[*yaml.Node]Spec) {
	for _, f := range s.byRealPath {
		if s.Parsed == nil && f.stored == nil {
			continue
		}
		for _, mapping := range f.resourceMappings() {
			for entry := range slices.Chunk(mapping.Content, 2) {
				settleEntry(entry[1], specs)
			}
		}
		if f.stored != nil {
			f.stored.update(f)
			f.stored = nil
		}
	}
}

func settleEntry(resource *yaml.Node, specs map[*yaml.Node]Spec) {
	for i, written := range resource.Content {
		spec, isSettled := specs[written]
		if isSettled && standsAlone(resource) {
			resource.Content[i] = spec.node(written)
		}
	}
}
