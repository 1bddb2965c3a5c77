package settings

import (
	"encoding/json/jsontext"
	"errors"
	"regexp"
	"strings"

	"github.com/tailscale/hujson"
)

// jsonSyntax is JSON, with or without comments and trailing commas.
type jsonSyntax struct{}

type jsonDocument struct {
	source
	top *table
}

func (jsonSyntax) normalise(wanted Value) (Value, error) { return wanted.withoutWords(), nil }

func (jsonSyntax) parse(text string) (document, error) {
	d := &jsonDocument{source: source(text), top: &table{}}
	if d.skipComments(0) == len(text) && !strings.Contains(text, "#") {
		return d, nil
	}
	// A comment on the last line needs its ending.
	parsed, err := hujson.Parse([]byte(text + "\n"))
	if err != nil {
		return nil, errors.New("there is a fault at " + regexp.MustCompile(`line \d+, column \d+`).FindString(err.Error()))
	}
	if parsed.Value.Kind() != '{' {
		return nil, errors.New("its top level is not an object")
	}
	readJSONObject(parsed, d.top)
	return d, nil
}

func readJSONObject(object hujson.Value, t *table) {
	t.braces = &span{object.StartOffset, object.EndOffset}
	for _, m := range object.Value.(*hujson.Object).Members {
		e, isNew := t.entry(m.Name.Value.(hujson.Literal).String())
		e.ambiguous = !isNew
		e.places = append(e.places, place{span{m.Name.StartOffset, m.Value.EndOffset}, m.Value.StartOffset})
		if m.Value.Value.Kind() == '{' {
			readJSONObject(m.Value, e.open())
		} else {
			e.value = readJSON(m.Value)
		}
	}
}

func readJSON(parsed hujson.Value) Value {
	switch part := parsed.Value.(type) {
	case hujson.Literal:
		return jsonScalar(jsontext.Kind(part.Kind()), part.String())
	case *hujson.Array:
		v := Value{kind: list}
		for _, element := range part.Elements {
			v.items = append(v.items, readJSON(element))
		}
		return v
	}
	t := &table{}
	readJSONObject(parsed, t)
	return t.value()
}

func (d *jsonDocument) root() *table { return d.top }

// unit is the indentation of one level. It is empty in a file that is written on one line.
func (d *jsonDocument) unit() string {
	if len(d.top.entries) == 0 {
		return "  "
	}
	first := d.top.entries[0].places[0].start
	if !d.startsLine(first) {
		return ""
	}
	return d.indentation(first)
}

// spell writes a value, over several lines if the entries around it have a line each.
func (d *jsonDocument) spell(v Value, onLines bool) string {
	spelled := v.JSON()
	if onLines && d.unit() != "" {
		_ = spelled.Indent(jsontext.WithIndent(d.unit())) // It is valid.
	}
	return string(spelled)
}

func (d *jsonDocument) replace(e *entry, wanted Value) ([]splice, error) {
	p := e.places[0]
	wasOnOneLine := e.value.kind == list && len(e.value.items) > 0 && !strings.Contains(d.of(p.span), "\n")
	if wasOnOneLine || !d.startsLine(p.start) {
		return []splice{{span: p.valueSpan(), text: d.spell(wanted, false)}}, nil
	}
	return []splice{{span: p.valueSpan(), text: indented(d.spell(wanted, true), d.indentation(p.start))}}, nil
}

func (d *jsonDocument) add(t *table, members []member) []splice {
	if t.braces == nil {
		return []splice{insertion(len(d.source), d.spell(Value{kind: mapping, members: members}, true)+"\n")}
	}
	inside := span{t.braces.start + 1, t.braces.end - 1}
	if strings.TrimSpace(d.of(inside)) == "" && d.unit() != "" {
		whole := d.spell(Value{kind: mapping, members: members}, true)
		return []splice{{span: *t.braces, text: indented(whole, d.indentation(t.braces.start))}}
	}
	places := placesIn(t)
	onLines := len(places) > 0 && d.startsLine(places[len(places)-1].start)
	entries := make([]string, len(members))
	for i, m := range members {
		entries[i] = quoteJSON(m.key) + ": " + d.spell(m.value, onLines)
	}
	return d.addInBraces(t, entries)
}

func (d *jsonDocument) remove(t *table, entries []*entry) ([]splice, error) {
	return d.removeInBraces(t, entries), nil
}
