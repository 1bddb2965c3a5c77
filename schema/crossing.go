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
)

// Ref is what an id stands for on one machine: a resource, or the members of a for_each or an include that lie there.
type Ref struct {
	Machine string `json:"machine"`
	ID      string `json:"id"`
}

// Crossing marks a resource that only carries news between machines.
type Crossing struct {
	Ref
	// Export is set if it tells others of this machine's Ref. Otherwise it is an import, and waits to hear of another's.
	Export *Export
	// outputs are those that the kind of an import has.
	outputs []string
}

// IsImport reports whether a resource stands for some of another machine.
func (r *Resource) IsImport() bool { return r.Crossing != nil && r.Crossing.Export == nil }

// imports gives a resource for each other machine on which a target has any. Once the load is over, no new one is made.
func (d *Document) imports(t *target) []*Resource {
	var all []*Resource
	for _, machine := range t.machines {
		ref := Ref{Machine: machine, ID: t.id}
		if d.imported[ref] == nil && !d.ids.sealed {
			r := d.Append(Synthetic{ID: t.id, Origin: machine, Dir: d.Dir})
			r.Crossing = &Crossing{Ref: ref, outputs: t.outputs}
			d.imported[ref] = r
		}
		if d.imported[ref] != nil {
			all = append(all, d.imported[ref])
		}
	}
	return all
}

// addExports adds a resource for each id that other machines wait for, after those that the id stands for here.
func (l *loader) addExports() {
	d := l.doc
	for i, export := range d.Part.Exports {
		r := d.Append(Synthetic{ID: "(what watches " + export.ID + " elsewhere)", Origin: d.machine, Dir: d.Dir})
		r.Crossing = &Crossing{Ref: Ref{Machine: d.machine, ID: export.ID}, Export: &d.Part.Exports[i]}
		edge := Edge{Relation: Requires}
		if export.Watched {
			edge.Relation = Watch
		}
		members, _ := d.Members(export.ID)
		if len(members) == 0 {
			for _, first := range l.membersOrWaveBefore(export.ID, d.Part.Links) {
				r.comeAfter(first, Edge{Relation: Serial})
			}
		}
		for _, member := range members {
			r.comeAfter(member, edge)
			for _, output := range export.Wanted {
				member.Wanted = lists.AppendNew(member.Wanted, output)
			}
		}
		d.ids.targets[r.ID] = &target{id: r.ID, members: []*Resource{r}}
	}
}

// Link is an order that is written elsewhere than on the later resource: `before` or `notify` from another machine, or `serial`.
type Link struct {
	From string `json:"from"`
	// Machines are those on which From has resources.
	Machines []string `json:"machines"`
	To       string   `json:"to"`
	Relation Relation `json:"relation"`
	Action   string   `json:"action,omitempty"`
}

// addLink records a link of a whole state for each machine at its far end. near, if set, gets it too, as a receipt.
func (l *loader) addLink(link Link, to *target, near string) {
	all := &l.doc.spread
	if all.links == nil {
		all.links = map[string][]Link{}
	}
	for _, machine := range lists.AppendNew(slices.Clip(to.allMachines()), near) {
		all.links[machine] = append(all.links[machine], link)
	}
}

// collectLinks finds the `before` and `notify` entries of a whole state that cross machines. Those of a resource
// that is left out count too, since a command that waits for a trigger must not run freely for the lack of one.
func (l *loader) collectLinks() {
	for _, r := range slices.Concat(l.doc.Resources, l.doc.idle, l.doc.spread.foreign) {
		if r.Crossing != nil {
			continue
		}
		for _, relation := range []Relation{Before, Notify} {
			l.collectEntries(r, r.at, r.entries.Find(string(relation)))
		}
	}
	for _, env := range l.allEnvelopes {
		for _, r := range slices.Concat(env.members, env.foreign) {
			l.collectEntries(r, env.at, env.settings.Find(string(Before)))
		}
	}
}

// collectEntries leaves the faults of the entries to the part of the resource's own machine.
func (l *loader) collectEntries(r *Resource, at *eval.Frame, p source.Pair) {
	own := scopeOf(r.at).Machine
	for _, node := range source.Items(p.Value) {
		v, _ := l.evaluation(at).Early(node, p.Key.Value, eval.Eager)
		for _, entry := range value.Items(v) {
			id, action, _ := readEntry(entry, true)
			t := l.doc.ids.lookup(scopeOf(at), id)
			crosses := t != nil && slices.ContainsFunc(t.allMachines(), func(machine string) bool { return machine != own })
			if crosses {
				l.addLink(Link{From: r.ID, Machines: []string{own}, To: t.id, Relation: Relation(p.Key.Value), Action: action}, t, own)
			}
		}
	}
}

