package settings

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

type tomlSyntax struct{}

type tomlDocument struct {
	source
	top *table
	// homes holds where the keys of each table are written. A table that only the headers below it imply has none.
	homes map[*table]tomlHome
	// sections holds the entries that a header makes.
	sections map[*entry]bool
}

// tomlHome is the section, or the pair of braces, in which a table's keys are written.
type tomlHome struct {
	// owner is the table itself, or the one above it to which its dotted keys belong.
	owner *table
	// last is the table's last key there, or else its header.
	last span
}

func (tomlSyntax) normalise(wanted Value) (Value, error) {
	return wanted.withoutWords(), refuseNullItems(wanted, false)
}

func refuseNullItems(v Value, inList bool) error {
	if v.kind == null && inList {
		return errors.New("TOML has no null, so a list cannot hold one")
	}
	var err error
	for _, item := range v.items {
		err = cmp.Or(err, refuseNullItems(item, true))
	}
	for _, m := range v.members {
		err = cmp.Or(err, refuseNullItems(m.value, inList))
	}
	return err
}

func (tomlSyntax) parse(text string) (document, error) {
	if err := checkTOML(text); err != nil {
		return nil, err
	}
	d := &tomlDocument{source: source(text), top: &table{}, homes: map[*table]tomlHome{}, sections: map[*entry]bool{}}
	r := &tomlReader{tomlDocument: d, section: d.top, items: map[*entry][]*table{}}
	var parser unstable.Parser
	parser.Reset([]byte(text))
	for parser.NextExpression() {
		r.readExpression(parser.Expression())
	}
	for _, e := range slices.Backward(r.arrays) {
		e.value = Value{kind: list}
		for _, item := range r.items[e] {
			e.value.items = append(e.value.items, item.value())
		}
	}
	return d, parser.Error()
}

// tomlReader builds a document from one expression after another.
type tomlReader struct {
	*tomlDocument
	// section is the table that the last header opened. within is the outermost array of tables that holds it, if any.
	section *table
	within  *entry
	// arrays are the entries that [[headers]] make, and items the tables of each.
	arrays []*entry
	items  map[*entry][]*table
}

func rawSpan(n *unstable.Node) span { return span{int(n.Raw.Offset), int(n.Raw.Offset + n.Raw.Length)} }

// keyOf gives the parts of a dotted key, and where it is written.
func keyOf(n *unstable.Node) (parts []string, written span) {
	for keys := n.Key(); keys.Next(); {
		if parts == nil {
			written = rawSpan(keys.Node())
		}
		parts = append(parts, string(keys.Node().Data))
		written.end = rawSpan(keys.Node()).end
	}
	return parts, written
}

func (r *tomlReader) readExpression(n *unstable.Node) {
	var written span
	if n.Kind == unstable.KeyValue {
		written = r.readKeyValue(n, r.section)
	} else {
		written = r.readHeader(n)
	}
	if r.within != nil {
		r.within.places = append(r.within.places, place{span: written})
	}
}

func (r *tomlReader) readHeader(n *unstable.Node) span {
	parts, written := keyOf(n)
	r.section, r.within = r.top, nil
	for i, part := range parts {
		e, isNew := r.section.entry(part)
		isLast := i == len(parts)-1
		if isLast && n.Kind == unstable.ArrayTable {
			r.items[e] = append(r.items[e], &table{})
			if isNew {
				r.arrays = append(r.arrays, e)
			}
		}
		r.sections[e] = r.sections[e] || isNew || isLast
		items := r.items[e]
		if items != nil {
			r.section = items[len(items)-1]
			r.within = cmp.Or(r.within, e)
			continue
		}
		r.section = e.open()
		if isLast {
			e.places = append(e.places, place{span: written})
		}
	}
	r.homes[r.section] = tomlHome{owner: r.section, last: written}
	return written
}

func (r *tomlReader) readKeyValue(n *unstable.Node, owner *table) span {
	parts, key := keyOf(n)
	written := rawSpan(n)
	t := owner
	r.homes[t] = tomlHome{owner: owner, last: written}
	for _, part := range parts[:len(parts)-1] {
		e, _ := t.entry(part)
		t = e.open()
		r.homes[t] = tomlHome{owner: owner, last: written}
	}
	e, _ := t.entry(parts[len(parts)-1])
	p := place{span: written, valueStart: r.skip(key.end, blanks+"=")}
	e.places = []place{p}
	if n.Value().Kind == unstable.InlineTable {
		e.open().braces = new(p.valueSpan())
		r.readInline(n.Value(), e.table)
	} else {
		e.value = r.readValue(n.Value())
	}
	return written
}

func (r *tomlReader) readInline(n *unstable.Node, t *table) {
	r.homes[t] = tomlHome{owner: t}
	for children := n.Children(); children.Next(); {
		r.readKeyValue(children.Node(), t)
	}
}

func (r *tomlReader) readValue(n *unstable.Node) Value {
	characters := string(n.Data)
	switch n.Kind {
	case unstable.InlineTable:
		t := &table{}
		r.readInline(n, t)
		return t.value()
	case unstable.Array:
		v := Value{kind: list}
		for children := n.Children(); children.Next(); {
			v.items = append(v.items, r.readValue(children.Node()))
		}
		return v
	case unstable.String:
		return textValue(characters)
	case unstable.Bool:
		return Value{kind: boolean, text: characters}
	}
	plain := strings.TrimPrefix(strings.ReplaceAll(characters, "_", ""), "+")
	whole, err := strconv.ParseInt(plain, 0, 64)
	if err == nil {
		plain = strconv.FormatInt(whole, 10)
	}
	if isJSONNumber(plain) {
		return Value{kind: number, text: plain}
	}
	// It is a date, a time, inf or nan.
	return Value{kind: word, text: characters}
}

func (d *tomlDocument) root() *table { return d.top }
