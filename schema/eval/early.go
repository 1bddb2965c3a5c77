package eval

import (
	"errors"
	"fmt"

	"github.com/trueup-dev/trueup/schema/source"
	"github.com/trueup-dev/trueup/schema/value"
	"gopkg.in/yaml.v3"
)

// Early evaluates something that shapes the run, and so must be known on loading. A message calls it what.
func (e *Evaluation) Early(n *yaml.Node, what string, mode Mode) (v any, err error) {
	used := e.Isolate(func() { v, err = e.Value(n, mode) })
	if !used.Late {
		e.Used.Add(used)
	}
	switch {
	case err != nil:
		return nil, err
	case used.Secret:
		return nil, e.At.File.Problem(n, "a secret cannot be used in %s, which reports show", what)
	case used.Late:
		return nil, e.At.File.Problem(n, "another resource's output cannot be used in %s, which must be known before the run", what)
	}
	return v, nil
}

// EarlyText is Early for a scalar.
func (e *Evaluation) EarlyText(n *yaml.Node, what string) (string, error) {
	v, err := e.Early(n, what, Eager)
	if err != nil {
		return "", err
	}
	s, err := value.Text(v)
	if err != nil {
		return "", e.At.File.Problem(n, "%s: %v", what, err)
	}
	return s, nil
}

// EarlyTexts is Early for a list of scalars, or one scalar.
func (e *Evaluation) EarlyTexts(n *yaml.Node, what string) ([]string, error) {
	v, err := e.Early(n, what, Eager)
	if err != nil {
		return nil, err
	}
	var texts []string
	for _, item := range value.Items(v) {
		s, err := value.Text(item)
		if err != nil {
			return nil, e.At.File.Place(n, fmt.Errorf("%s: %w", what, err))
		}
		texts = append(texts, s)
	}
	return texts, nil
}

// Key evaluates a mapping's key or a resource's id.
func (e *Evaluation) Key(n *yaml.Node) (string, error) {
	if !source.NeedsScan(n.Value) {
		return n.Value, nil
	}
	return e.EarlyText(n, "an id or a key")
}

// Condition judges a `when`. It fails with value.ErrUnknown if only a run can tell.
func (e *Evaluation) Condition(n *yaml.Node) (bool, error) {
	f := e.At.File
	if source.IsNull(n) {
		return false, f.Problem(n, "when: it is empty; write true, false or an expression")
	}
	v, err := e.Value(n, Eager)
	if err != nil {
		return false, err
	}
	holds, err := value.Holds(v)
	switch {
	case err == nil || errors.Is(err, value.ErrUnknown):
		return holds, err
	case n.Kind == yaml.ScalarNode && !source.NeedsScan(n.Value):
		return false, f.Problem(n, "when: %v; an expression is written ${{ %s }}", err, n.Value)
	}
	return false, f.Problem(n, "when: %v", err)
}
