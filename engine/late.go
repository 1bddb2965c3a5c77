package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/schema"
)

// prepare evaluates what waited for secrets and outputs, and reports whether the node can be read.
func (r *run) prepare(ctx context.Context, n *node) bool {
	if err := r.resolve(n); err != nil {
		_, n.unresolvable = errors.AsType[*schema.Problem](err)
		r.failed(ctx, n, modules.AsFailure(err))
		return false
	}
	switch {
	case n.unavailable() && r.NoExec:
		r.postpone(n, n.checked.Unavailable.Message)
	case n.unavailable():
		n.failure = n.checked.Unavailable
		r.finish(n, report.Failed)
	case n.values.LeftOut:
		r.finish(n, report.Unchanged)
	case n.values.Unlocated || n.values.Unreachable:
		r.postpone(n, "")
	default:
		return true
	}
	return false
}

// resolve evaluates a late node as far as the run allows, and checks it again. It is done for good once nothing is unknown.
func (r *run) resolve(n *node) error {
	if !n.Late || n.resolved || n.unavailable() {
		return nil
	}
	in := &inputs{Secrets: r.secrets, run: r, reader: n}
	values, err := r.doc.Resolve(n.Resource, in)
	if err != nil {
		return err
	}
	n.values, n.waitsFor, n.unresolvable = values, in.waitsFor, false
	if values.LeftOut || values.Unlocated || values.Unreachable {
		n.resolved = values.LeftOut
		return nil
	}
	checked := n.kind.Check([]modules.Resource{n.resource()})[0]
	if n.checked.Unavailable = checked.Unavailable; n.unavailable() {
		return nil
	}
	failures := slices.Concat(checked.Problems, n.blankFailures(&checked))
	if n.Unlocated && !n.admitted && len(failures) == 0 {
		n.checked, n.admitted, r.declarations = checked, true, nil
		n.followLinks(&hostfs.View{})
		failures = r.admit(n)
	}
	if len(failures) > 0 {
		n.admitted = false
		return &failures[0]
	}
	n.resolved = len(values.Unknown) == 0
	r.markSecret(n)
	return nil
}

// inputs gives one node the secrets and outputs that it asks for.
type inputs struct {
	*Secrets
	run      *run
	reader   *node
	waitsFor []string
}

func (in *inputs) Secret(s *schema.Secret) (string, bool, error) {
	value, known, err := in.within(in.reader.Timeout, s)
	if !known && err == nil {
		in.waitsFor = appendNew(in.waitsFor, "the secret "+s.Name)
	}
	return value, known, err
}

func (in *inputs) Output(from *schema.Resource, name string) (schema.Output, error) {
	n := in.reader.latest(in.run.nodes[from.Index])
	value := n.outcome.Outputs[name]
	switch {
	case !slices.ContainsFunc(in.reader.needs, func(need need) bool { return need.on == n }):
		return schema.Output{}, fmt.Errorf("the files do not show that %s comes first; add it to `requires`", n.ID)
	case n.lostOutputs != nil && value == nil:
		return schema.Output{}, fmt.Errorf("the sensitive outputs of %s cannot be read: %w", n.ID, n.lostOutputs)
	case !n.selected:
		return schema.Output{}, errors.New(n.ID + " is not selected for this run, so it has no outputs")
	case !n.finished || n.status == report.Pending && value == nil || n.status == report.Failed || n.status == report.Skipped:
		in.waitsFor = appendNew(in.waitsFor, n.ID)
		return schema.Output{Pending: true}, nil
	}
	return schema.Output{Value: value, Sensitive: in.run.isSensitiveOutput(n, name)}, nil
}

// unavailable reports whether the node's kind could not be asked about it.
func (n *node) unavailable() bool { return n.checked.Unavailable != nil }
