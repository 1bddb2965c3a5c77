package schema

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"unicode"

	"gopkg.in/yaml.v3"
)

var resourceKeys = []string{"requires", "before", "watch", "notify", "when", "for_each", "key", "tags", "timeout", "retry", "sensitive", "protect"}

// declareResource registers a resource's members under their ids. Their fields wait until every id is known.
func (l *loader) declareResource(entry pair, at *frame) {
	id, err := l.id(entry.key, at, false)
	if l.report(err) {
		return
	}
	// The id's node outlives the others. A copy does not keep the parser's memory from being used for other things.
	entry.key = new(*entry.key)
	settings, errs := at.file.pairs(entry.value, id)
	l.report(errs...)
	id = at.scope.prefix + id
	many := find(settings, "for_each").key != nil
	all := l.register(id, at.file, entry.key, many)
	if all == nil {
		return
	}
	template := Resource{ID: id, id: entry.key, settings: settings}
	if errs == nil || settings != nil {
		l.findKind(&template, at)
	}
	members := l.members(settings, at)
	if !l.count(at, entry.key, len(members)) {
		return
	}
	if len(members) == 0 {
		l.doc.idle = append(l.doc.idle, &Resource{at: at, settings: settings})
	}
	if many {
		all.byKey = make(map[string]*Resource, len(members))
	}
	for _, m := range members {
		r, own := template, all
		r.at = m.at
		if many {
			r.ID = id + "[" + m.key + "]"
			if own = l.register(r.ID, at.file, entry.key, false); own == nil {
				continue
			}
		}
		if !l.judge(&r) {
			l.doc.idle = append(l.doc.idle, &r)
			continue
		}
		r.Index = len(l.doc.Resources)
		l.doc.Resources = append(l.doc.Resources, &r)
		own.members = append(own.members, &r)
		if many {
			all.members, all.order, all.byKey[m.key] = append(all.members, &r), append(all.order, m.key), &r
		}
		for _, group := range at.scope.groups {
			group.members = append(group.members, &r)
		}
	}
}

// id evaluates the id of a resource or the `as` of an include.
func (l *loader) id(n *yaml.Node, at *frame, include bool) (string, error) {
	id, err := l.evaluation(at).key(n)
	if err == nil && (id == "" || include && isNull(n) || strings.ContainsFunc(id, unicode.IsControl)) {
		err = at.file.problem(n, "an id must be text on one line, and not empty")
	}
	return id, err
}

// register claims an id, or reports both places that claim it.
func (l *loader) register(id string, f *file, n *yaml.Node, broad bool) *target {
	if first := l.doc.targets[id]; first != nil {
		l.report(f.problem(n, "duplicate id %q; the first is at %s", id, first.file.position(first.node)))
		return nil
	}
	t := &target{file: f, node: n, broad: broad}
	l.doc.targets[id] = t
	return t
}

// findKind picks out the one key of a resource that is a kind.
func (l *loader) findKind(r *Resource, at *frame) {
	kinds := l.options.Catalog.Kinds
	strays := 0
	for _, p := range r.settings {
		switch key := p.key.Value; {
		case slices.Contains(resourceKeys, key):
		case kinds[key] == nil && !l.loadPlugin(key):
			return
		case kinds[key] == nil:
			strays++
		case r.Kind != "":
			l.report(at.file.problem(p.key, "%s: a resource has one kind, and this has %s and %s", r.ID, r.Kind, key))
		default:
			r.Kind, r.spec, r.kind = key, p, l.schema(key, kinds[key])
			r.specAt = [2]int{p.key.Line, p.key.Column}
		}
	}
	if strays == 0 && r.Kind == "" {
		l.report(at.file.problem(r.id, "%s: a resource needs a kind, such as file or command; `trueup explain` lists them", r.ID))
	}
	for i := 0; strays > 0 && i < len(r.settings); i++ {
		switch key := r.settings[i].key; {
		case slices.Contains(resourceKeys, key.Value) || kinds[key.Value] != nil:
		case r.kind == nil:
			hint := DidYouMean(key.Value, append(sortedKeys(kinds), resourceKeys...))
			if ours := l.options.Catalog.Aliases[key.Value]; ours != "" {
				hint = fmt.Sprintf(" (did you mean %q?)", ours)
			}
			l.report(at.file.problem(key, "%s: unknown kind %q%s; `trueup explain` lists the kinds", r.ID, key.Value, hint))
		case r.kind.Shape.Fields.get(key.Value) != nil:
			l.report(at.file.problem(key, "%s: %q is a field of %s; indent it under that", r.ID, key.Value, r.Kind))
		default:
			l.report(at.file.problem(key, "%s: %s", r.ID, unknownKey(key.Value, resourceKeys)))
		}
	}
}

// judge applies `when`, or keeps it for the run if it needs a secret or an output.
func (l *loader) judge(r *Resource) bool {
	when := find(r.settings, "when").value
	if when == nil {
		return true
	}
	e := l.evaluation(r.at)
	include, err := e.condition(when)
	if errors.Is(err, errUnknown) {
		r.when = when
		return true
	}
	l.report(err)
	return include
}

// completeLiterals evaluates, on every core, the specs that refer to nothing and so share nothing.
func (l *loader) completeLiterals() {
	var group sync.WaitGroup
	all := l.doc.Resources
	for chunk := range slices.Chunk(all, len(all)/runtime.GOMAXPROCS(0)+100) {
		group.Go(func() {
			for _, r := range chunk {
				if r.kind != nil && r.when == nil && r.kind.Shape.Connection == "" && isLiteral(r.spec.value) && l.doc.spend(0) == nil {
					e := l.evaluation(r.at)
					r.Values = e.resource(r)
					r.literal = e.faults == nil
				}
			}
		})
	}
	group.Wait()
}

func isLiteral(n *yaml.Node) bool {
	n = deref(n)
	return n.Value != "template" && !strings.Contains(n.Value, opener) && !slices.ContainsFunc(n.Content, func(n *yaml.Node) bool { return !isLiteral(n) })
}

// complete evaluates a resource's settings and fields, as far as that is possible without a run.
func (l *loader) complete(r *Resource) {
	e := l.evaluation(r.at)
	for _, p := range r.settings {
		l.report(l.setting(e, r, p))
	}
	if r.kind != nil && !r.literal {
		r.Values = e.resource(r)
	}
	r.Late, r.Broken = e.late, l.report(e.faults...) || r.kind == nil
	if r.settings = nil; !r.Late {
		r.spec = pair{}
	}
	for _, use := range e.reads {
		if !slices.Contains(use.from.Wanted, use.output) {
			use.from.Wanted = append(use.from.Wanted, use.output)
		}
		r.Edges = append(r.Edges, Edge{After: use.from, Relation: "output", file: use.file, node: use.node})
	}
}
