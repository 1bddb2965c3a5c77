package source

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/go-multierror"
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

func (p *Problem) Error() string {
	if p.Line == 0 {
		return p.Message
	}
	return p.String() + ": " + p.Message
}

// ForPublic is the problem as a report may show it that is made to be posted.
func (p *Problem) ForPublic() Problem {
	if !p.private {
		return *p
	}
	return Problem{
		Position: p.Position,
		Message:  "there is a fault here, in a file that others cannot read; a run without --no-secrets shows it",
	}
}

// MarkPrivate says of the error of Parse whether its file is private.
func MarkPrivate(err error, private bool) error {
	if problem, ok := errors.AsType[*Problem](err); ok {
		problem.private = private
	}
	return err
}

// Problems collects faults. A place is reported once for each message, however
// many members of a for_each run into it.
type Problems struct {
	list []Problem
	seen map[Problem]bool
}

// ProblemsOf lists an error, or the parts of one, as problems.
func ProblemsOf(err error) []Problem {
	var problems Problems
	problems.Add(err)
	return problems.Sorted()
}

// Add records each error that is not nil, or its parts, and reports whether there was any. A *Problem keeps its position.
func (ps *Problems) Add(errs ...error) bool {
	found := false
	for _, err := range errs {
		if err != nil {
			ps.add(err)
			found = true
		}
	}
	return found
}

func (ps *Problems) add(err error) {
	switch list := err.(type) { //nolint:errorlint // a list that is wrapped has been given a message of its own
	case *multierror.Error:
		ps.Add(list.WrappedErrors()...)
		return
	case interface{ Unwrap() []error }:
		ps.Add(list.Unwrap()...)
		return
	}
	p, placed := errors.AsType[*Problem](err)
	if !placed {
		p = &Problem{Message: err.Error()}
	}
	if ps.seen[*p] {
		return
	}
	if ps.seen == nil {
		ps.seen = map[Problem]bool{}
	}
	ps.seen[*p] = true
	ps.list = append(ps.list, *p)
}

// Len is the number of problems.
func (ps *Problems) Len() int { return len(ps.list) }

// Sorted lists the problems by file and line.
func (ps *Problems) Sorted() []Problem {
	return slices.SortedStableFunc(slices.Values(ps.list), func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line, a.Column-b.Column)
	})
}

// Err gives the problems as one error, or nil if there are none.
func (ps *Problems) Err() error {
	var all *multierror.Error
	for _, problem := range ps.Sorted() {
		all = multierror.Append(all, &problem)
	}
	return all.ErrorOrNil()
}
