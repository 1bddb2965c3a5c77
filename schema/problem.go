// Package schema turns state files into validated resources with positions.
//
// It is the YAML and JSON edge of the program: dynamic values exist here, and
// leave as JSON that matches the schema of their kind.
package schema

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
)

// Position is a place in a file. Line and Column count from 1.
type Position struct {
	File   string `json:"file"`
	Line   int    `json:"line"`
	Column int    `json:"column"`
}

func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
}

// Problem is a fault in the input, with the place where it can be fixed.
type Problem struct {
	Position
	Message string `json:"message"`
	// Excerpt is the source line at Position.
	Excerpt string `json:"excerpt,omitempty"`

	// private is set if it is in a file of variables that others cannot read.
	private bool
}

// ForPublic is the problem as a report may show it that is made to be posted.
func (p Problem) ForPublic() Problem {
	if !p.private {
		return p
	}
	return Problem{Position: p.Position, Message: "there is a fault here, in a file that others cannot read; a run without --no-secrets shows it"}
}

// markPrivate marks a problem in a private file that could not be parsed.
func markPrivate(err error, private bool) error {
	problem, isProblem := errors.AsType[*Problem](err)
	if isProblem {
		problem.private = private
	}
	return err
}

func (p *Problem) Error() string {
	if p.Line == 0 {
		return p.Message
	}
	return p.String() + ": " + p.Message
}

// Problems collects faults. A place is reported once for each message, however
// many members of a for_each run into it.
type Problems struct {
	list []Problem
	seen map[Problem]bool
}

// Add records err, which keeps its position if it is a *Problem.
func (ps *Problems) Add(err error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, part := range joined.Unwrap() {
			ps.Add(part)
		}
		return
	}
	p, ok := errors.AsType[*Problem](err)
	if !ok {
		p = &Problem{Message: err.Error()}
	}
	if ps.seen == nil {
		ps.seen = map[Problem]bool{}
	}
	if !ps.seen[*p] {
		ps.seen[*p] = true
		ps.list = append(ps.list, *p)
	}
}

// Len is the number of problems.
func (ps *Problems) Len() int { return len(ps.list) }

// Sorted lists the problems by file and line.
func (ps *Problems) Sorted() []Problem {
	return slices.SortedStableFunc(slices.Values(ps.list), func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line, a.Column-b.Column)
	})
}

// DidYouMean gives ` (did you mean "x"?)` for the candidate nearest to a
// mistyped name, or nothing when none is near.
func DidYouMean(name string, candidates []string) string {
	folded := strings.ToLower(name)
	best, limit := "", min(3, 1+(len(name)+1)/4)
	for _, c := range candidates {
		if c == name || abs(len(c)-len(name)) > limit {
			continue
		}
		d := levenshtein.Distance(folded, strings.ToLower(c), nil)
		if d == 2 && slices.Equal(slices.Sorted(slices.Values([]byte(name))), slices.Sorted(slices.Values([]byte(c)))) {
			d = 1 // two letters are swapped
		}
		if d < len(name) && d <= limit && (best == "" || d < limit || c < best) {
			best, limit = c, d
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf(" (did you mean %q?)", best)
}

func abs(n int) int { return max(n, -n) }

// unknownKey words the complaint about a key that is not one of known.
func unknownKey(key string, known []string) string {
	if hint := DidYouMean(key, known); hint != "" {
		return fmt.Sprintf("unknown key %q%s", key, hint)
	}
	return fmt.Sprintf("unknown key %q; the keys here are %s", key, strings.Join(known, ", "))
}
