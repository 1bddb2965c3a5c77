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
	Except   string  `json:"except,omitempty"`
	Multiple string  `json:"multiple,omitempty"`
	Backrefs bool    `json:"backrefs,omitzero"`
}

// wanted is the line, without the ending that a YAML block gives it.
func (s *lineSpec) wanted() string { return strings.TrimSuffix(*s.Line, "\n") }

func (s *lineSpec) isWanted(line string) bool { return line == s.wanted() }

func checkLine(it *item[lineSpec]) modules.Checked {
	spec := &it.Spec
	c := spec.checkEdit(it.Resource)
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
	case spec.Backrefs && spec.Match == "" && !it.Waits("match"):
		c.Refuse("backrefs", "the line can refer only to the groups of a `match`, and there is none")
	case spec.Backrefs && spec.Match != "" && spec.Line != nil:
		checkReferences("line", spec.wanted(), spec.Match, &c)
	}
	return c
}

func (s *lineSpec) preview() (string, *string) {
	if s.Line == nil {
		return "", nil
	}
	return "line", new(s.wanted() + "\n")
}

// matching lists the lines that `match` finds and `except` does not. It fails if it is left open which of them is meant.
func (s *lineSpec) matching(t *text) ([]int, error) {
	if s.Match == "" {
		return nil, nil
	}
	match := regexp.MustCompile(s.Match)
	isExcepted := exception(s.Except)
	found := t.find(func(line string) bool { return match.MatchString(line) && !isExcepted(line) })
	if len(found) > 1 && s.Multiple == "" {
		return nil, modules.Fail("match", "%d lines of %s match, first lines %d and %d; narrow `match`, or set `multiple`",
			len(found), s.Path, found[0]+1, found[1]+1)
	}
	return found, nil
}

func (s *lineSpec) edit(_ string, t *text) error {
	if s.Backrefs && !s.State.Absent() {
		return s.editWithGroups(t)
	}
	isThere := s.Line != nil && t.has(s.wanted())
	if isThere && s.Match == "" && !s.State.Absent() {
		return nil
	}
	var equal []int
	if isThere {
		equal = t.find(s.isWanted)
	}
	chosen, err := s.matching(t)
	if err != nil {
		return err
	}
	// The line itself counts as a match, or each run would take the next one.
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(chosen, equal))))
	switch {
	case s.State.Absent():
		t.remove(all)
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

// editWithGroups rewrites the lines that match, from their own groups. A second edit must find nothing to do.
func (s *lineSpec) editWithGroups(t *text) error {
	if err := s.rewrite(t); err != nil {
		return err
	}
	once := t.body()
	t.setBody(once)
	if err := s.rewrite(t); err != nil || t.body() != once {
		return modules.Fail("match", "%s would change again on the next run; have `match` miss the line that is written, or name it in `except`", s.Path)
	}
	return nil
}

func (s *lineSpec) rewrite(t *text) error {
	chosen, err := s.matching(t)
	switch {
	case err != nil || chosen == nil:
		return err
	case s.Multiple == "first":
		chosen = chosen[:1]
	case s.Multiple == "last":
		chosen = chosen[len(chosen)-1:]
	}
	match := regexp.MustCompile(s.Match)
	template, _ := templateOf(s.wanted(), match) // checkLine has read it.
	for _, i := range chosen {
		line := t.line(i)
		rewritten := match.ExpandString(nil, template, line, match.FindStringSubmatchIndex(line))
		t.replace(i, string(rewritten))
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
