// Package jinja renders Jinja templates, and evaluates the Jinja in variables, as Ansible does.
//
// It knows nothing of states: a Host gives it names and other templates, and bounds its work. Its values are those of
// package python, and so are its exceptions, which end at the functions of this file.
package jinja

import (
	"errors"
	"strings"

	"github.com/trueup-dev/trueup/schema/jinja/filters"
	"github.com/trueup-dev/trueup/schema/jinja/syntax"
	"github.com/trueup-dev/trueup/schema/python"
	"github.com/trueup-dev/trueup/schema/value"
)

// Host is all that a template can reach. Its methods may raise.
type Host interface {
	filters.Meter
	// Variable gives what a name stands for, which may be undefined. It is asked once for each name.
	Variable(name string) any
	// IsLiteral reports whether a variable is written as it is, and not worked out by Jinja.
	IsLiteral(name string) bool
	// Function gives one of the host's own, or nil. It is asked for a name that is called, and is nothing else.
	Function(name string) python.Func
	// Load gives another template, or nil if there is none of that name.
	Load(name string, options syntax.Options) *syntax.Template
	// Lookup runs one of Ansible's lookups. It reports false if it has none of that name.
	Lookup(name string, terms []any, args *python.Args) (results []any, found bool)
	// Part is told of each value that goes into a longer text, and gives what is to go there.
	Part(v any) any
	// PassBy is told of a statement that an unknown value has kept from being finished.
	PassBy()
	// CountTurns counts those that a loop is about to take.
	CountTurns(turns int)
}

// Render gives the text of a template.
//
// If that needs a value which is not known yet, the error is value.ErrUnknown. It has then gone on as far as it could,
// through every branch that such a value decides, so that the host has been asked for all that a later rendering may need.
func Render(t *syntax.Template, host Host) (string, error) {
	r := newRendering(host)
	var text string
	err := python.Try(func() { text = r.capture(func() { r.template(t, r.variables) }) })
	switch {
	case err != nil:
		return "", r.placed(err)
	case r.metUnknown:
		return "", value.ErrUnknown
	}
	// Jinja has dropped the last line ending, and tags may have taken more.
	missing := t.FinalNewlines - (len(text) - len(strings.TrimRight(text, "\n")))
	return text + strings.Repeat(t.Options.Newline, max(missing, 0)), nil
}

func (r *rendering) placed(err error) error {
	inner, isPlaced := errors.AsType[*syntax.Error](err)
	if isPlaced && inner.Name != "" {
		return err
	}
	return &syntax.Error{Name: r.at.name, Line: r.at.line, Err: err}
}

// Evaluate is Render for a variable. What reads as a list, a mapping or a boolean becomes one, and all else is text.
// Only a variable that is just the name of another gives a number or null.
func Evaluate(t *syntax.Template, host Host) (v any, err error) {
	name := JustName(t)
	if name != "" && host.IsLiteral(name) {
		err = python.Try(func() { v = host.Variable(name) })
		if err != nil || v == nil || python.IsNumber(v) {
			return v, err
		}
	}
	text, err := Render(t, host)
	filter, isFiltered := wholeOf(t).(*syntax.Filter)
	if err != nil || (isFiltered && filters.GivesText(filter.Name)) {
		return text, err
	}
	return Converted(text), nil
}

// JustName gives the name that a template consists of, or "". One line ending may follow it.
func JustName(t *syntax.Template) string {
	name, isName := wholeOf(t).(*syntax.Name)
	if !isName || t.FinalNewlines > 1 {
		return ""
	}
	return name.Name
}

// wholeOf gives the expression that a template consists of, or nil.
func wholeOf(t *syntax.Template) syntax.Expr {
	if len(t.Body) != 1 {
		return nil
	}
	if output, ok := t.Body[0].Node.(*syntax.Output); ok {
		return output.Value
	}
	return nil
}

// Converted is the list, the mapping or the boolean that a text spells, or else the text.
func Converted(text string) any {
	word := strings.TrimRight(text, "\n")
	mayBeData := strings.HasPrefix(text, "[") || strings.HasPrefix(text, "{") || word == "True" || word == "False"
	if !mayBeData {
		return text
	}
	v, isLiteral := python.Literal(text, true)
	if !isLiteral {
		return text
	}
	return v
}
