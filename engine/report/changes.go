package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

func (p printer) changes(changes []Change) {
	width := 0
	for _, c := range changes {
		n := utf8.RuneCountInString(c.Path)
		if c.Diff == "" && n <= 40 {
			width = max(width, n)
		}
	}
	for _, c := range changes {
		sign, style, text := c.look()
		if c.Diff == "" && !strings.Contains(text, "\n") {
			p.line(p.margin, p.paint(style, sign), " ", Printable(fmt.Sprintf("%-*s %s", width+1, c.Path+":", text)))
			continue
		}
		p.line(p.margin, p.paint(style, sign), " ", Printable(c.Path), ":")
		if c.Diff == "" {
			for line := range strings.Lines(text) {
				p.line(p.inner(), Printable(strings.TrimSuffix(line, "\n")))
			}
		}
		p.diff(c)
	}
}

// look gives the sign and the style of a change, and its values in words.
func (c Change) look() (sign, style, text string) {
	switch {
	case c.From == nil && c.To == nil:
		return "~", yellow, ""
	case c.From == nil:
		return "+", green, visible(*c.To)
	case c.To == nil:
		return "-", red, visible(*c.From)
	case *c.From == Hidden && *c.To == Hidden:
		return "~", yellow, Hidden
	}
	return "~", yellow, visible(*c.From) + " -> " + visible(*c.To)
}

// visible quotes a value that is empty, or starts or ends in white space.
func visible(value string) string {
	if value == "" || strings.TrimSpace(value) != value {
		return strconv.Quote(value)
	}
	return value
}

// diffStyle gives the style of a line of a unified diff.
func diffStyle(line string) string {
	switch line[0] {
	case '+':
		return green
	case '-':
		return red
	case '@':
		return cyan
	case '\\':
		return dim
	}
	return plain
}

func (p printer) diff(c Change) {
	// A whole file that comes or goes is cut short; a change to one never is.
	const wholeFileLines = 40
	lines := slices.Collect(strings.Lines(c.Diff))
	whole := c.From == nil || c.To == nil
	left := 0
	if whole && len(lines) > 0 {
		// The header of its one hunk says nothing.
		lines = lines[1:]
		if !p.Verbose && !p.flat && len(lines) > wholeFileLines+5 {
			left = len(lines) - wholeFileLines
			lines = lines[:wholeFileLines]
		}
	}
	for _, line := range lines {
		p.line(p.inner(), p.paint(diffStyle(line), strings.TrimSuffix(line, "\n")))
	}
	if left > 0 {
		p.line(p.inner(), p.paint(dim, fmt.Sprintf("… and %d more lines (--verbose shows them)", left)))
	}
}
