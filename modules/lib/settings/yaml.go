package settings

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"gopkg.in/yaml.v3"
)

type yamlSyntax struct{}

type yamlDocument struct {
	yamlSource
	top *table
	// rootNode is nil for an empty document.
	rootNode *yaml.Node
	// nodes holds the value of each entry that the file spells out. One that a merge key brings has none.
	nodes map[*entry]*yaml.Node
	// blocks holds the layout of each table that is not between braces.
	blocks map[*table]yamlBlock
	// unit is the indentation of one level, or zero if nothing is indented.
	unit int
	// budget is how many more values aliases may stand for.
	budget int
}

type yamlBlock struct {
	// column is that of the keys, from 0, and end the start of the line after the last entry.
	column, end int
	// keys counts the entries as they are written, merge keys included.
	keys int
	// colon is the offset after the colon of the table's own key. It is zero for the top level.
	colon int
}

func (yamlSyntax) normalise(wanted Value) (Value, error) { return wanted, nil }

func (yamlSyntax) parse(text string) (document, error) {
	const aliasAllowance = 1_000_000
	d := &yamlDocument{
		yamlSource: newYAMLSource(text),
		top:        &table{},
		nodes:      map[*entry]*yaml.Node{},
		blocks:     map[*table]yamlBlock{},
		budget:     len(text) + aliasAllowance,
	}
	root, err := decodeYAML(text)
	switch {
	case err != nil:
		return nil, err
	case root == nil || (root.Tag == "!!null" && root.Value == ""):
		d.blocks[d.top] = yamlBlock{end: len(text)}
		return d, nil
	case root.Kind != yaml.MappingNode:
		return nil, errors.New("its top level is not a mapping")
	}
	d.rootNode = root
	d.readMapping(root, d.top, 0)
	if d.budget < 0 {
		return nil, errors.New("its aliases stand for more than a million values, or for themselves")
	}
	return d, nil
}

// decodeYAML gives the root of the one document in a text, or nil if there is none.
func decodeYAML(text string) (*yaml.Node, error) {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	var first, second yaml.Node
	err := decoder.Decode(&first)
	if err == nil {
		err = decoder.Decode(&second)
	}
	switch {
	case err == nil:
		return nil, errors.New("it holds several documents, and it is not clear which is meant")
	case !errors.Is(err, io.EOF):
		return nil, errors.New(strings.TrimSuffix("there is a fault near "+regexp.MustCompile(`line \d+`).FindString(err.Error()), " near "))
	case len(first.Content) == 0:
		return nil, nil
	}
	return first.Content[0], nil
}

func (d *yamlDocument) readMapping(n *yaml.Node, t *table, colon int) {
	var merges []*yaml.Node
	for i := 0; i < len(n.Content); i += 2 {
		key, value := n.Content[i], n.Content[i+1]
		if key.Tag == "!!merge" {
			merges = append(merges, value)
			continue
		}
		e, isNew := t.entry(key.Value)
		e.ambiguous = !isNew
		p := d.placeOf(key, value)
		e.places = append(e.places, p)
		d.nodes[e] = value
		if value.Kind == yaml.MappingNode {
			d.readMapping(value, e.open(), p.valueStart)
		} else {
			e.value = d.read(value, 0)
		}
	}
	for _, m := range d.merged(merges, 0) {
		if e, isNew := t.entry(m.key); isNew {
			e.value = m.value
		}
	}
	if n.Style&yaml.FlowStyle != 0 {
		t.braces = &span{d.contentStart(n), d.end(n, 0)}
		return
	}
	column := n.Content[0].Column - 1
	d.blocks[t] = yamlBlock{column: column, end: d.nextLine(d.end(n, 0)), keys: len(n.Content) / 2, colon: colon}
	if len(t.path) == 1 && d.unit == 0 {
		d.unit = column
	}
}

// merged lists what some merge keys bring. Of two members with one key, the first counts.
func (d *yamlDocument) merged(merges []*yaml.Node, depth int) []member {
	var all []member
	for _, n := range merges {
		v := d.read(n, depth)
		all = append(all, v.members...)
		for _, item := range v.items {
			all = append(all, item.members...)
		}
	}
	return all
}

func (d *yamlDocument) read(n *yaml.Node, depth int) Value {
	const deepest = 10_000
	d.budget--
	if depth > deepest {
		d.budget = -1
	}
	switch {
	case d.budget < 0:
		return Value{}
	case n.Kind == yaml.AliasNode:
		return d.read(n.Alias, depth+1)
	case n.Kind == yaml.ScalarNode:
		return readYAMLScalar(n)
	case n.Kind == yaml.SequenceNode:
		v := Value{kind: list}
		for _, item := range n.Content {
			v.items = append(v.items, d.read(item, depth+1))
		}
		return v
	}
	var own []member
	var merges []*yaml.Node
	for i := 0; i < len(n.Content); i += 2 {
		if n.Content[i].Tag == "!!merge" {
			merges = append(merges, n.Content[i+1])
		} else {
			own = append(own, member{n.Content[i].Value, d.read(n.Content[i+1], depth+1)})
		}
	}
	t := &table{}
	for _, m := range append(own, d.merged(merges, depth+1)...) {
		if e, isNew := t.entry(m.key); isNew {
			e.value = m.value
		}
	}
	return t.value()
}

