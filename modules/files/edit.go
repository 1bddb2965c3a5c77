package files

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// editSpec is the fields that line and block share.
type editSpec struct {
	location
	fileplan.Access
	After    string   `json:"after,omitempty"`
	Before   string   `json:"before,omitempty"`
	Create   bool     `json:"create,omitzero"`
	Validate []string `json:"validate,omitempty"`
}

func (s *editSpec) checkEdit() modules.Checked {
	c := s.check(s.Access)
	c.Shared = true
	c.Needs = s.Needs()
	fileplan.CheckValidate(s.Validate, &c)
	return c
}

// planEdit plans the file that edit makes of the one that is there, or is pending.
func (s *editSpec) planEdit(ctx context.Context, d *fileplan.Draft, r *modules.Resource, step *fileplan.Step, edit func(*text) error) error {
	absent := s.State.Absent()
	place, err := d.Target(s.Path, true, absent)
	switch {
	case err != nil:
		return err
	case place.Node == nil && absent:
		return nil
	case place.Node == nil && !s.Create:
		missing := modules.Lacks("path", fileplan.Key(s.Path), "the file "+s.Path)
		missing.Message += "; `create: true` makes it"
		return missing
	}
	t, err := readText(ctx, d, place)
	if err != nil {
		return err
	}
	if err := d.Parents(place, false); err != nil {
		return err
	}
	want := fileplan.File{Access: s.Access, Secret: r.Secret && !absent, Content: &content.Content{Unknown: true}}
	if len(r.Unknown) == 0 {
		if err := edit(t); err != nil {
			return err
		}
		want.Content = content.Of(t.bytes())
	}
	step.Validate = s.Validate
	return d.File(ctx, place, want)
}

// text is a file as lines, each with its own ending.
type text struct {
	mark  string // a byte order mark, if the file starts with one
	lines []string
}

func readText(ctx context.Context, d *fileplan.Draft, place *hostfs.Place) (*text, error) {
	whole, err := d.Text(ctx, place)
	if err != nil {
		return nil, err
	}
	body, marked := strings.CutPrefix(whole, "\uFEFF")
	t := &text{lines: slices.Collect(strings.Lines(body))}
	if marked {
		t.mark = "\uFEFF"
	}
	return t, nil
}

func (t *text) bytes() []byte { return []byte(t.mark + strings.Join(t.lines, "")) }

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

// exportEdits describes parts of a file. Those of a file that others cannot read are private as a whole.
func exportEdits(ctx context.Context, d *fileplan.Draft, path string, parts func(*text, editSpec) []modules.Exported) ([]modules.Exported, error) {
	place, err := d.Existing("path", path, hostfs.File)
	if err != nil {
		return nil, err
	}
	t, err := readText(ctx, d, place)
	if err != nil {
		return nil, err
	}
	all := parts(t, editSpec{location: location{Path: path}})
	for i := range all {
		all[i].Object = fileplan.Key(place.Path)
		all[i].Whole = true
		if d.IsPrivate(place.Path, place.Node) {
			all[i].Private = []string{"line", "content"}
		}
	}
	return all, nil
}
