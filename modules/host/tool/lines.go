package tool

import (
	"slices"
	"strings"
)

// Lines is the text of a settings file, for edits that keep all other bytes.
type Lines struct {
	// mark is the byte order mark, if there is one.
	mark string
	// lines have their endings.
	lines []string
}

// SplitLines reads a text.
func SplitLines(text string) *Lines {
	body := strings.TrimPrefix(text, "\uFEFF")
	return &Lines{mark: text[:len(text)-len(body)], lines: slices.Collect(strings.Lines(body))}
}

// String is the whole text.
func (l *Lines) String() string { return l.mark + strings.Join(l.lines, "") }

// Len counts the lines.
func (l *Lines) Len() int { return len(l.lines) }

// At gives a line without its ending.
func (l *Lines) At(i int) string { return strings.TrimRight(l.lines[i], "\r\n") }

// Set changes a line, and keeps its ending.
func (l *Lines) Set(i int, line string) { l.lines[i] = line + l.lines[i][len(l.At(i)):] }

// Insert adds a line before another, or at Len. It ends in a bare newline, since few of the system's programs take CRLF.
func (l *Lines) Insert(i int, line string) {
	if i > 0 && !strings.HasSuffix(l.lines[i-1], "\n") {
		l.lines[i-1] += "\n"
	}
	l.lines = slices.Insert(l.lines, i, line+"\n")
}

// Delete takes a line out.
func (l *Lines) Delete(i int) { l.lines = slices.Delete(l.lines, i, i+1) }
