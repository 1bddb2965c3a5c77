package schema

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// row is one documented field or output.
type row struct{ name, kind, text string }

// rows documents the fields of a shape, and those below them under dotted names.
func (s *Shape) rows(prefix string) []row {
	var rows []row
	for _, f := range s.Fields {
		kind := f.Types.String()
		if named := map[string]string{"path": "a path", "template": "a path", "source": "a path or a URL", "mode": "a mode", "duration": "a duration", "regex": "a pattern"}[f.Format]; named != "" {
			kind = named
		}
		if f.Enum != nil {
			options := make([]string, len(f.Enum))
			for i, option := range f.Enum {
				options[i] = "`" + strings.Trim(string(option), `"`) + "`"
			}
			kind = strings.Join(options, ", ")
		}
		if slices.Contains(s.Required, f.Name) {
			kind += "; required"
		}
		if f.Default != nil {
			kind += "; default `" + strings.Trim(string(f.Default), `"`) + "`"
		}
		rows = append(rows, row{prefix + f.Name, cmp.Or(kind, "anything"), f.Description})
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

func (s *Shape) outputRows() []row {
	var rows []row
	for _, name := range sortedKeys(s.Outputs) {
		rows = append(rows, row{name: name, text: s.Outputs[name]})
	}
	return rows
}

// Markdown documents a kind for the reference.
func (s *Shape) Markdown(title string) string {
	var out strings.Builder
	cell := strings.NewReplacer("|", `\|`, "\n", " ").Replace
	fmt.Fprintf(&out, "## %s\n\n%s\n\n| Field | Value | Meaning |\n|---|---|---|\n", title, s.Description)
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
	fmt.Fprintf(&out, "%s\n\n%s\nFields:\n", title, wrap(s.Description, "  "))
	for _, r := range s.rows("") {
		fmt.Fprintf(&out, "  %s (%s)\n%s", r.name, strings.ReplaceAll(r.kind, "`", ""), wrap(r.text, "      "))
	}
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
	out, line := "", indent
	for word := range strings.FieldsSeq(text) {
		if line != indent && len(line)+len(word) > width {
			out, line = out+strings.TrimRight(line, " ")+"\n", indent
		}
		line += word + " "
	}
	if line == indent {
		return out
	}
	return out + strings.TrimRight(line, " ") + "\n"
}
