package engine

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/engine/graph"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/schema"
	"github.com/trueup-dev/trueup/schema/eval"
)

// resolver evaluates what has waited for secrets and outputs, and so comes to know every name that the state declares.
type resolver struct {
	*run
	// unnamed are the nodes of which it is not known yet which object they mean.
	unnamed []*node
	// sorted is what declarations gives, until another name is known.
	sorted []modules.Declaration
}

func (r *resolver) open() {
	for n := range r.each(r.state.Nodes) {
		if n.nameWaits() {
			r.unnamed = append(r.unnamed, n)
		}
	}
}

// nameWaits reports whether the files alone do not tell which object a node means.
func (n *node) nameWaits() bool { return n.NameUnknown || n.Checked.Unavailable != nil }

// resolve evaluates a late node as far as the run allows, and checks it again.
func (r *resolver) resolve(n *node) error {
	v := &n.values
	if !n.Late || v.final || v.isUnavailable() {
		return nil
	}
	in := &inputs{run: r.run, reader: n}
	now, err := r.doc.Resolve(n.Resource, in)
	if err != nil {
		return err
	}
	v.Values = &now
	v.waitsFor = in.waitsFor
	if v.LeftOut || v.NameUnknown || v.Unreachable {
		v.final = v.LeftOut
		return nil
	}
	checked := n.Check(v.Values)
	v.unavailable = checked.Unavailable
	if v.isUnavailable() {
		return nil
	}
	failures := n.Faults(&checked, v.Values)
	if len(failures) == 0 && n.NameUnknown && !v.admitted {
		failures = r.state.Admit(n.Node, checked)
		r.sorted = nil
	}
	v.admitted = len(failures) == 0 && n.NameUnknown
	if len(failures) > 0 {
		return &failures[0]
	}
	v.final = len(v.Unknown) == 0
	r.markSecret(n)
	return nil
}

// resolveEarly reports whether a node's values can be known before its turn. A failure waits for that turn.
func (r *resolver) resolveEarly(n *node) bool {
	if r.resolve(n) != nil || n.values.isUnavailable() {
		return false
	}
	return !n.Late || (n.values.final && !n.values.LeftOut)
}

// nameAll finds the names that waited for outputs, and reports whether all are now known.
func (r *resolver) nameAll() bool {
	r.unnamed = slices.DeleteFunc(r.unnamed, func(n *node) bool {
		if !n.isNamed() {
			_ = r.resolve(n) // the node reports it at its turn
		}
		return n.isNamed()
	})
	return len(r.unnamed) == 0
}

func (n *node) isNamed() bool { return n.values.admitted || n.values.LeftOut }

// declarations lists all that a purge must spare and that starts with a prefix: what
// the files name, selected or not, the files themselves, and trueup's own folders.
func (r *resolver) declarations(prefix string) []modules.Declaration {
	if r.sorted == nil {
		r.declareAll()
	}
	return lists.WithPrefix(r.sorted, func(d modules.Declaration) string { return d.Key }, prefix)
}

func (r *resolver) declareAll() {
	for n := range r.each(r.state.Nodes) {
		if !n.Pruned {
			r.declareNode(n)
		}
	}
	for _, path := range r.ownPaths() {
		key := modules.PathKey(path)
		real, _ := r.state.Registry.Paths.Resolve(nil, key, true)
		r.declare(false, key, real)
	}
	slices.SortFunc(r.sorted, byKey)
}

func byKey(a, b modules.Declaration) int { return cmp.Compare(a.Key, b.Key) }

func (r *resolver) declareNode(n *node) {
	c := n.Checked
	r.declare(c.Absent, slices.Concat(c.Claims, c.Provides, c.Spares, n.Spared)...)
	for _, key := range n.Objects() {
		declaration := modules.Declaration{Key: key, Absent: c.Absent, Whole: !c.Shared}
		if c.Tree {
			declaration.Kind = n.Kind
			declaration.Spec = n.values.Spec
		}
		r.sorted = append(r.sorted, declaration)
	}
	for _, key := range slices.Concat(c.Needs, n.Via) {
		if modules.IsPath(key) {
			r.declare(false, key)
		}
	}
}

func (r *resolver) declare(absent bool, keys ...string) {
	for _, key := range keys {
		key = strings.TrimSuffix(key, "/")
		if key != "" {
			r.sorted = append(r.sorted, modules.Declaration{Key: key, Absent: absent})
		}
	}
}

// declares reports whether the files name an object, or anything present below it.
func (r *resolver) declares(key string) bool {
	return slices.ContainsFunc(r.declarations(key), func(d modules.Declaration) bool {
		below := modules.InTree(key) && strings.HasPrefix(d.Key, key+"/")
		return d.Key == key || (below && !d.Absent)
	})
}

// ownPaths lists the state's own files and trueup's own folders.
func (r *run) ownPaths() []string {
	own := []string{r.env.StateDir, r.env.CacheDir, filepath.Join(r.doc.Dir, schema.LockName)}
	return slices.Concat(own, r.doc.Files, r.doc.SecretFiles())
}

// inputs is the eval.Run that gives one node the secrets and outputs that it asks for.
type inputs struct {
	*run
	reader   *node
	waitsFor []string
}

func (in *inputs) Conceal(text string) { in.secrets.Conceal(text) }

func (in *inputs) Secret(name string) (string, bool, error) {
	text, known, err := in.secrets.Within(in.reader.Timeout, name)
	if !known && err == nil {
		in.waitsFor = lists.AppendNew(in.waitsFor, "the secret "+name)
	}
	return text, known, err
}

func (in *inputs) Output(resource int, name string) (eval.Output, error) {
	n := in.latestTurn(in.reader, in.state.Nodes[resource])
	output := n.outcome.Outputs[name]
	comesFirst := slices.ContainsFunc(in.reader.Needs, func(need graph.Need) bool { return need.On == n.Node })
	switch {
	case !comesFirst:
		return eval.Output{}, fmt.Errorf("the files do not show that %s comes first; add it to `requires`", n.ID)
	case n.outcome.lostOutputs != nil && output == nil:
		return eval.Output{}, fmt.Errorf("the sensitive outputs of %s cannot be read: %w", n.ID, n.outcome.lostOutputs)
	case !n.Selected:
		return eval.Output{}, errors.New(n.ID + " is not selected for this run, so it has no outputs")
	case !n.hasGiven(name):
		in.waitsFor = lists.AppendNew(in.waitsFor, n.ID)
		return eval.Output{Pending: true}, nil
	}
	return eval.Output{Value: output, Sensitive: in.isSensitiveOutput(n, name)}, nil
}

// hasGiven reports whether a node has given an output, or it is certain that it gives none.
func (n *node) hasGiven(output string) bool {
	switch n.outcome.status {
	case report.Unchanged, report.Changed:
		return true
	case report.Pending:
		return n.outcome.Outputs[output] != nil
	}
	return false
}
