package settings

import (
	"fmt"
	"slices"
	"strings"
)

func (d *tomlDocument) replace(e *entry, wanted Value) ([]splice, error) {
	wanted = withDatesOf(e.whole(), wanted)
	isInline := !d.sections[e] && (e.table == nil || e.table.braces != nil)
	if isInline {
		p := e.places[0]
		return []splice{{span: p.valueSpan(), text: d.spellInPlaceOf(p, wanted)}}, nil
	}
	if e.table != nil || !isTableArray(wanted) {
		// It is taken out here, and the next pass adds it.
		return d.remove(e.parent, []*entry{e})
	}
	splices, err := d.remove(e.parent, []*entry{e})
	splices[0].text = spellTOMLSections(e.path(), wanted)
	return splices, err
}

// withDatesOf gives a wanted value in which a text that replaces a date or a time is one too, if it reads as one.
func withDatesOf(old, wanted Value) Value {
	if old.kind == word && wanted.kind == text && isTOMLDate(wanted.text) {
		return Value{kind: word, text: wanted.text}
	}
	wanted.items = slices.Clone(wanted.items)
	for i, item := range wanted.items {
		if len(old.items) > 0 {
			wanted.items[i] = withDatesOf(old.items[min(i, len(old.items)-1)], item)
		}
	}
	oldMembers := old.index()
	wanted.members = slices.Clone(wanted.members)
	for i, m := range wanted.members {
		wanted.members[i].value = withDatesOf(oldMembers[m.key], m.value)
	}
	return wanted
}

func isTOMLDate(text string) bool {
	looksLikeOne := strings.Trim(text, "0123456789-:.+TtZz ") == "" && text == strings.TrimSpace(text) && strings.IndexAny(text, "-:") > 0
	return looksLikeOne && decodesAsTOML([]byte("key = "+text))
}

// spellInPlaceOf writes a value in the manner of the one that it replaces.
func (d *tomlDocument) spellInPlaceOf(p place, wanted Value) string {
	old := d.of(p.valueSpan())
	fitsLiteral := wanted.kind == text && spellTOML(wanted) == `"`+wanted.text+`"` && !strings.Contains(wanted.text, "'")
	switch {
	case strings.HasPrefix(old, "'") && fitsLiteral:
		return "'" + wanted.text + "'"
	case !strings.HasPrefix(old, "[") || !strings.Contains(old, "\n") || len(wanted.items) == 0:
		return spellTOML(wanted)
	}
	itemIndentation := d.indentation(d.nextLine(p.valueStart))
	var out strings.Builder
	for _, item := range wanted.items {
		out.WriteString(itemIndentation + spellTOML(item) + ",\n")
	}
	return "[\n" + out.String() + d.indentation(p.start) + "]"
}

func (d *tomlDocument) add(t *table, members []member) []splice {
	home, hasHome := d.homes[t]
	if !hasHome && t != d.top {
		return []splice{d.paragraph(spellTOMLSections(t.path, Value{kind: mapping, members: members}), false)}
	}
	isDotted := hasHome && home.owner != t
	inBraces := hasHome && home.owner.braces != nil
	var keys, sections []string
	for _, m := range members {
		switch {
		case isDotted:
			keys = append(keys, spellTOMLEntry(append(slices.Clone(t.path[len(home.owner.path):]), m.key), m.value))
		case !inBraces && isTOMLSection(m.value):
			sections = append(sections, spellTOMLSections(append(slices.Clone(t.path), m.key), m.value))
		default:
			keys = append(keys, spellTOMLEntry([]string{m.key}, m.value))
		}
	}
	if inBraces {
		return d.addInBraces(home.owner, keys)
	}
	var splices []splice
	if keys != nil {
		splices = append(splices, d.addKeys(home, hasHome, keys))
	}
	if sections != nil {
		splices = append(splices, d.paragraph(strings.Join(sections, "\n"), keys != nil && d.source == ""))
	}
	return splices
}

// addKeys puts lines after a table's last key. The top level may have none, and then they go before the first section.
func (d *tomlDocument) addKeys(home tomlHome, hasHome bool, keys []string) splice {
	lines := strings.Join(keys, "\n") + "\n"
	if hasHome {
		indentation := d.indentation(home.last.start)
		return insertion(d.nextLine(home.last.end), indentation+indented(lines, indentation))
	}
	places := placesIn(d.top)
	if len(places) == 0 {
		return insertion(len(d.source), lines)
	}
	return insertion(d.aboveComments(d.lineStart(places[0].start), "#"), lines+"\n")
}

func (d *tomlDocument) remove(t *table, entries []*entry) ([]splice, error) {
	home, hasHome := d.homes[t]
	if hasHome && home.owner.braces != nil {
		return d.removeInBraces(home.owner, entries), nil
	}
	return d.removeLines(entries), nil
}

func isTableArray(v Value) bool {
	return len(v.items) > 0 && !slices.ContainsFunc(v.items, func(item Value) bool { return item.kind != mapping })
}

func isTOMLSection(v Value) bool { return v.kind == mapping || isTableArray(v) }

// spellTOMLSections writes a mapping, or a list of them, under headers.
func spellTOMLSections(path []string, v Value) string {
	if v.kind == mapping {
		return spellTOMLSection("["+spellTOMLKey(path)+"]\n", path, v, true)
	}
	sections := make([]string, len(v.items))
	for i, item := range v.items {
		sections[i] = spellTOMLSection("[["+spellTOMLKey(path)+"]]\n", path, item, false)
	}
	return strings.Join(sections, "\n")
}

// spellTOMLSection leaves out a header that mayBeImplied, if the sections below it do imply it.
func spellTOMLSection(header string, path []string, v Value, mayBeImplied bool) string {
	var keys strings.Builder
	var below []string
	for _, m := range v.members {
		if isTOMLSection(m.value) {
			below = append(below, spellTOMLSections(append(slices.Clone(path), m.key), m.value))
		} else {
			keys.WriteString(spellTOMLEntry([]string{m.key}, m.value) + "\n")
		}
	}
	if keys.Len() > 0 || below == nil || !mayBeImplied {
		below = slices.Insert(below, 0, header+keys.String())
	}
	return strings.Join(below, "\n")
}

func spellTOMLEntry(path []string, v Value) string { return spellTOMLKey(path) + " = " + spellTOML(v) }

func spellTOMLKey(path []string) string {
	parts := slices.Clone(path)
	for i, part := range parts {
		if part == "" || strings.Trim(part, wordCharacters+"-") != "" {
			parts[i] = spellTOML(textValue(part))
		}
	}
	return strings.Join(parts, ".")
}

// spellTOML writes a value on one line.
func spellTOML(v Value) string {
	var parts []string
	switch v.kind {
	case text:
		// The escapes of JSON are those of TOML, which also wants one for DEL.
		return strings.ReplaceAll(quoteJSON(v.text), "\x7f", `\u007f`)
	case list:
		for _, item := range v.items {
			parts = append(parts, spellTOML(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case mapping:
		for _, m := range v.members {
			parts = append(parts, spellTOMLEntry([]string{m.key}, m.value))
		}
		return fmt.Sprintf("{%s}", strings.Join(parts, ", "))
	}
	return v.text
}
