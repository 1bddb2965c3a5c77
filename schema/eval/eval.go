// Package eval works out the values of YAML nodes, with their variables and ${{ }} expressions, and tells what each has used.
//
// It has the one table of functions that expressions and templates call. What lies beyond
// variables, facts and the environment, it reaches through a Scope.
package eval

import (
	"encoding/json/jsontext"
	"sync/atomic"

	"github.com/trueup-dev/trueup/schema/facts"
	"github.com/trueup-dev/trueup/schema/jinja/syntax"
	"github.com/trueup-dev/trueup/schema/source"
	"gopkg.in/yaml.v3"
)

// Evaluator is what the evaluations of one state share. Only those of literal nodes may run side by side.
type Evaluator struct {
	// Env stands in for this process's environment, if it is set.
	Env map[string]string
	// EnvRead holds the variables of the environment that have been read.
	EnvRead map[string]string

	compiler *compiler
	// parsed holds each piece of Jinja that has been parsed.
	parsed  map[jinjaSource]*syntax.Template
	origins map[Origin]*Origin
	spent   atomic.Int64
	total   effort
	hints   int
}

// Scope is the rest of the state, as it is seen from one place.
type Scope interface {
	// Lookup gives what a top-level name stands for, or nil.
	Lookup(name string) Mapping
	// Facts are those of the host that the place is about.
	Facts() *facts.Set
	// Dir is the folder of the state.
	Dir() string
	// Unseal gives the value of a node with the tag !vault, which is a secret.
	Unseal(e *Evaluation, n *yaml.Node) (any, error)
	// NoteFile is told of a file beside the state that must travel with it, though it is not read.
	NoteFile(path string)
	// ReadFile reads a text that a file names. It gives the path even if reading fails.
	ReadFile(from *source.File, given string) (path, text string, err error)
	// WhyHidden gives the reason for which reports hide what was made from some origins, or nothing.
	WhyHidden(origins []*Origin) string
	// Mention is told what an evaluation that has stopped at an unknown value may still come to use:
	// the secrets that its text names, and the resources with some ids.
	Mention(e *Evaluation, text string, ids []string)
}

// Frame is what names mean at one place in the files.
type Frame struct {
	File  *source.File
	Vars  *Vars
	Scope Scope
	// Each is nil outside a for_each.
	Each Mapping
}

// Run supplies what only a run can know.
type Run interface {
	// Secret reads a secret. It is not known in a run that may not read it.
	Secret(name string) (text string, known bool, err error)
	// Output gives an output of the resource with an index.
	Output(resource int, name string) (Output, error)
	// Conceal is told of each text that an expression made from a secret.
	Conceal(text string)
}

// Output is one output of a resource. Value is nil if there is none.
type Output struct {
	Value jsontext.Value
	// Pending is set if it is known only after the apply.
	Pending   bool
	Sensitive bool
}

// InputError is a failure to obtain a secret or an output. It holds no value, so it may be shown.
type InputError struct{ Err error }

func (e *InputError) Error() string { return e.Err.Error() }

// Evaluation works out the values of one resource, or of one setting of a file.
type Evaluation struct {
	*Evaluator
	At *Frame
	// Run is nil while loading.
	Run Run
	// Used is what all the values so far were made from.
	Used Usage
	// Reads are the outputs that it has asked for while loading.
	Reads []Read
	// Faults are those of the entries of a mapping, which are collected so that all are reported.
	Faults []error
	// Node is the scalar that is being evaluated.
	Node *yaml.Node

	// memo holds the variables that depend on the run.
	memo   map[*Variable]result
	effort effort
	// Trial is set if the value is only looked at, so that a secret in it does not count as used.
	Trial bool
	// probing is set while a value is worked out again, to see what its empty parts have done to it.
	probing bool
	// emptied explains a null, if the expression has met a default that was replaced by nothing.
	emptied string
}

// Read is the use of a resource's output, and where it is written.
type Read struct {
	// Resource is an index. Output is empty if the resource was only named.
	Resource int
	Output   string
	File     *source.File
	Node     *yaml.Node
}

// Start begins an evaluation. The run is nil while loading.
func (ev *Evaluator) Start(at *Frame, run Run) *Evaluation {
	return &Evaluation{Evaluator: ev, At: at, Run: run}
}

// Enter moves the evaluation to another place, until leave is called.
func (e *Evaluation) Enter(at *Frame) (leave func()) {
	outer := e.At
	e.At = at
	return func() { e.At = outer }
}

// NoteRead records that the scalar being evaluated uses an output.
func (e *Evaluation) NoteRead(resource int, output string) {
	e.Reads = append(e.Reads, Read{Resource: resource, Output: output, File: e.At.File, Node: e.Node})
}

// Fail adds the errors that are not nil to Faults.
func (e *Evaluation) Fail(errs ...error) {
	for _, err := range errs {
		if err != nil {
			e.Faults = append(e.Faults, err)
		}
	}
}

// Literal reads YAML in which ${{ means nothing.
func Literal(given string) (any, error) {
	f, err := source.Parse("", "", []byte(source.Escape(given)))
	if err != nil || len(f.Docs) == 0 {
		return nil, err
	}
	e := new(Evaluator).Start(&Frame{File: f}, nil)
	v, err := e.Value(f.Docs[0], Eager)
	if len(e.Faults) > 0 {
		return nil, e.Faults[0]
	}
	return v, err
}
