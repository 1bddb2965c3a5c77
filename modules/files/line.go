package files

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
)

type lineSpec struct {
	editSpec
	Line     *string `json:"line,omitzero"`
	Match    string  `json:"match,omitempty"`
	Multiple string  `json:"multiple,omitempty"`
}

// wanted is the line, without the ending that a YAML block gives it.
func (s *lineSpec) wanted() string { return strings.TrimSuffix(*s.Line, "\n") }

func (s *lineSpec) isWanted(line string) bool { return s.Line != nil && line == s.wanted() }

func checkLine(it *item[lineSpec]) modules.Checked {
	spec := &it.Spec
	c := spec.checkEdit()
	hasLine := spec.Line != nil || it.Waits("line")
	switch {
	case !hasLine && !c.Absent:
		c.Refuse("path", `"line" is required`)
	case !hasLine && spec.Match == "" && !it.Waits("match"):
		c.Refuse("state", `"line" or "match" must say which line goes`)
	case spec.Line != nil && strings.ContainsAny(spec.wanted(), "\r\n\x00"):
		c.Refuse("line", "the line holds a line break or a NUL; for several lines use `block`")
	case c.Absent && spec.Multiple != "" && spec.Multiple != "all":
		c.Refuse("multiple", "removing the %s match would remove another on every run; use `all`", spec.Multiple)
	}
	return c
}

func planLine(ctx context.Context, d *fileplan.Draft, it *item[lineSpec]) error {
	spec := &it.Spec
	err := spec.planEdit(ctx, d, it.Resource, &it.Step, spec.edit)
	if err != nil && spec.Line != nil {
		d.Preview("line", spec.Path, spec.Access, spec.wanted()+"\n")
	}
	return err
}

func (s *lineSpec) edit(t *text) error {
	equal := t.find(s.isWanted)
	var chosen []int
	if s.Match != "" {
		chosen = t.find(regexp.MustCompile(s.Match).MatchString)
	}
	if len(chosen) > 1 && s.Multiple == "" {
		return modules.Fail("match", "%d lines of %s match, first lines %d and %d; narrow `match`, or set `multiple`",
			len(chosen), s.Path, chosen[0]+1, chosen[1]+1)
	}
	// The line itself counts as a match, or each run would take the next one.
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(chosen, equal))))
	switch {
	case s.State.Absent():
		for _, i := range all {
			t.lines[i] = ""
		}
		return nil
	case len(all) == 0:
		t.insert(&s.editSpec, []string{s.wanted()})
	case s.Multiple == "first":
		chosen = all[:1]
	case s.Multiple == "last":
		chosen = all[len(all)-1:]
	}
	for _, i := range chosen {
		t.replace(i, s.wanted())
	}
	return nil
}

func exportLines(ctx context.Context, d *fileplan.Draft, path string) ([]modules.Exported, error) {
	return exportEdits(ctx, d, path, func(t *text, base editSpec) (all []modules.Exported) {
		seen := map[string]bool{}
		for i := range t.lines {
			line := t.line(i)
			declarable := strings.TrimSpace(line) != "" && utf8.ValidString(line) && !strings.Contains(line, "\r")
			if declarable && !seen[line] {
				seen[line] = true
				all = append(all, exported(fmt.Sprintf("%s:%d", path, i+1), path, lineSpec{editSpec: base, Line: &line}))
			}
		}
		return all
	})
}
