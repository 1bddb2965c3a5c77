package shape

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// row is one documented field or output.
type row struct{ name, kind, text string }

// rows documents the fields of a shape, and those below them under dotted names.
func (s *Shape) rows(prefix string) []row {
	var rows []row
	for _, f := range s.Fields {
		rows = append(rows, row{name: prefix + f.Name, kind: s.describeField(f), text: f.Description})
		rows = append(rows, f.rows(prefix+f.Name+".")...)
		if f.Items != nil {
			rows = append(rows, f.Items.rows(prefix+f.Name+"[].")...)
		}
		if f.Others != nil {
			rows = append(rows, f.Others.rows(prefix+f.Name+".NAME.")...)
		}
	}
	return rows
}

var formatWords = map[Format]string{
	Path:     "a path",
	Template: "a path",
	Source:   "a path or a URL",
	Mode:     "a mode",
	Chmod:    "a mode",
	Duration: "a duration",
	Regex:    "a pattern",
}

// describeField words what one of a shape's fields takes.
func (s *Shape) describeField(f Field) string {
	words := cmp.Or(formatWords[f.Format], f.Types.String(), "anything")
	if f.Enum != nil {
		words = "`" + strings.Join(f.Options(), "`, `") + "`"
	}
	if slices.Contains(s.Required, f.Name) {
		words += "; required"
	}
	if f.Default != nil {
		words += "; default `" + strings.Trim(string(f.Default), `"`) + "`"
	}
	return words
}

func (s *Shape) outputRows() []row {
	var rows []row
	for _, name := range slices.Sorted(maps.Keys(s.Outputs)) {
		rows = append(rows, row{name: name, text: s.Outputs[name]})
	}
	return rows
}

// Markdown documents a kind for the reference.
func (s *Shape) Markdown(title string) string {
	var out strings.Builder
	cell := strings.NewReplacer("|", `\|`, "\n", " ").Replace
	fmt.Fprintf(&out, "# %s\n\n%s\n\n| Field | Value | Meaning |\n|---|---|---|\n", title, s.Description)
	for _, r := range s.rows("") {
		fmt.Fprintf(&out, "| `%s` | %s | %s |\n", r.name, cell(r.kind), cell(r.text))
	}
	if len(s.Outputs) > 0 {
		out.WriteString("\n| Output | Meaning |\n|---|---|\n")
	}
	for _, r := range s.outputRows() {
		fmt.Fprintf(&out, "| `%s` | %s |\n", r.name, cell(r.text))
	}
	if s.Example != "" {
		fmt.Fprintf(&out, "\n```yaml\n%s```\n", s.ExampleFile())
	}
	return out.String()
}

// Manual documents a kind for a terminal.
func (s *Shape) Manual(title string) string {
	var out strings.Builder
	fmt.Fprintf(&out, "%s\n\n%s\nFields:\n%s", title, wrap(s.Description, "  "), s.FieldList())
	if len(s.Outputs) > 0 {
		out.WriteString("\nOutputs:\n")
	}
	for _, r := range s.outputRows() {
		fmt.Fprintf(&out, "  %s\n%s", r.name, wrap(r.text, "      "))
	}
	if s.Example != "" {
		out.WriteString("\nExample:\n" + indented(s.ExampleFile()))
	}
	return out.String()
}

// FieldList is the part of the Manual that tells of the fields.
func (s *Shape) FieldList() string {
	var out strings.Builder
	for _, r := range s.rows("") {
		fmt.Fprintf(&out, "  %s (%s)\n%s", r.name, strings.ReplaceAll(r.kind, "`", ""), wrap(r.text, "      "))
	}
	return out.String()
}

// ExampleFile is the example as a whole state file.
func (s *Shape) ExampleFile() string {
	if strings.Contains("\n"+s.Example, "\nresources:") || strings.HasPrefix(s.Example, "connections:") {
		return s.Example
	}
	return "resources:\n" + indented(s.Example)
}

func indented(text string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		out.WriteString("  " + line)
	}
	return out.String()
}

func wrap(text, indent string) string {
	const width = 80
	out := ""
	line := indent
	for word := range strings.FieldsSeq(text) {
		if line != indent && len(line)+len(word) > width {
			out += strings.TrimRight(line, " ") + "\n"
			line = indent
		}
		line += word + " "
	}
	if line == indent {
		return out
	}
	return out + strings.TrimRight(line, " ") + "\n"
}
