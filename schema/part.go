package schema

import (
	"slices"

	"github.com/trueup-dev/trueup/schema/inventory"
)

// Part is the share that one machine has of a state with several. With the files, it is all that the machine needs to load that.
type Part struct {
	Machine string `json:"machine"`
	// Routes are the uses of includes that lead to it. Elsewhere are those in its own files that lead away.
	Routes    map[string]inventory.Placement `json:"routes"`
	Elsewhere []string                       `json:"elsewhere,omitempty"`
	// Partial is that of the whole state, and LeftOut the ids of the includes that make it so.
	Partial bool     `json:"partial,omitzero"`
	LeftOut []string `json:"left_out,omitempty"`
	Links   []Link   `json:"links,omitempty"`
	// Entries holds what the whole state has said of each id that a load on the controller has asked about.
	Entries map[string]Entry `json:"entries,omitempty"`

	// Exports and Order follow from the parts of all machines, so the controller fills them in last.
	Exports []Export `json:"exports,omitempty"`
	// Order lists the machine's ids, if it must take them in another order than it would by itself.
	Order []string `json:"order,omitempty"`

	// whole is nil on the machine itself.
	whole *Document
}

// Entry is what a whole state knows of an id.
type Entry struct {
	// ID is the one that was asked about, or that of an include which may hold it.
	ID       string   `json:"id"`
	Machines []string `json:"machines,omitempty"`
	Broad    bool     `json:"broad,omitzero"`
	// IsResource is set unless it is an include. Keys are then those of its for_each, and Outputs those of its kind.
	IsResource bool     `json:"is_resource,omitzero"`
	Keys       []string `json:"keys,omitempty"`
	Outputs    []string `json:"outputs,omitempty"`
}

// Export is an id of a machine that others wait for.
type Export struct {
	ID string `json:"id"`
	// Wanted are the outputs that they read.
	Wanted []string `json:"wanted,omitempty"`
	// Watched is set if its changes trigger one of their resources.
	Watched bool `json:"watched,omitzero"`
	// Needed is set if it is a prerequisite of something that is selected, and so is selected too.
	Needed bool `json:"needed,omitzero"`
}

// PartOf gives a machine's part of a whole state.
func (d *Document) PartOf(machine string) *Part {
	return &Part{
		Machine:   machine,
		Routes:    d.spread.routes[machine],
		Elsewhere: d.spread.elsewhere[machine],
		Partial:   d.Partial,
		LeftOut:   d.spread.leftOut,
		Links:     d.spread.links[machine],
		Entries:   map[string]Entry{},
		whole:     d,
	}
}

// entry tells of an id, as it is written in the scope with some prefix.
func (p *Part) entry(prefix, id string) (Entry, bool) {
	key := prefix + "\n" + id
	entry, isKnown := p.Entries[key]
	if isKnown || p.whole == nil {
		return entry, isKnown
	}
	t := p.whole.ids.find(prefix, id)
	if t == nil {
		return Entry{}, false
	}
	entry = Entry{ID: t.id, Machines: t.allMachines(), Broad: t.broad, IsResource: !t.isInclude(), Keys: t.keys, Outputs: t.outputs}
	if entry.IsResource && len(t.members) > 0 {
		entry.Outputs = outputSet{t.members[0]}.Keys()
	}
	p.Entries[key] = entry
	return entry, true
}

// allMachines lists those on which a target of a whole state has resources.
func (t *target) allMachines() []string {
	if len(t.members) == 0 {
		return t.machines
	}
	return append(slices.Clip(t.machines), Controller)
}

// adopt gives the target of an id that the whole state has, with what lies on other machines added to what this part has of it.
func (x *index) adopt(entry Entry) *target {
	t := x.targets[entry.ID]
	if t == nil {
		t = &target{id: entry.ID, broad: entry.Broad}
		if entry.IsResource && entry.Broad {
			t.byKey = map[string]*Resource{}
		}
		t.keys = entry.Keys
	}
	t.machines = slices.DeleteFunc(slices.Clone(entry.Machines), func(machine string) bool { return machine == x.part.Machine })
	t.outputs = entry.Outputs
	return t
}

func (l *loader) adoptPart(part *Part) {
	l.doc.machine = part.Machine
	l.elsewhere = map[string]bool{}
	for _, route := range part.Elsewhere {
		l.elsewhere[route] = true
	}
	l.toldLinks = map[[2]string]bool{}
	for _, link := range part.Links {
		l.toldLinks[[2]string{link.From, link.To}] = true
	}
}

// completePart adds what the files of a machine's own resources do not say.
func (l *loader) completePart() {
	part := l.doc.Part
	if part == nil {
		l.applyLinks(l.doc.spread.links[Controller])
		return
	}
	l.applyLinks(part.Links)
	l.addExports()
	// A prune must spare what an include has made that `when` now leaves out.
	l.doc.Partial = l.doc.Partial || part.Partial
	for _, id := range part.LeftOut {
		if l.doc.ids.targets[id] == nil {
			l.doc.ids.targets[id] = &target{id: id, broad: true}
		}
	}
}
