package schema

import (
	"iter"
	"slices"

	"github.com/trueup-dev/trueup/schema/source"
	"gopkg.in/yaml.v3"
)

// index holds what each full id names.
type index struct {
	targets map[string]*target
	// complete is set once every id is in it.
	complete bool
	// sealed is set once the load is over.
	sealed bool
	// part is set if the state is loaded for one of its machines.
	part *Part
}

// target is what an id names: one resource, the members of a for_each or an include, or
// nothing if `when` left it out.
type target struct {
	id string
	// members are those of the machine that the state is loaded for. machines are the others on which it has any.
	members  []*Resource
	machines []string
	// outputs are those of the kind of another machine's resource.
	outputs []string
	// broad is set for a for_each or an include.
	broad bool
	// byKey and keys are those of a resource's for_each.
	byKey map[string]*Resource
	keys  []string
	// read is set for an include that no `when` has left out.
	read bool

	file *source.File
	mark source.Mark
}

func (t *target) isInclude() bool { return t.broad && t.byKey == nil }

// enclosing gives the includes that an id would lie in, outermost first: a and a[x] for a[x]/b.
func (x *index) enclosing(prefix, id string) iter.Seq[*target] {
	return func(yield func(*target) bool) {
		for i := range len(id) {
			if id[i] != '/' && id[i] != '[' {
				continue
			}
			t := x.targets[prefix+id[:i]]
			if t != nil && t.isInclude() && !yield(t) {
				return
			}
		}
	}
}

// lookup finds an id among the siblings of a scope, then outward.
func (x *index) lookup(s *scope, id string) *target {
	for ; s != nil; s = s.parent {
		t := x.findAnywhere(s.prefix, id)
		if t != nil {
			return t
		}
	}
	return nil
}

// find gives what an id names in the scope with some prefix.
func (x *index) find(prefix, id string) *target {
	if t, ok := x.targets[prefix+id]; ok {
		return t
	}
	// What a left-out include would have held is unknown, so anything in it is left out too.
	for include := range x.enclosing(prefix, id) {
		isElsewhere := include.read && (include.machines != nil || x.part != nil)
		if len(include.members) == 0 && !isElsewhere {
			return include
		}
	}
	return nil
}

// findAnywhere is find, with what the other machines of a part have.
func (x *index) findAnywhere(prefix, id string) *target {
	own := x.targets[prefix+id]
	isOwnResource := own != nil && !own.isInclude()
	if x.part == nil || isOwnResource {
		return x.find(prefix, id)
	}
	entry, isKnown := x.part.entry(prefix, id)
	if !isKnown || (own != nil && entry.ID != own.id) {
		return x.find(prefix, id)
	}
	return x.adopt(entry)
}

// Members lists the resources that a full id names, and reports whether the files have that id.
func (d *Document) Members(id string) ([]*Resource, bool) {
	t := d.ids.find("", id)
	if t == nil {
		return nil, false
	}
	return t.members, true
}

// LeavesOut reports whether a `when` or an empty for_each may be all that keeps a full id from naming a resource.
func (d *Document) LeavesOut(id string) bool {
	if own, ok := d.ids.targets[id]; ok {
		return len(own.members) == 0
	}
	for include := range d.ids.enclosing("", id) {
		if !include.read {
			return true
		}
	}
	return false
}

// Idle lists the resources that `when` leaves out, where it can still be told which object they mean.
func (d *Document) Idle() []*Resource {
	var known []*Resource
	for _, r := range d.idle {
		if r.schema == nil {
			continue
		}
		r.Values = d.values(d.evaluator.Start(r.at, nil), r)
		if r.Spec != nil && !r.NameUnknown {
			known = append(known, r)
		}
	}
	return known
}

// register claims an id, or reports both places that claim it.
func (l *loader) register(id string, f *source.File, mark source.Mark, broad bool) *target {
	if first, taken := l.doc.ids.targets[id]; taken {
		l.lasting.Add(f.Problem(mark.Node(), "duplicate id %q; the first is at %s", id, first.file.Position(first.mark.Node())))
		return nil
	}
	t := &target{id: id, file: f, mark: mark, broad: broad}
	l.doc.ids.targets[id] = t
	return t
}

// makeRoom spares the lists of a state their growth, if its first resources are many.
func (l *loader) makeRoom(resources *yaml.Node) {
	if resources == nil || len(l.doc.ids.targets) > 0 {
		return
	}
	count := len(resources.Content) / 2
	l.doc.ids.targets = make(map[string]*target, count)
	l.doc.Resources = slices.Grow(l.doc.Resources, count)
}
