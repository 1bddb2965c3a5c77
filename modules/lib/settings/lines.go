package settings

import (
	"fmt"
	"slices"
	"strings"
)

// linesDocument is a text in some dialect.
type linesDocument struct {
	source
	dialect
	top *table
	// last holds the last key of each table, or else its header.
	last map[*table]span
	// firstHeader is the offset of that line, or -1.
	firstHeader int
	// models holds the layout of each table's last key, for its new ones. A table with none takes model, the file's last.
	models map[*table]layout
	model  layout
}

// layout is the white space of a key's line.
type layout struct{ indentation, separator string }

func (d dialect) parse(text string) (document, error) {
	doc := &linesDocument{
		source:      source(text),
		dialect:     d,
		top:         &table{fold: d.fold},
		last:        map[*table]span{},
		firstHeader: -1,
		models:      map[*table]layout{},
		model:       layout{separator: d.separator},
	}
	section := doc.top
	for at := 0; at < len(text); at = doc.nextLine(at) {
		start := doc.skip(at, blanks)
		line := strings.TrimRight(doc.line(start), blanks)
		if line == "" || strings.IndexByte(d.comments, line[0]) >= 0 {
			continue
		}
		name, isHeader := d.header(line)
		if isHeader {
			section = doc.readHeader(name, span{start, start + len(line)})
		} else {
			at = doc.readKey(section, start, line)
		}
	}
	return doc, nil
}

func (d *linesDocument) readHeader(name string, written span) *table {
	if d.firstHeader < 0 {
		d.firstHeader = d.lineStart(written.start)
	}
	e, isNew := d.top.entry(name)
	isKeyToo := e.table == nil
	e.ambiguous = e.ambiguous || (!isNew && (isKeyToo || d.sectionsAreObjects))
	e.places = append(e.places, place{span: written})
	d.last[e.open()] = written
	return e.table
}

// readKey reads the key that starts at an offset, and gives the end of its last line.
func (d *linesDocument) readKey(section *table, start int, line string) int {
	keyEnd, valueStart := d.split(line)
	valueEnd := len(d.withoutComment(line))
	if valueEnd < valueStart {
		// Only a comment follows the separator.
		valueStart = valueEnd
	}
	p := place{span{start, start + valueEnd}, start + valueStart}
	for d.continues(p) {
		next := d.nextLine(p.end)
		p.end = d.skipBlanksBack(d.lineEnd(next))
	}
	e, _ := section.entry(line[:keyEnd])
	e.places = append(e.places, p)
	e.matches = func(wanted Value) bool { return d.matches(e, wanted) }
	value := textValue(d.of(p.valueSpan()))
	switch {
	case strings.Contains(value.text, "\n") || (len(e.places) > 1 && e.value.kind == null):
		// A value of several lines cannot be declared.
		e.value = Value{}
	case len(e.places) == 1:
		e.value = value
	case len(e.places) == 2:
		e.value = Value{kind: list, items: []Value{e.value, value}}
	default:
		e.value.items = append(e.value.items, value)
	}
	d.last[section] = p.span
	if valueStart > keyEnd && valueEnd > valueStart {
		d.model = layout{d.indentation(start), tidy(line[keyEnd:valueStart])}
		d.models[section] = d.model
	}
	return p.end
}

// tidy takes out of a separator the blanks that only align its value.
func tidy(separator string) string {
	for _, run := range []string{"  ", "\t\t", " \t", "\t "} {
		for strings.Contains(separator, run) {
			separator = strings.ReplaceAll(separator, run, run[:1])
		}
	}
	return separator
}

