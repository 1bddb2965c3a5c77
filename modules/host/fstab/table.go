// Package fstab reads and edits /etc/fstab, for the mount and swap kinds.
package fstab

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/modules/host/tool"
)

// Entry is a line of the table, without its escapes.
type Entry struct {
	Source  string `json:"source"`
	Path    string `json:"path"`
	Type    string `json:"type"`
	Options string `json:"options"`
	Dump    int    `json:"dump,omitzero"`
	Pass    int    `json:"pass,omitzero"`
	// Line counts from 1. It is 0 for an entry that is not in the table.
	Line int `json:"-"`
}

func (e Entry) fields() []string {
	return []string{Escape(e.Source), Escape(e.Path), Escape(e.Type), Escape(e.Options), strconv.Itoa(e.Dump), strconv.Itoa(e.Pass)}
}

// String is the entry as a line. It is empty for the zero Entry.
func (e Entry) String() string {
	if e == (Entry{}) {
		return ""
	}
	return strings.Join(e.fields(), " ")
}

// IsSwap reports whether the entry is for swap, and so has no mount point.
func (e Entry) IsSwap() bool { return e.Type == "swap" }

// Table is the text of an fstab. Its edits give a new text, in which all other bytes are as they were.
type Table struct {
	Entries []Entry
	text    string
	byPath  map[string][]Entry
}

var field = tool.Pattern(`[^ \t]+`)

// Parse reads a table. Like mount, it passes over lines that are no entries.
func Parse(text string) *Table {
	t := &Table{text: text, byPath: map[string][]Entry{}}
	lines := tool.SplitLines(text)
	for i := range lines.Len() {
		fields := fieldsOf(lines.At(i))
		if len(fields) < 3 {
			continue
		}
		fields = append(fields, []string{"defaults", "0", "0"}[min(len(fields), 6)-3:]...)
		e := Entry{Source: Unescape(fields[0]), Path: Unescape(fields[1]), Type: Unescape(fields[2]), Options: Unescape(fields[3]), Line: i + 1}
		e.Dump, _ = strconv.Atoi(fields[4]) // What is no number counts as 0.
		e.Pass, _ = strconv.Atoi(fields[5])
		t.Entries = append(t.Entries, e)
		if !e.IsSwap() {
			t.byPath[path.Clean(e.Path)] = append(t.byPath[path.Clean(e.Path)], e)
		}
	}
	return t
}

// fieldsOf splits a line, up to any comment.
func fieldsOf(line string) []string {
	fields := strings.FieldsFunc(line, func(r rune) bool { return r == ' ' || r == '\t' })
	comment := slices.IndexFunc(fields, func(field string) bool { return field[0] == '#' })
	if comment >= 0 {
		return fields[:comment]
	}
	return fields
}

// At lists the entries for a clean mount point.
func (t *Table) At(point string) []Entry { return t.byPath[point] }

// With puts an entry on its Line, where only the fields that differ are rewritten.
// A new one goes at the end, or above the first that is mounted below it.
func (t *Table) With(e Entry) string {
	lines := tool.SplitLines(t.text)
	if e.Line > 0 {
		i := slices.IndexFunc(t.Entries, func(old Entry) bool { return old.Line == e.Line })
		lines.Set(e.Line-1, rewrite(lines.At(e.Line-1), t.Entries[i].fields(), e.fields()))
		return lines.String()
	}
	at := lines.Len()
	below := slices.IndexFunc(t.Entries, func(other Entry) bool {
		return strings.HasPrefix(other.Path, strings.TrimSuffix(e.Path, "/")+"/")
	})
	if below >= 0 {
		at = t.Entries[below].Line - 1
	}
	lines.Insert(at, e.String())
	return lines.String()
}

// rewrite changes a line from one list of fields to another. Fields that it leaves out are added only if they must be.
func rewrite(line string, from, to []string) string {
	spans := field().FindAllStringIndex(line, min(len(fieldsOf(line)), len(to)))
	count := len(spans)
	if !slices.Equal(from[count:], to[count:]) {
		end := spans[count-1][1]
		line = line[:end] + " " + strings.Join(to[count:], " ") + line[end:]
	}
	for i, span := range slices.Backward(spans) {
		if from[i] != to[i] {
			line = line[:span[0]] + to[i] + line[span[1]:]
		}
	}
	return line
}

// Without takes out some of the entries, which are in order.
func (t *Table) Without(entries []Entry) string {
	lines := tool.SplitLines(t.text)
	for _, e := range slices.Backward(entries) {
		lines.Delete(e.Line - 1)
	}
	return lines.String()
}

// CommentingOut turns some of the entries into comments.
func (t *Table) CommentingOut(entries []Entry) string {
	lines := tool.SplitLines(t.text)
	for _, e := range entries {
		lines.Set(e.Line-1, "#"+lines.At(e.Line-1))
	}
	return lines.String()
}

// Escape spells a text as one field.
func Escape(text string) string {
	var out strings.Builder
	for i := range len(text) {
		startsComment := i == 0 && text[i] == '#'
		if text[i] <= ' ' || text[i] == '\\' || startsComment {
			fmt.Fprintf(&out, `\%03o`, text[i])
		} else {
			out.WriteByte(text[i])
		}
	}
	return out.String()
}

var octalEscape = tool.Pattern(`\\[0-3][0-7]{2}`)

// Unescape reads a field of the table, or of the kernel's lists of mounts and swap areas.
func Unescape(field string) string {
	if !strings.Contains(field, `\`) {
		return field
	}
	return octalEscape().ReplaceAllStringFunc(field, func(escape string) string {
		code, _ := strconv.ParseUint(escape[1:], 8, 8) // The pattern admits only what fits.
		return string([]byte{byte(code)})
	})
}

var option = tool.Pattern(`(?:[^,"]|"[^"]*"?)+`)

// SplitOptions splits lists of options at the commas that are not in quotes, and drops the spaces around each.
func SplitOptions(lists ...string) []string {
	var options []string
	for _, list := range lists {
		for _, found := range option().FindAllString(list, -1) {
			options = append(options, strings.TrimSpace(found))
		}
	}
	return slices.DeleteFunc(options, func(option string) bool { return option == "" })
}
