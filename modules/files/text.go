package files

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/settings"
)

// text is a file as lines, each with its own ending.
type text struct {
	// mark is the byte order mark, if the file starts with one.
	mark  string
	lines []string
	// counts tells how often each line is there. It is made when has is called for the second time.
	counts map[string]int
	asked  bool
	// unchanged counts the lines at the start that have not been touched since it was last set.
	unchanged int
	// parsed is for the edits of settings.
	parsed settings.Parsed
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

func (t *text) setBody(body string) { t.set(0, len(t.lines), slices.Collect(strings.Lines(body))...) }

// set replaces the lines from start up to end with some that have their endings. Every change goes through it.
func (t *text) set(start, end int, lines ...string) {
	if t.counts != nil {
		t.count(t.lines[start:end], -1)
		t.count(lines, 1)
	}
	t.lines = slices.Replace(t.lines, start, end, lines...)
	t.unchanged = min(t.unchanged, start)
}

func (t *text) count(lines []string, by int) {
	for _, line := range lines {
		t.counts[withoutEnding(line)] += by
	}
}

// has reports whether a line is there.
func (t *text) has(line string) bool {
	if !t.asked {
		t.asked = true
		return slices.ContainsFunc(t.lines, func(other string) bool { return withoutEnding(other) == line })
	}
	if t.counts == nil {
		t.counts = make(map[string]int, len(t.lines))
		t.count(t.lines, 1)
	}
	return t.counts[line] > 0
}

// line is a line without its ending.
func (t *text) line(i int) string { return withoutEnding(t.lines[i]) }

func withoutEnding(line string) string {
	return strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
}

// remove takes out some lines, which are given in order.
func (t *text) remove(sorted []int) {
	if len(sorted) == 0 {
		return
	}
	var between []string
	for i := range len(sorted) - 1 {
		between = append(between, t.lines[sorted[i]+1:sorted[i+1]]...)
	}
	t.set(sorted[0], sorted[len(sorted)-1]+1, between...)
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
	ownEnding := t.lines[i][len(t.line(i)):]
	t.set(i, i+1, cmp.Or(line+ownEnding, t.ending()))
}

// splice replaces the lines from start up to end.
func (t *text) splice(start, end int, lines []string) {
	ending := t.ending()
	if start > 0 && len(lines) > 0 && !strings.HasSuffix(t.lines[start-1], "\n") {
		t.set(start-1, start, t.lines[start-1]+ending)
	}
	ended := make([]string, len(lines))
	for i, line := range lines {
		ended[i] = line + ending
	}
	t.set(start, end, ended...)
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