// continues reports whether the next line is more of a value: after a backslash, or by being indented further and no key.
func (d *linesDocument) continues(p place) bool {
	next := d.nextLine(p.end)
	line := strings.Trim(d.line(next), blanks)
	if !d.isINI() || line == "" || strings.IndexByte(d.comments, line[0]) >= 0 {
		return false
	}
	if strings.HasSuffix(d.of(p.span), `\`) {
		return true
	}
	key, value, hasValue := strings.Cut(line, "=")
	// A line that is level with more of the value above it is part of that, whatever it holds.
	isLevel := d.lineStart(p.end) > p.start && d.indentation(next) == d.indentation(p.end)
	isAfterBackslash := strings.Contains(d.of(p.span), `\`)
	looksLikeKey := hasValue && !strings.ContainsAny(key, "/<>!~?") && !strings.HasPrefix(value, "=")
	isKey := looksLikeKey && (!isLevel || isAfterBackslash)
	_, isHeader := d.header(line)
	hasSeparator := strings.ContainsAny(d.of(span{p.start, p.valueStart}), "=:")
	return hasSeparator && !isKey && !isHeader && len(d.indentation(next)) > len(d.indentation(p.start))
}

func (d *linesDocument) root() *table { return d.top }

func (d *linesDocument) matches(e *entry, wanted Value) bool {
	if wanted.kind != list {
		// Values that only remove keys below it leave a key that is no section as it is.
		return e.value.equal(wanted)
	}
	return slices.EqualFunc(e.places, wanted.items, d.holds)
}

// holds reports whether a line has a value: as it stands, in quotes, or with what would otherwise be a comment.
func (d *linesDocument) holds(p place, wanted Value) bool {
	written := d.of(p.valueSpan())
	rest := string(d.source[p.valueStart:d.lineEnd(p.end)])
	isBareFlag := d.isINI() && p.valueStart == p.end && !strings.HasSuffix(d.of(p.span), "=")
	looksCommented := d.withoutComment(" "+wanted.text) != " "+wanted.text
	return written == wanted.text ||
		written == d.quotedLike(written, wanted.text) ||
		(looksCommented && strings.Trim(rest, blanks) == wanted.text) ||
		(isBareFlag && wanted.text == "true")
}

// quotedLike puts a value in the quotes that another has, unless it brings quotes or escapes of its own.
func (d *linesDocument) quotedLike(old, value string) string {
	// To systemd, quotes would make one word of several.
	if !d.inline && strings.ContainsAny(value, blanks) {
		return value
	}
	for _, quote := range []string{`"`, "'"} {
		isQuoted := strings.HasPrefix(old, quote) && strings.HasSuffix(old, quote) && strings.Count(old, quote) == 2
		if isQuoted && !strings.ContainsAny(value, `"'\`) {
			return quote + value + quote
		}
	}
	return value
}

func (d *linesDocument) replace(e *entry, wanted Value) ([]splice, error) {
	if e.table != nil {
		return nil, fmt.Errorf("%s is a section there, and not a key", e.name())
	}
	if wanted.kind != list {
		return nil, fmt.Errorf("%s is a key there, and not a section", e.name())
	}
	var splices []splice
	for i, p := range e.places {
		if i >= len(wanted.items) {
			splices = append(splices, splice{span: d.lines(p.span)})
		} else if !d.holds(p, wanted.items[i]) {
			splices = append(splices, d.rewrite(e, p, wanted.items[i].text))
		}
	}
	if len(wanted.items) > len(e.places) {
		last := e.places[len(e.places)-1]
		more := member{e.key, Value{items: wanted.items[len(e.places):]}}
		splices = append(splices, insertion(d.nextLine(last.end), d.spellKey(e.parent, more)))
	}
	return splices, nil
}

func (d *linesDocument) rewrite(e *entry, p place, value string) splice {
	s := splice{span: p.valueSpan(), text: d.quotedLike(d.of(p.valueSpan()), value)}
	if p.valueStart == p.end {
		s.start = p.start + len(e.key)
		s.text = d.layoutOf(e.parent).separator + value
	}
	if d.withoutComment(" "+s.text) != " "+s.text {
		// A comment after such a value could not be told from it.
		s.end = d.lineEnd(p.end)
	}
	return s
}

func (d *linesDocument) layoutOf(t *table) layout {
	if own, ok := d.models[t]; ok {
		return own
	}
	switch {
	case t == d.top:
		return layout{separator: d.model.separator}
	case !d.isINI():
		return layout{"    ", " "}
	}
	return d.model
}

// spellKey writes a line for each item of a key.
func (d *linesDocument) spellKey(t *table, m member) string {
	l := d.layoutOf(t)
	var out strings.Builder
	for _, item := range m.value.items {
		out.WriteString(strings.TrimRight(l.indentation+m.key+l.separator+item.text, blanks) + "\n")
	}
	return out.String()
}

func (d *linesDocument) add(t *table, members []member) []splice {
	var keys strings.Builder
	var sections []string
	for _, m := range members {
		if m.value.kind != mapping {
			keys.WriteString(d.spellKey(t, m))
			continue
		}
		lines := []string{d.spellHeader(m.key) + "\n"}
		for _, inner := range m.value.members {
			lines = append(lines, d.spellKey(nil, inner))
		}
		sections = append(sections, strings.Join(lines, ""))
	}
	var splices []splice
	if keys.Len() > 0 {
		splices = append(splices, insertion(d.endOfKeys(t), keys.String()))
	}
	if sections != nil {
		splices = append(splices, d.paragraph(strings.Join(sections, "\n"), keys.Len() > 0 && d.source == ""))
	}
	return splices
}

// endOfKeys is where a new key of a table goes.
func (d *linesDocument) endOfKeys(t *table) int {
	if last, ok := d.last[t]; ok {
		return d.nextLine(last.end)
	}
	if d.firstHeader >= 0 {
		return d.aboveComments(d.firstHeader, d.comments)
	}
	return len(d.source)
}

func (d *linesDocument) remove(_ *table, entries []*entry) ([]splice, error) {
	return d.removeLines(entries), nil
}
