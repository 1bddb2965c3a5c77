package files

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// text is a file as lines, each with its own ending.
type text struct {
	// mark is the byte order mark, if the file starts with one.
	mark  string
	lines []string
}

func readText(ctx context.Context, d *fileplan.Draft, place *hostfs.Place) (*text, error) {
	whole, err := d.Text(ctx, place)
	if err != nil {
		return nil, err
	}
	body, marked := strings.CutPrefix(whole, "\uFEFF")
	t := &text{}
	t.setBody(body)
	if marked {
		t.mark = "\uFEFF"
	}
	return t, nil
}

func (t *text) bytes() []byte { return []byte(t.mark + t.body()) }

// body is the text without its mark.
func (t *text) body() string { return strings.Join(t.lines, "") }

func (t *text) setBody(body string) { t.lines = slices.Collect(strings.Lines(body)) }

// line is a line without its ending.
func (t *text) line(i int) string {
	return strings.TrimSuffix(strings.TrimSuffix(t.lines[i], "\n"), "\r")
}

// find lists the lines that satisfy a test.
func (t *text) find(test func(line string) bool) []int {
	var found []int
	for i := range t.lines {
		if test(t.line(i)) {
			found = append(found, i)
		}
	}
	return found
}

// ending is that of a new line: the one that the file's first line has.
func (t *text) ending() string {
	if len(t.lines) > 0 && strings.HasSuffix(t.lines[0], "\r\n") {
		return "\r\n"
	}
	return "\n"
}

// replace changes the text of a line. Its ending stays, but an empty line needs one to be a line at all.
func (t *text) replace(i int, line string) {
	t.lines[i] = line + t.lines[i][len(t.line(i)):]
	if t.lines[i] == "" {
		t.lines[i] = t.ending()
	}
}

// splice replaces the lines from start up to end.
func (t *text) splice(start, end int, lines []string) {
	ending := t.ending()
	if start > 0 && len(lines) > 0 && !strings.HasSuffix(t.lines[start-1], "\n") {
		t.lines[start-1] += ending
	}
	ended := make([]string, len(lines))
	for i, line := range lines {
		ended[i] = line + ending
	}
	t.lines = slices.Replace(t.lines, start, end, ended...)
}

// insertionPoint is where the spec says that missing lines go. If its anchor matches no line, that is the end.
func (t *text) insertionPoint(s *editSpec) int {
	anchor := s.After + s.Before
	if anchor == "" {
		return len(t.lines)
	}
	found := t.find(regexp.MustCompile(anchor).MatchString)
	switch {
	case found == nil:
		return len(t.lines)
	case s.After != "":
		return found[len(found)-1] + 1
	}
	return found[0]
}

// insert adds lines that are missing.
func (t *text) insert(s *editSpec, lines []string) {
	at := t.insertionPoint(s)
	t.splice(at, at, lines)
}

// between gives the lines that lie between two others, without their endings.
func (t *text) between(begin, end int) []string {
	var lines []string
	for i := begin + 1; i < end; i++ {
		lines = append(lines, t.line(i))
	}
	return lines
}