func readYAMLScalar(n *yaml.Node) Value {
	asWord := Value{kind: word, text: n.Value}
	_, isTruth := asWord.truth()
	switch {
	case n.Tag == "!!null":
		return Value{}
	case n.Style != 0:
		return textValue(n.Value)
	case n.Tag == "!!bool":
		return Value{kind: boolean, text: strings.ToLower(n.Value)}
	case n.Tag == "!!str" && !isTruth:
		return textValue(n.Value)
	case isJSONNumber(n.Value):
		return Value{kind: number, text: n.Value}
	}
	return asWord
}

func (d *yamlDocument) root() *table { return d.top }

func (d *yamlDocument) replace(e *entry, wanted Value) ([]splice, error) {
	old := d.nodes[e]
	if old == nil {
		return d.add(e.parent, []member{{e.key, wanted}}), nil
	}
	p := e.places[0]
	node := yamlNode(wanted)
	node.Anchor = old.Anchor
	const quotes = yaml.SingleQuotedStyle | yaml.DoubleQuotedStyle
	if wanted.kind == text && old.Style&quotes != 0 {
		node.Style = old.Style & quotes
	}
	// An empty [] or {} says nothing of how its entries would be written.
	staysInFlow := old.Style&yaml.FlowStyle != 0 && len(old.Content) > 0 && old.Kind == node.Kind
	if e.parent.braces != nil || staysInFlow {
		return d.replaceOnLine(p, spellYAMLFlow(node)), nil
	}
	_, spelled, _ := strings.Cut(d.spellEntry(yamlNode(textValue("key")), node), ":")
	if !strings.Contains(spelled, "\n") {
		return d.replaceOnLine(p, strings.TrimPrefix(spelled, " ")), nil
	}
	// A comment after the old value, or after its key, stays on the key's line.
	column := d.blocks[e.parent].column
	if old.Kind == yaml.SequenceNode && node.Kind == old.Kind && old.Style == 0 && old.Anchor == "" {
		column += old.Column - 1 - column - d.indentUnit()
	}
	head, rest, _ := strings.Cut(spelled, "\n")
	rest = shifted(rest, column)
	if d.restIsComment(p.valueStart) {
		return []splice{insertion(p.valueStart, head), {span: span{d.lineEnd(p.valueStart), d.lineEnd(p.end)}, text: "\n" + rest}}, nil
	}
	return []splice{{span: p.valueSpan(), text: head}, insertion(d.lineEnd(p.end), "\n"+rest)}, nil
}

// replaceOnLine puts a value on the line of its key.
func (d *yamlDocument) replaceOnLine(p place, spelled string) []splice {
	switch {
	case p.end == p.valueStart:
		return []splice{insertion(p.valueStart, " "+spelled)}
	case d.restIsComment(p.valueStart):
		return []splice{insertion(p.valueStart, " "+spelled), {span: span{d.lineEnd(p.valueStart), d.lineEnd(p.end)}}}
	}
	return []splice{{span: span{d.skip(p.valueStart, blanks), p.end}, text: spelled}}
}

func (d *yamlDocument) add(t *table, members []member) []splice {
	entries := make([]string, len(members))
	if t.braces != nil {
		for i, m := range members {
			entries[i] = spellYAMLFlow(yamlNode(textValue(m.key))) + ": " + spellYAMLFlow(yamlNode(m.value))
		}
		return d.addInBraces(t, entries)
	}
	for i, m := range members {
		entries[i] = d.spellEntry(yamlNode(textValue(m.key)), yamlNode(m.value))
	}
	block := d.blocks[t]
	return []splice{insertion(block.end, shifted(strings.Join(entries, "\n"), block.column)+"\n")}
}

func (d *yamlDocument) remove(t *table, entries []*entry) ([]splice, error) {
	var splices []splice
	for _, e := range entries {
		if d.nodes[e] == nil {
			return nil, fmt.Errorf("%s comes from a merge key, so it cannot be removed here", e.name())
		}
		splices = append(splices, splice{span: d.lines(e.places[0].span)})
	}
	if t.braces != nil {
		return d.removeInBraces(t, entries), nil
	}
	block := d.blocks[t]
	if block.colon != 0 && len(entries) == block.keys {
		// With nothing below it, the key would be null.
		splices = append(splices, insertion(d.skipProperties(block.colon), " {}"))
	}
	return splices, nil
}

// stripLastBlock takes the document's text with an ending added to its last line. If that has become part of a block
// scalar, it gives the block the indicator "-", which keeps the value as it was.
func (d *yamlDocument) stripLastBlock(ended string) (stripped string, ok bool) {
	last := d.rootNode
	for last != nil && len(last.Content) > 0 {
		last = last.Content[len(last.Content)-1]
	}
	if last == nil || last.Style&(yaml.LiteralStyle|yaml.FoldedStyle) == 0 || strings.HasSuffix(last.Value, "\n") {
		return "", false
	}
	header := span{start: d.contentStart(last)}
	header.end = d.skip(header.start, "|>+-123456789")
	indicators := strings.NewReplacer("+", "", "-", "").Replace(d.of(header)) + "-"
	return spliced(ended, []splice{{span: header, text: indicators}}), true
}
