package schema

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/schema/eval"
	"github.com/trueup-dev/trueup/schema/source"
	"github.com/trueup-dev/trueup/schema/value"
	"gopkg.in/yaml.v3"
)

// Relation is why one resource comes after another.
type Relation string

// The relations. All but UsesOutput and Serial are keys of a resource.
const (
	Requires   Relation = "requires"
	Before     Relation = "before"
	Watch      Relation = "watch"
	Notify     Relation = "notify"
	UsesOutput Relation = "output"
	Serial     Relation = "serial"
)

// Edge says that a resource comes after another. It is kept on the later one.
type Edge struct {
	After    *Resource
	Relation Relation
	// Action is what a watch or notify entry asks for, if it names one.
	Action string
	// Broad is set if the entry named a for_each or an include, not this one resource.
	Broad bool

	file *source.File
	node *yaml.Node
}

// Triggers reports whether a change to After triggers the later resource.
func (e Edge) Triggers() bool { return e.Relation == Watch || e.Relation == Notify }

// Problem makes a problem at the entry that declared the edge.
func (e Edge) Problem(message string) *source.Problem {
	if e.file == nil {
		return &source.Problem{Message: message}
	}
	return e.file.Problem(e.node, "%s", message)
}

// maxEdges bounds what ids that stand for many resources multiply out to.
const maxEdges = 4_000_000

var errTooManyEdges = errors.New("the files declare more than 4,000,000 orderings between resources, which is the limit")

// link turns the entries of requires, before, watch or notify into edges.
func (l *loader) link(e *eval.Evaluation, r *Resource, p source.Pair) {
	relation := Relation(p.Key.Value)
	if relation == Watch && !source.IsNull(p.Value) {
		r.Watches = true
	}
	f := e.At.File
	for _, node := range source.Items(p.Value) {
		v, err := e.Early(node, p.Key.Value, eval.Eager)
		l.report(err)
		for _, entry := range value.Items(v) {
			if err := l.linkEntry(scopeOf(e.At), r, entry, Edge{Relation: relation, file: f, node: node}); err != nil {
				l.report(f.Problem(node, "%s: %v", relation, err))
			}
		}
	}
}

// readEntry reads an id, or {id, action}. Only a trigger takes an action.
func readEntry(entry any, triggers bool) (id, action string, err error) {
	if m, ok := entry.(map[string]any); ok {
		known := []string{"id"}
		if triggers {
			known = append(known, "action")
		}
		for _, key := range lists.SortedKeys(m) {
			if !slices.Contains(known, key) {
				return "", "", errors.New(source.UnknownKey(key, known))
			}
		}
		entry = m["id"]
		action, _ = value.Text(m["action"]) // no action is the watcher's default
	}
	id, err = value.Text(entry)
	if err != nil {
		return "", "", fmt.Errorf("expected an id, not %s", value.Describe(entry))
	}
	return id, action, nil
}

func (l *loader) linkEntry(s *scope, r *Resource, entry any, edge Edge) error {
	id, action, err := readEntry(entry, edge.Triggers())
	if err != nil {
		return err
	}
	edge.Action = action
	t := l.doc.ids.lookup(s, id)
	if t == nil {
		return fmt.Errorf("no resource has the id %q%s", id, s.suggestID(id))
	}
	l.count.edges += len(t.members) + len(t.machines)
	if l.count.edges > maxEdges {
		return errTooManyEdges
	}
	pointsForward := edge.Relation == Before || edge.Relation == Notify
	edge.Broad = pointsForward && t.broad
	for _, other := range t.members {
		switch {
		case other == r && t.broad: // it names the group that it is in, and means the rest
		case pointsForward:
			other.comeAfter(r, edge)
		default:
			r.comeAfter(other, edge)
		}
	}
	if pointsForward {
		return l.checkLink(r, t)
	}
	for _, other := range l.doc.imports(t) {
		r.comeAfter(other, edge)
	}
	return nil
}

func (r *Resource) comeAfter(first *Resource, edge Edge) {
	edge.After = first
	r.Edges = append(r.Edges, edge)
	r.Watches = r.Watches || edge.Triggers()
}

// linkIdle marks what a left-out resource would notify. A command that is meant
// to run on a trigger must not start to run freely because the trigger is gone.
func (l *loader) linkIdle(r *Resource) {
	// The entries may depend on what has left the resource out, so their faults are none.
	for _, node := range source.Items(r.entries.Get(string(Notify))) {
		v, _ := l.evaluation(r.at).Early(node, string(Notify), eval.Eager)
		for _, entry := range value.Items(v) {
			id, _, _ := readEntry(entry, true)
			t := cmp.Or(l.doc.ids.lookup(scopeOf(r.at), id), &target{})
			for _, watcher := range t.members {
				watcher.Watches = true
			}
		}
	}
}

func (s *scope) suggestID(id string) string {
	if !s.doc.evaluator.MayHint() {
		return ""
	}
	return source.DidYouMean(id, resourceSet{s}.Keys())
}
