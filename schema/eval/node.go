package eval

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/schema/source"
	"github.com/trueup-dev/trueup/schema/value"
	"gopkg.in/yaml.v3"
)

// Mode says when the entries of a mapping are worked out.
type Mode bool

// Eager gives Go maps, and Lazy a Mapping for each.
const (
	Eager Mode = false
	Lazy  Mode = true
)

var standardTags = []string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!map", "!!seq"}

// Value evaluates a node.
func (e *Evaluation) Value(n *yaml.Node, mode Mode) (any, error) {
	if n.Tag == source.UnsafeTag {
		return n.Value, nil
	}
	if n.Tag == source.VaultTag {
		return e.unseal(n)
	}
	if err := e.checkNode(n, mode); err != nil {
		return nil, err
	}
	switch {
	case n.Kind == yaml.SequenceNode:
		return e.list(n, mode)
	case n.Kind == yaml.MappingNode && mode == Lazy:
		return e.merge("", []Definition{{Node: n, At: e.At}})
	case n.Kind == yaml.MappingNode:
		return e.mapping(n), nil
	case e.At.File.Role.TakesJinja() && source.HoldsJinja(n):
		return e.JinjaValue(n, n.Value)
	case source.NeedsScan(n.Value):
		return e.scalar(n, mode)
	}
	return value.OfScalar(n), nil
}

func (e *Evaluation) unseal(n *yaml.Node) (any, error) {
	if e.At.Scope == nil {
		return nil, errors.New("a vault cannot be given here")
	}
	return e.At.Scope.Unseal(e, n)
}

func (e *Evaluation) checkNode(n *yaml.Node, mode Mode) error {
	if mode == Lazy {
		if err := e.CheckJinja(n); err != nil {
			return err
		}
	}
	tagged := n.Style&yaml.TaggedStyle != 0
	if tagged && !slices.Contains(standardTags, n.Tag) {
		return e.At.File.Problem(n, "the YAML tag %s is not supported; text that starts with ! needs quotes", n.Tag)
	}
	return nil
}

// scalar evaluates a text with expressions.
func (e *Evaluation) scalar(n *yaml.Node, mode Mode) (any, error) {
	outer := e.Node
	e.Node = n
	v, err := e.interpolate(n.Value)
	if err == nil && mode == Eager {
		v, err = e.force(v, value.AsIs)
	}
	e.Node = outer
	switch {
	case errors.Is(err, value.ErrUnknown):
		return value.Unknown{}, nil
	case err != nil:
		return nil, e.At.File.Place(n, err)
	}
	return v, nil
}

// list evaluates a sequence. An expression that gives null leaves its item out.
func (e *Evaluation) list(n *yaml.Node, mode Mode) (any, error) {
	list := make([]any, 0, len(n.Content))
	for _, item := range source.Items(n) {
		v, err := e.Value(item, mode)
		if err != nil {
			return nil, err
		}
		mayBeLeftOut := source.NeedsScan(item.Value)
		if v == nil && mayBeLeftOut {
			v = e.part(nil)
		}
		if v != nil || !mayBeLeftOut {
			list = append(list, v)
		}
	}
	return list, nil
}

func (e *Evaluation) mapping(n *yaml.Node) map[string]any {
	pairs, errs := e.At.File.Pairs(n, "this")
	e.Fail(errs...)
	m := make(map[string]any, len(pairs))
	for _, p := range pairs {
		e.SetEntry(m, p)
	}
	return m
}

// SetEntry evaluates one entry into m. An expression that gives null leaves it
// out, and a faulty one counts as unknown so that it causes no further faults.
func (e *Evaluation) SetEntry(m map[string]any, p source.Pair) {
	key, err := e.Key(p.Key)
	if err != nil {
		e.Fail(err)
		return
	}
	if _, taken := m[key]; taken {
		e.Fail(e.At.File.Problem(p.Key, "duplicate key %q", key))
		return
	}
	v, err := e.Value(p.Value, Eager)
	if err != nil {
		e.Fail(err)
		v = value.Unknown{}
	}
	if v != nil || source.IsNull(p.Value) {
		m[key] = v
	}
}

// interpolate evaluates the expressions in a scalar. Their results are never scanned again.
func (e *Evaluation) interpolate(s string) (any, error) {
	segments, err := source.Scan(s)
	if err != nil {
		return nil, err
	}
	if len(segments) == 1 && segments[0].Expression {
		return e.expression(segments[0].Text)
	}
	var out strings.Builder
	var first error
	known := true
	for _, segment := range segments {
		piece, err := e.segment(segment)
		switch {
		case err == nil:
		case errors.Is(err, value.ErrUnknown):
			known = false
		case first == nil:
			first = err
		default:
			e.Fail(err)
		}
		if out.Len()+len(piece) > source.MaxBytes {
			return nil, ErrTooLarge
		}
		out.WriteString(piece)
	}
	if first != nil || !known {
		return value.Unknown{}, first
	}
	return out.String(), e.Spend(out.Len() / 2)
}

// segment gives the text of one part of the scalar that is being evaluated.
func (e *Evaluation) segment(segment source.Segment) (string, error) {
	if !segment.Expression {
		return segment.Text, nil
	}
	v, err := e.expression(segment.Text)
	piece := ""
	if err == nil {
		piece, err = e.Printable(e.part(v), "${{ "+segment.Text+" }}")
	}
	if err == nil || errors.Is(err, value.ErrUnknown) {
		return piece, err
	}
	f := e.At.File
	return "", f.Place(f.FindExpression(e.Node, segment.Text), err)
}

// Printable is the text that a value puts into a longer text. A message calls the value what.
func (e *Evaluation) Printable(v any, what string) (string, error) {
	s, err := value.Text(v)
	remedy := cmp.Or(e.emptied, "give it a default")
	e.emptied = ""
	switch {
	case err == nil || errors.Is(err, value.ErrUnknown):
		return s, err
	case v == nil:
		return "", fmt.Errorf("%s is null, which has no text; %s", what, remedy)
	}
	return "", fmt.Errorf("%s is %s, which has no text; use join or toJSON", what, value.Describe(v))
}
