package python

import (
	"math"
	"slices"
	"strings"
	"unicode/utf8"
)

// YAMLStyle is the options of yaml.dump.
type YAMLStyle struct {
	// Flow puts all collections on one line if it is true, and none if it is false. If it is nil, it is those that hold only scalars.
	Flow          *bool
	Indent, Width int
	SortKeys      bool
	// ExplicitStart and ExplicitEnd write --- and ... .
	ExplicitStart, ExplicitEnd bool
}

// ToYAML is yaml.dump. It writes no anchors.
func ToYAML(v any, style YAMLStyle) string {
	if style.Indent < 2 || style.Indent > 9 {
		style.Indent = 2
	}
	if style.Width >= 0 && style.Width <= 2*style.Indent {
		style.Width = 80
	}
	if style.Width < 0 {
		style.Width = math.MaxInt
	}
	w := &yamlWriter{YAMLStyle: style, afterSpace: true, inMargin: true}
	if style.ExplicitStart {
		w.mark("---")
	}
	w.node(v, place{indent: -1})
	w.newLine(0)
	if style.ExplicitEnd {
		w.mark("...")
		w.newLine(0)
	}
	return w.out.String()
}

type yamlWriter struct {
	YAMLStyle
	out    strings.Builder
	column int
	// afterSpace is set if the next word needs no space before it. inMargin is set while the line has only spaces and dashes.
	afterSpace, inMargin bool
}

// place is where a node is written.
type place struct {
	// indent is that of the collection that holds it, or -1 at the top.
	indent, depth int
	inFlow        bool
	// isKey is set for a key on the line of its value, and isEntry for a value in a mapping.
	isKey, isEntry bool
}

func (w *yamlWriter) write(text string) {
	w.out.WriteString(text)
	w.column += utf8.RuneCountInString(text)
	w.afterSpace = false
	w.inMargin = false
	CheckBytes(float64(w.out.Len()))
}

// mark writes a text with a space before it, if it needs one.
func (w *yamlWriter) mark(text string) {
	if !w.afterSpace {
		w.write(" ")
	}
	w.write(text)
}

// marginMark writes the dash of an item, or its like. What follows may start on the same line.
func (w *yamlWriter) marginMark(text string) {
	wasInMargin := w.inMargin
	w.mark(text)
	w.inMargin = wasInMargin
}

func (w *yamlWriter) lineBreak() {
	w.out.WriteByte('\n')
	w.column = 0
	w.afterSpace = true
	w.inMargin = true
}

// newLine goes to a column of a line that has nothing on it yet but a margin.
func (w *yamlWriter) newLine(indent int) {
	isPast := w.column > indent || (w.column == indent && !w.afterSpace)
	if !w.inMargin || isPast {
		w.lineBreak()
	}
	w.write(strings.Repeat(" ", indent-w.column))
	w.afterSpace = true
	w.inMargin = true
}

// deeper is the indent of what is one level further in, where the top level has one too.
func (w *yamlWriter) deeper(at place) int { return max(at.indent, 0) + w.Indent }

func (w *yamlWriter) node(v any, at place) {
	checkDepth(at.depth)
	if IsHashable(v) {
		w.scalar(v, at)
		return
	}
	m, isMapping := v.(Mapping)
	items := Iterate(v)
	contents := items
	if isMapping {
		items = w.keysOf(m)
		contents = Values(m).Items
	}
	isLeaf := !slices.ContainsFunc(contents, func(item any) bool { return !IsHashable(item) })
	wantsFlow := (w.Flow == nil && isLeaf) || (w.Flow != nil && *w.Flow)
	if at.inFlow || wantsFlow || len(items) == 0 {
		w.flow(items, m, at)
	} else {
		w.block(items, m, at)
	}
}

// keysOf leaves keys that cannot be ordered as they are.
func (w *yamlWriter) keysOf(m Mapping) []any {
	keys := m.Keys()
	if w.SortKeys {
		_ = Try(func() { keys = Sorted(keys) })
	}
	return keys
}

// flow writes items in brackets, or the keys of a mapping with their values in braces.
func (w *yamlWriter) flow(items []any, m Mapping, at place) {
	brackets := "[]"
	if m != nil {
		brackets = "{}"
	}
	inner := place{indent: w.deeper(at), depth: at.depth + 1, inFlow: true}
	w.mark(brackets[:1])
	w.afterSpace = true
	for i, item := range items {
		if i > 0 {
			w.write(",")
		}
		if w.column > w.Width {
			w.newLine(inner.indent)
		}
		w.member(item, m, inner)
	}
	w.write(brackets[1:])
}

func (w *yamlWriter) block(items []any, m Mapping, at place) {
	inner := place{indent: at.indent + w.Indent, depth: at.depth + 1}
	// The dashes of a list that is the value of a key stand below that key.
	standsBelowKey := m == nil && at.isEntry && !w.inMargin
	if at.indent < 0 || standsBelowKey {
		inner.indent = max(at.indent, 0)
	}
	for _, item := range items {
		w.newLine(inner.indent)
		if m == nil {
			w.marginMark("-")
		}
		w.member(item, m, inner)
	}
}

// member writes an item, or a key of a mapping with its value.
func (w *yamlWriter) member(item any, m Mapping, at place) {
	if m == nil {
		w.node(item, at)
		return
	}
	const longestKey = 128
	key, isText := item.(string)
	isLong := len(key) > longestKey || strings.ContainsAny(key, lineBreaks)
	if isLong || (!isText && !IsHashable(item)) {
		Raise("a key that is a list, has several lines or is very long cannot be written as YAML")
	}
	keyAt := at
	keyAt.isKey = true
	w.node(item, keyAt)
	w.write(":")
	at.isEntry = true
	v, _ := m.Get(item)
	w.node(v, at)
}
