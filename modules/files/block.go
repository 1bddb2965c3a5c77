package files

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
)

type blockSpec struct {
	editSpec
	Content *string `json:"content,omitzero"`
	Marker  string  `json:"marker,omitempty"`
}

const defaultMarker = "# {mark} trueup "

// markers gives the two lines around the region.
func (s *blockSpec) markers(id string) (begin, end string) {
	marker := s.Marker
	if !strings.Contains(marker, "{mark}") {
		marker = defaultMarker + cmp.Or(marker, id)
	}
	marker = strings.TrimSpace(marker)
	return strings.Replace(marker, "{mark}", "BEGIN", 1), strings.Replace(marker, "{mark}", "END", 1)
}

func (s *blockSpec) lines() []string {
	var lines []string
	if s.Content != nil {
		for line := range strings.Lines(*s.Content) {
			lines = append(lines, strings.TrimRight(line, "\r\n"))
		}
	}
	return lines
}

// isMarker matches a marker that an editor has indented or padded.
func isMarker(marker string) func(string) bool {
	return func(line string) bool { return strings.TrimSpace(line) == marker }
}

func checkBlock(it *item[blockSpec]) modules.Checked {
	spec := &it.Spec
	c := spec.checkEdit(it.Resource)
	begin, end := spec.markers(it.ID)
	c.Claims = []string{"block:" + begin + " in " + strings.TrimPrefix(spec.Path, "/")}
	lines := spec.lines()
	switch {
	case strings.ContainsAny(spec.Marker, "\r\n\x00"):
		c.Refuse("marker", "the marker must be one line")
	case c.Absent:
		// A removal needs no content.
	case spec.Content == nil && !it.Waits("content"):
		c.Refuse("path", `"content" is required`)
	case slices.ContainsFunc(lines, isMarker(begin)) || slices.ContainsFunc(lines, isMarker(end)):
		c.Refuse("content", "the content holds the block's own marker")
	case spec.Content != nil && strings.ContainsRune(*spec.Content, 0):
		c.Refuse("content", "the content holds a NUL character")
	}
	return c
}

func (s *blockSpec) preview() (string, *string) { return "content", s.Content }

func (s *blockSpec) edit(id string, t *text) error {
	begin, end := s.markers(id)
	begins := t.find(isMarker(begin))
	ends := t.find(isMarker(end))
	switch {
	case begins == nil && ends == nil:
		if !s.State.Absent() {
			t.insert(&s.editSpec, slices.Concat([]string{begin}, s.lines(), []string{end}))
		}
	case len(begins) != 1 || len(ends) != 1 || ends[0] < begins[0]:
		return modules.Fail("path", "%s must have %q once and then %q once, or neither; mend the markers, from line %d",
			s.Path, begin, end, slices.Min(slices.Concat(begins, ends))+1)
	case s.State.Absent():
		t.splice(begins[0], ends[0]+1, nil)
	case !slices.Equal(t.between(begins[0], ends[0]), s.lines()):
		t.splice(begins[0]+1, ends[0], s.lines())
	}
	return nil
}

func exportBlocks(ctx context.Context, d *fileplan.Draft, path string) ([]modules.Exported, error) {
	return exportEdits(ctx, d, path, func(t *text, base editSpec) (all []modules.Exported) {
		opening := strings.Replace(defaultMarker, "{mark}", "BEGIN", 1)
		for i := range t.lines {
			name, found := strings.CutPrefix(strings.TrimSpace(t.line(i)), opening)
			if !found {
				continue
			}
			spec := blockSpec{editSpec: base, Marker: name, Content: new("")}
			_, end := spec.markers(name)
			ends := t.find(isMarker(end))
			if len(ends) == 1 && ends[0] > i {
				for _, line := range t.between(i, ends[0]) {
					*spec.Content += line + "\n"
				}
				all = append(all, exported(path+":"+name, path, spec))
			}
		}
		return all
	})
}
