package graph

import (
	"fmt"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/schema"
)

// Each machine of a state runs its own sequence, and waits for the others only where the files say so. That ends
// only if all those sequences are parts of one, which Interleave finds.

// Machine is the graph of one machine of several.
type Machine struct {
	*Graph
	Name string
	// After, if set, is what must be done before the machine can be reached at all.
	After []schema.Ref
}

// Turn is a node with the index of its machine.
type Turn struct {
	*Node
	Machine int
}

// interleaving is the work of Interleave.
type interleaving struct {
	machines []Machine
	byName   map[string]int
	// queues holds the nodes that each machine has still to place, in its own order.
	queues [][]*Node
	placed map[*Node]bool
	// blocked holds the machines whose next node waits for a node.
	blocked map[*Node][]int
	// progress holds how many of a node's prerequisites are known to be placed, and firsts those prerequisites.
	progress map[*Node]int
	firsts   map[*Node][]Turn
	sequence []Turn
}

func newInterleaving(machines []Machine) *interleaving {
	x := &interleaving{
		machines: machines,
		byName:   map[string]int{},
		placed:   map[*Node]bool{},
		blocked:  map[*Node][]int{},
		progress: map[*Node]int{},
		firsts:   map[*Node][]Turn{},
	}
	for i, m := range machines {
		x.byName[m.Name] = i
		x.queues = append(x.queues, slices.Clone(m.Sequence))
	}
	return x
}

// Interleave gives one sequence of the resources of all machines. It keeps each machine's own order unless that would
// have two wait for each other, and fails if the files themselves do.
func Interleave(machines []Machine) ([]Turn, error) {
	x := newInterleaving(machines)
	for i := range machines {
		x.advance(i)
	}
	for i := range machines {
		for len(x.queues[i]) > 0 {
			if err := x.unblock(Turn{x.queues[i][0], i}); err != nil {
				return nil, err
			}
		}
	}
	return slices.DeleteFunc(x.sequence, func(t Turn) bool { return t.Crossing != nil }), nil
}

// members lists the nodes that a ref stands for.
func (x *interleaving) members(ref schema.Ref) []Turn {
	i, isKnown := x.byName[ref.Machine]
	if !isKnown {
		return nil
	}
	resources, _ := x.machines[i].Doc.Members(ref.ID)
	turns := make([]Turn, len(resources))
	for j, r := range resources {
		turns[j] = Turn{x.machines[i].Of(r), i}
	}
	return turns
}

func (x *interleaving) prerequisites(t Turn) []Turn {
	if t.IsImport() {
		return x.members(t.Crossing.Ref)
	}
	var all []Turn
	for _, ref := range x.machines[t.Machine].After {
		all = append(all, x.members(ref)...)
	}
	for _, need := range t.Needs {
		all = append(all, Turn{need.On, t.Machine})
	}
	return all
}

// awaited gives a prerequisite of a node that is not placed yet, if there is one.
func (x *interleaving) awaited(t Turn) (Turn, bool) {
	firsts, isKnown := x.firsts[t.Node]
	if !isKnown {
		firsts = x.prerequisites(t)
		x.firsts[t.Node] = firsts
	}
	for ; x.progress[t.Node] < len(firsts); x.progress[t.Node]++ {
		first := firsts[x.progress[t.Node]]
		if !x.placed[first.Node] {
			return first, true
		}
	}
	return Turn{}, false
}

// advance places a machine's nodes in their own order for as long as it can, and then those of the machines that this frees.
func (x *interleaving) advance(machine int) {
	free := []int{machine}
	for ; len(free) > 0; free = free[1:] {
		i := free[0]
		for ; len(x.queues[i]) > 0; x.queues[i] = x.queues[i][1:] {
			next := Turn{x.queues[i][0], i}
			first, waits := x.awaited(next)
			if waits {
				x.blocked[first.Node] = append(x.blocked[first.Node], i)
				break
			}
			free = append(free, x.place(next)...)
		}
	}
}

// place adds a node to the sequence, unless it is in it, and gives the machines that have waited for it.
func (x *interleaving) place(t Turn) []int {
	if x.placed[t.Node] {
		return nil
	}
	x.placed[t.Node] = true
	x.sequence = append(x.sequence, t)
	return x.blocked[t.Node]
}

// unblock follows what a node waits for to a machine that could go on out of its own order. There it places the first node that can be.
func (x *interleaving) unblock(t Turn) error {
	var path []Turn
	for waits := true; waits; {
		start := slices.Index(path, t)
		if start >= 0 {
			return x.cycle(path[start:])
		}
		path = append(path, t)
		t, waits = x.awaited(t)
	}
	machine := path[len(path)-1].Machine
	for _, n := range x.queues[machine] {
		_, waits := x.awaited(Turn{n, machine})
		if x.placed[n] || waits {
			continue
		}
		for _, freed := range x.place(Turn{n, machine}) {
			x.advance(freed)
		}
		break
	}
	x.advance(machine)
	return nil
}

func (x *interleaving) cycle(path []Turn) error {
	resources := slices.DeleteFunc(path, func(t Turn) bool { return t.Crossing != nil })
	var names []string
	for _, t := range append(resources, resources[0]) {
		names = append(names, fmt.Sprintf("%s on %s", t.ID, x.machines[t.Machine].Name))
	}
	return resources[0].Problem("", "dependency cycle across machines, in which each waits for the next: "+strings.Join(names, ", "))
}
