package schema

import (
	"errors"
	"fmt"
)

// maxEdges bounds what ids that stand for many resources multiply out to.
const maxEdges = 4_000_000

// link turns the entries of requires, before, watch or notify into edges.
func (l *loader) link(e *evaluation, r *Resource, p pair) {
	relation := p.key.Value
	r.Watches = r.Watches || relation == "watch" && !isNull(p.value)
	for _, node := range items(p.value) {
		v, err := e.early(node, relation, false)
		l.report(err)
		for _, entry := range listOf(v) {
			edge := Edge{Relation: relation, file: e.at.file, node: node}
			if err := l.linkEntry(r, entry, edge); err != nil {
				l.report(e.at.file.problem(node, "%s: %v", relation, err))
			}
		}
	}
}

func (l *loader) linkEntry(r *Resource, entry any, edge Edge) error {
	if m, ok := entry.(map[string]any); ok {
		known := []string{"id", "action"}
		if !edge.Triggers() {
			known = known[:1]
		}
		for _, key := range sortedKeys(m) {
			if key != known[0] && key != known[len(known)-1] {
				return errors.New(unknownKey(key, known))
			}
		}
		entry = m["id"]
		edge.Action, _ = text(m["action"]) // no action is the watcher's default
	}
	id, err := text(entry)
	if err != nil {
		return fmt.Errorf("expected an id, not %s", describe(entry))
	}
	t := l.doc.lookup(r.at.scope, id)
	if t == nil {
		return fmt.Errorf("no resource has the id %q%s", id, l.doc.idHint(r.at.scope, id))
	}
	if l.edges += len(t.members); l.edges > maxEdges {
		return errors.New("the files declare more than 4,000,000 orderings between resources, which is the limit")
	}
	for _, other := range t.members {
		first, second := other, r
		if edge.Relation == "before" || edge.Relation == "notify" {
			first, second, edge.Broad = r, other, t.broad
		}
		if first != second || !t.broad {
			edge.After, second.Watches = first, second.Watches || edge.Triggers()
			second.Edges = append(second.Edges, edge)
		}
	}
	return nil
}

// linkIdle marks what a left-out resource would notify. A command that is meant
// to run on a trigger must not start to run freely because the trigger is gone.
func (l *loader) linkIdle(r *Resource) {
	for _, node := range items(find(r.settings, "notify").value) {
		v, _ := l.evaluation(r.at).early(node, "notify", false) // it may depend on what left the resource out
		for _, entry := range listOf(v) {
			if m, ok := entry.(map[string]any); ok {
				entry = m["id"]
			}
			id, _ := text(entry)
			if t := l.doc.lookup(r.at.scope, id); t != nil {
				for _, watcher := range t.members {
					watcher.Watches = true
				}
			}
		}
	}
}

func (d *Document) idHint(s *scope, id string) string {
	if d.hints++; d.hints > 100 {
		return ""
	}
	return DidYouMean(id, resourceSet{d, s}.keys())
}