// checkLink requires that the other machines of a target have been told of a `before` or a `notify` in a part.
func (l *loader) checkLink(r *Resource, to *target) error {
	if l.doc.Part == nil || len(to.machines) == 0 || l.toldLinks[[2]string{r.ID, to.id}] {
		return nil
	}
	return errUnforeseen(fmt.Sprintf("the order of %s before %s", r.ID, to.id))
}

// applyLinks gives the resources at the end of some links their edges.
func (l *loader) applyLinks(links []Link) {
	for _, link := range links {
		to := cmp.Or(l.doc.ids.targets[link.To], &target{})
		// A wave that `when` has emptied still passes on the failure of the one before.
		if len(to.members) == 0 && link.Relation != Serial {
			continue
		}
		firsts := l.firstsOf(link, links)
		l.count.edges += len(firsts) * len(to.members)
		if l.count.edges > maxEdges {
			l.report(errTooManyEdges)
			return
		}
		for _, r := range to.members {
			for _, first := range firsts {
				r.comeAfter(first, Edge{Relation: link.Relation, Action: link.Action, Broad: to.broad})
			}
		}
	}
}

// firstsOf gives the resources at the start of one of some links.
func (l *loader) firstsOf(link Link, links []Link) []*Resource {
	others := slices.DeleteFunc(slices.Clone(link.Machines), func(machine string) bool { return machine == l.doc.machine })
	firsts := l.doc.imports(&target{id: link.From, machines: others})
	isAlsoHere := len(others) < len(link.Machines)
	if link.Relation == Serial && isAlsoHere {
		firsts = append(firsts, l.membersOrWaveBefore(link.From, links)...)
	}
	return firsts
}

// membersOrWaveBefore gives this machine's resources with an id. For a use of an include with `serial` that has none, it gives what they would wait for.
func (l *loader) membersOrWaveBefore(id string, links []Link) []*Resource {
	members, _ := l.doc.Members(id)
	if len(members) > 0 {
		return members
	}
	for _, link := range links {
		if link.To == id && link.Relation == Serial {
			for _, first := range l.firstsOf(link, links) {
				members = lists.AppendNew(members, first)
			}
		}
	}
	return members
}

// series is the uses of an include with `serial`.
type series struct {
	size int
	uses []*target
}

// readSerial starts the series of an include, if it has `serial` and the state is loaded as a whole.
func (l *loader) readSerial(settings source.Pairs, at *eval.Frame) *series {
	node := settings.Get("serial")
	if node == nil || l.doc.Part != nil {
		return nil
	}
	v, err := l.evaluation(at).Early(node, "serial", eval.Eager)
	size, _ := value.AsNumber(v).(int)
	switch {
	case err != nil:
	case size < 1:
		err = fmt.Errorf("serial: expected a whole number from 1, not %s", value.Describe(v))
	case !settings.Has("for_each") || !settings.Has("as"):
		err = errors.New("serial takes the members of a for_each a few at a time, so the include needs `for_each` and `as`")
	}
	if err != nil {
		l.halt(at.File.Place(node, err))
		return nil
	}
	s := &series{size: size}
	l.series = append(l.series, s)
	return s
}

// linkSeries puts each use of an include after all those of the wave before. A use that has no resources takes no place in a wave.
func (l *loader) linkSeries() {
	for _, s := range l.series {
		uses := slices.DeleteFunc(s.uses, func(t *target) bool { return len(t.allMachines()) == 0 })
		var before []*target
		for wave := range slices.Chunk(uses, s.size) {
			for _, use := range wave {
				for _, first := range before {
					l.doc.HasSerial = true
					l.addLink(Link{From: first.id, Machines: first.allMachines(), To: use.id, Relation: Serial}, use, use.allMachines()[0])
				}
			}
			before = wave
		}
	}
}

// importedSet is a resource of another machine that has a for_each: a mapping from key to outputs.
type importedSet struct {
	doc *Document
	of  *target
}

func (s importedSet) Keys() []string { return s.of.keys }

func (s importedSet) member(key string) *target {
	return &target{id: s.of.id + "[" + key + "]", machines: s.of.machines, outputs: s.of.outputs}
}

func (s importedSet) Get(_ *eval.Evaluation, key string) (any, bool, error) {
	if !slices.Contains(s.of.keys, key) {
		return nil, false, nil
	}
	return s.doc.importedOutputs(s.member(key))
}

// importedOutputs gives the outputs of one resource of another machine.
func (d *Document) importedOutputs(t *target) (any, bool, error) {
	imports := d.imports(t)
	if imports == nil {
		return nil, true, &eval.InputError{Err: fmt.Errorf("the files do not show that %s comes first; add it to `requires`", t.id)}
	}
	// A link may have made it before its outputs were of interest.
	imports[0].Crossing.outputs = t.outputs
	return outputSet{imports[0]}, true, nil
}
