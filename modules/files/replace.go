package files

import (
	"regexp"
	"strings"

	"github.com/trueup-dev/trueup/modules"
)

type replaceSpec struct {
	editSpec
	Match    string `json:"match"`
	With     string `json:"with"`
	Except   string `json:"except,omitempty"`
	Backrefs *bool  `json:"backrefs,omitzero"`
}

func (s *replaceSpec) isLiteral() bool { return s.Backrefs != nil && !*s.Backrefs }

func checkReplace(it *item[replaceSpec]) modules.Checked {
	spec := &it.Spec
	c := spec.checkEdit(it.Resource)
	switch {
	case strings.ContainsRune(spec.With, 0):
		c.Refuse("with", "the replacement holds a NUL character")
	case spec.isLiteral() || it.Waits("match"):
		// There are no references to check.
	case spec.Backrefs == nil && it.Secret && strings.Contains(spec.With, `\`):
		c.Refuse("with", "`with` holds a backslash, which may be a secret's; `backrefs: false` writes it as it is, and `backrefs: true` reads \\1 as a group")
	case spec.Backrefs == nil && it.Secret:
		// A dollar sign in a secret is text.
	default:
		checkReferences("with", spec.With, spec.Match, &c)
	}
	return c
}

func (s *replaceSpec) edit(_ string, t *text) error {
	body := t.body()
	// A file with CRLF is edited as one with LF, so that `$` and `.*` mean the same in both.
	isCRLF := t.ending() == "\r\n" && strings.Count(body, "\r\n") == strings.Count(body, "\n")
	hidesCR := isCRLF && !strings.Contains(s.Match, `\r`)
	if hidesCR {
		body = strings.ReplaceAll(body, "\r\n", "\n")
	}
	body, err := s.settle(body)
	if hidesCR {
		body = strings.ReplaceAll(body, "\n", "\r\n")
	}
	t.setBody(body)
	return err
}

// settle replaces until nothing changes, as a run after this one would otherwise.
func (s *replaceSpec) settle(body string) (string, error) {
	const mostRounds = 20
	r := s.replacer()
	next := r.replace(body)
	limit := 2*len(next) + len(body)
	for range mostRounds {
		if next == body {
			return body, nil
		}
		if len(next) > limit {
			break
		}
		body, next = next, r.replace(next)
	}
	return "", modules.Fail("match", "the pattern matches its own result, so %s would change on every run; "+
		"have `match` miss what `with` writes, or name the finished lines in `except`", s.Path)
}

// replacer is a spec with its patterns compiled.
type replacer struct {
	match *regexp.Regexp
	// after and before are nil if they are not given.
	after, before *regexp.Regexp
	isExcepted    func(lines string) bool
	template      string
}

func (s *replaceSpec) replacer() *replacer {
	compile := func(pattern string) *regexp.Regexp {
		if pattern == "" {
			return nil
		}
		return regexp.MustCompile("(?m)" + pattern)
	}
	r := &replacer{match: compile(s.Match), after: compile(s.After), before: compile(s.Before), isExcepted: exception(s.Except)}
	r.template, _ = templateOf(s.With, r.match) // checkReplace has read it.
	if s.isLiteral() {
		r.template = strings.ReplaceAll(s.With, "$", "$$")
	}
	return r
}

// region is the part of a text between `after` and `before`. If one of them does not match, there is none.
func (r *replacer) region(body string) (start, end int, found bool) {
	end = len(body)
	if r.after != nil {
		at := r.after.FindStringIndex(body)
		if at == nil {
			return 0, 0, false
		}
		start = at[1]
	}
	if r.before == nil {
		return start, end, true
	}
	for _, at := range r.before.FindAllStringIndex(body, -1) {
		if at[0] >= start {
			return start, at[0], true
		}
	}
	return 0, 0, false
}

func (r *replacer) replace(body string) string {
	start, end, found := r.region(body)
	if !found {
		return body
	}
	var out []byte
	done := 0
	judge := lineJudge{body: body, test: r.isExcepted, end: -1}
	for _, at := range r.match.FindAllStringSubmatchIndex(body, -1) {
		// No line starts after the last line's ending.
		isPastLines := at[0] == len(body) && strings.HasSuffix(body, "\n")
		if at[0] < start || at[1] > end || isPastLines || judge.holds(at[0], at[1]) {
			continue
		}
		out = append(out, body[done:at[0]]...)
		out = r.match.ExpandString(out, r.template, body, at)
		done = at[1]
	}
	return string(out) + body[done:]
}

// lineJudge tests the lines on which each match lies. It is asked in order, and tests a line with many matches once.
type lineJudge struct {
	body string
	test func(lines string) bool
	// end is that of the lines that were tested last, and verdict what the test said.
	end     int
	verdict bool
}

func (j *lineJudge) holds(from, to int) bool {
	last := max(from, to-1)
	if last <= j.end {
		return j.verdict
	}
	start := strings.LastIndexByte(j.body[:from], '\n') + 1
	rest, _, _ := strings.Cut(j.body[last:], "\n")
	j.end = last + len(rest)
	j.verdict = j.test(j.body[start:j.end])
	return j.verdict
}
