package settings

import (
	"fmt"
	"slices"
	"strings"
)

// table is a mapping in a file: the top level, a section, or what is between braces.
type table struct {
	// path leads to it from the top.
	path    []string
	entries []*entry
	byKey   map[string]*entry
	// fold gives the form in which keys are compared. It is nil where they are compared as they are.
	fold func(key string) string
	// braces is the place of a table that is written between them.
	braces *span
}

// entry is a key of a table.
type entry struct {
	key    string
	parent *table
	// table is set if the entry is a mapping whose keys can be changed one by one. Otherwise it has a value.
	table *table
	value Value
	// places are where it is written. In some formats a key is written once for each item of a list.
	places []place
	// ambiguous is set if the key is written twice, in a format where that has no meaning.
	ambiguous bool
	// matches, if set, says whether the entry has a wanted value, for a format in which one text has several readings.
	matches func(wanted Value) bool
}

// place is one spot where an entry is written.
type place struct {
	// span is from the start of the key to the end of the value.
	span
	valueStart int
}

func (p place) valueSpan() span { return span{p.valueStart, p.end} }

func (t *table) folded(key string) string {
	if t.fold == nil {
		return key
	}
	return t.fold(key)
}

func (t *table) get(key string) *entry { return t.byKey[t.folded(key)] }

// entry gives the entry of a key, and reports whether it had to be made.
func (t *table) entry(key string) (e *entry, isNew bool) {
	e = t.get(key)
	if e != nil {
		return e, false
	}
	e = &entry{key: key, parent: t}
	if t.byKey == nil {
		t.byKey = map[string]*entry{}
	}
	t.byKey[t.folded(key)] = e
	t.entries = append(t.entries, e)
	return e, true
}

func (e *entry) path() []string { return append(slices.Clip(e.parent.path), e.key) }

// name is what messages call the entry.
func (e *entry) name() string { return strings.Join(e.path(), ".") }

// open makes the entry a table, unless it is one.
func (e *entry) open() *table {
	if e.table == nil {
		e.table = &table{path: e.path(), fold: e.parent.fold}
	}
	return e.table
}

func (e *entry) whole() Value {
	if e.table != nil {
		return e.table.value()
	}
	return e.value
}

func (e *entry) has(wanted Value) bool {
	if e.matches != nil {
		return e.matches(wanted)
	}
	return e.whole().equal(wanted)
}

func (t *table) value() Value {
	v := Value{kind: mapping}
	for _, e := range t.entries {
		v.members = append(v.members, member{e.key, e.whole()})
	}
	return v
}

// others gives the table's values, less those that are wanted.
func (t *table) others(wanted Value) Value {
	named := map[*entry]Value{}
	for _, m := range wanted.members {
		named[t.get(m.key)] = m.value
	}
	v := Value{kind: mapping}
	for _, e := range t.entries {
		change, isNamed := named[e]
		switch {
		case !isNamed:
			v.members = append(v.members, member{e.key, e.whole()})
		case change.kind != mapping:
			// All of it is wanted.
		case e.table != nil:
			v.members = append(v.members, member{e.key, e.table.others(change)})
		case e.value.kind == mapping:
			v.members = append(v.members, member{e.key, e.value.merged(change.Removal())})
		}
	}
	return v
}

// work is what a document lacks of the wanted values.
type work struct {
	replacements []replacement
	// tables are those with something to add or remove, each after the tables in it.
	tables []tableWork
}

type replacement struct {
	entry  *entry
	wanted Value
}

type tableWork struct {
	table *table
	added []member
	gone  []*entry
}

func workFor(doc document, wanted Value) (*work, error) {
	w := &work{}
	return w, w.compare(doc.root(), wanted)
}

func (w *work) isEmpty() bool { return w.replacements == nil && w.tables == nil }

func (w *work) compare(t *table, wanted Value) error {
	own := tableWork{table: t}
	for _, m := range wanted.members {
		e := t.get(m.key)
		switch {
		case e == nil:
			added := Value{}.merged(m.value)
			if added.kind != null {
				own.added = append(own.added, member{m.key, added})
			}
		case e.ambiguous:
			return fmt.Errorf("it has %s twice; remove one, or declare the whole `file`", e.name())
		case m.value.kind == null:
			own.gone = append(own.gone, e)
		case m.value.kind == mapping && e.table != nil:
			if err := w.compare(e.table, m.value); err != nil {
				return err
			}
		default:
			w.compareValue(e, e.whole().merged(m.value))
		}
	}
	if own.added != nil || own.gone != nil {
		w.tables = append(w.tables, own)
	}
	return nil
}

func (w *work) compareValue(e *entry, wanted Value) {
	if !e.has(wanted) {
		w.replacements = append(w.replacements, replacement{e, wanted})
	}
}

func (w *work) replace(doc document) ([]splice, error) {
	var all []splice
	for _, r := range w.replacements {
		splices, err := doc.replace(r.entry, r.wanted)
		if err != nil {
			return nil, err
		}
		all = append(all, splices...)
	}
	return all, nil
}

func (w *work) add(doc document) ([]splice, error) {
	var all []splice
	for _, t := range w.tables {
		if t.added != nil {
			all = append(all, doc.add(t.table, t.added)...)
		}
	}
	return all, nil
}

func (w *work) remove(doc document) ([]splice, error) {
	var all []splice
	for _, t := range w.tables {
		if t.gone == nil {
			continue
		}
		splices, err := doc.remove(t.table, t.gone)
		if err != nil {
			return nil, err
		}
		all = append(all, splices...)
	}
	return all, nil
}
