package settings

import (
	"slices"
	"strings"
)

// This file edits what JSON, YAML and TOML have in common: entries between braces, with commas between them.

// placesIn lists where the entries of a table are written, in order. Those of a dotted key lie in the tables below it.
func placesIn(t *table) []place {
	var all []place
	for _, e := range t.entries {
		all = append(all, e.allPlaces()...)
	}
	slices.SortFunc(all, func(a, b place) int { return a.start - b.start })
	return all
}

// allPlaces lists where an entry is written, and where what is below it is, if that is elsewhere.
func (e *entry) allPlaces() []place {
	if e.table == nil || e.table.braces != nil {
		return e.places
	}
	return slices.Concat(e.places, placesIn(e.table))
}

// commaAfter finds the comma that follows an entry.
func (s source) commaAfter(p place) (at int, found bool) {
	at = s.skipComments(p.end)
	return at, s.hasAt(at, ",")
}

// addInBraces puts entries, each already spelled, after those of a table, and lays them out as those are.
func (s source) addInBraces(t *table, entries []string) []splice {
	places := placesIn(t)
	if len(places) == 0 {
		return []splice{insertion(t.braces.start+1, strings.Join(entries, ", "))}
	}
	last := places[len(places)-1]
	comma, hasComma := s.commaAfter(last)
	end := last.end
	if hasComma {
		end = comma + 1
	}
	if !s.startsLine(last.start) {
		return []splice{insertion(last.end, ", "+strings.Join(entries, ", "))}
	}
	if s.restIsComment(end) {
		// The comment stays with its entry.
		end = s.lineEnd(end)
	}
	added := indented("\n"+strings.Join(entries, ",\n"), s.indentation(last.start))
	if hasComma {
		return []splice{insertion(end, added+",")}
	}
	return []splice{insertion(last.end, ","), insertion(end, added)}
}

// removeInBraces takes entries out of a table, each with its comma, and with its line if it has that to itself.
func (s source) removeInBraces(t *table, entries []*entry) []splice {
	gone := map[int]bool{}
	for _, e := range entries {
		for _, p := range e.allPlaces() {
			gone[p.start] = true
		}
	}
	var splices []splice
	var lastKept *place
	for _, p := range placesIn(t) {
		if !gone[p.start] {
			lastKept = &p
			continue
		}
		comma, hasComma := s.commaAfter(p)
		splices = append(splices, s.removeEntry(p, comma, hasComma)...)
		if !hasComma && lastKept != nil {
			// What was the last entry leaves none after the comma before it.
			before, _ := s.commaAfter(*lastKept)
			splices = append(splices, splice{span: span{before, before + 1}})
		}
	}
	return splices
}

func (s source) removeEntry(p place, comma int, hasComma bool) []splice {
	part := p.span
	var splices []splice
	if hasComma && s.skip(p.end, blanks) == comma {
		part.end = comma + 1
	} else if hasComma {
		splices = append(splices, splice{span: span{comma, comma + 1}})
	}
	isFirst := s.hasAt(s.skipBlanksBack(part.start)-1, "{")
	switch {
	case s.startsLine(part.start) && s.restIsComment(part.end):
		part = s.lines(part)
	case s.startsLine(part.start) || isFirst:
		part.end = s.skip(part.end, blanks)
	default:
		part.start = s.skipBlanksBack(part.start)
	}
	return append(splices, splice{span: part})
}
