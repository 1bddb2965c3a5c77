package graph

import (
	"maps"
	"slices"

	"github.com/trueup-dev/trueup/modules"
)

// Removal is a node that deletes what a state no longer declares.
type Removal struct {
	*Node
	// After holds the keys that the object needed. Those go later.
	After []string
	// Watchers are the resources that its changes used to trigger.
	Watchers []Watcher
}

// AddRemovals appends removals to the sequence, behind all that is declared.
//
// By then the watchers of what they delete have had their turn. So each of those
// gets a rerun, and so does what watches it in turn, or uses its outputs.
func (g *Graph) AddRemovals(removals []Removal) {
	if len(removals) == 0 {
		return
	}
	g.prunes = true
	reruns := newHandlerReruns(g.Nodes)
	byKey := map[string]*Node{}
	for _, removal := range removals {
		g.Nodes = append(g.Nodes, g.register(removal.Node))
		byKey[removal.Key] = removal.Node
	}
	for _, removal := range removals {
		for _, key := range slices.AppendSeq(slices.Clip(removal.After), modules.Above(removal.Key)) {
			later := byKey[key]
			if later != nil && later != removal.Node {
				later.Needs = append(later.Needs, Need{On: removal.Node, Key: key, weak: true})
			}
		}
		for _, w := range removal.Watchers {
			reruns.watch(removal.Node, w)
		}
	}
	for _, first := range InSequence(slices.Collect(maps.Keys(reruns.byFirst))) {
		g.Nodes = append(g.Nodes, g.register(reruns.byFirst[first]))
	}
	g.fixSequence()
}

// Rerun says of which resource a node is another turn.
type Rerun struct {
	Of *Node
	// Inputs are the reruns whose outputs it uses.
	Inputs []*Node
}

type handlerReruns struct {
	byFirst map[*Node]*Node
	// readers holds, for each node, those that use its outputs.
	readers map[*Node][]*Node
}

func newHandlerReruns(declared []*Node) handlerReruns {
	reruns := handlerReruns{byFirst: map[*Node]*Node{}, readers: map[*Node][]*Node{}}
	for _, n := range declared {
		for _, need := range n.Needs {
			if need.UsesOutput() && !n.NameUnknown {
				reruns.readers[need.On] = append(reruns.readers[need.On], n)
			}
		}
	}
	return reruns
}

// of gives a node's rerun.
func (reruns handlerReruns) of(first *Node) *Node {
	if again, ok := reruns.byFirst[first]; ok {
		return again
	}
	again := &Node{
		Resource: first.Resource,
		Module:   first.Module,
		Checked:  first.Checked,
		Location: modules.Location{Aliases: first.Aliases, Spared: first.Spared},
		Key:      first.Key,
		Selected: true,
		Needs:    append(slices.Clone(first.Needs), Need{On: first}),
		Rerun:    &Rerun{Of: first},
	}
	reruns.byFirst[first] = again
	for _, w := range first.Watchers {
		reruns.watch(again, w)
	}
	for _, n := range reruns.readers[first] {
		reader := reruns.of(n)
		reader.Needs = append(reader.Needs, Need{On: again})
		reader.Rerun.Inputs = append(reader.Rerun.Inputs, again)
	}
	return again
}

// watch makes a watcher's rerun react to a cause.
func (reruns handlerReruns) watch(cause *Node, w Watcher) {
	again := reruns.of(w.Node)
	cause.Watchers = append(cause.Watchers, Watcher{Node: again, Action: w.Action})
	again.Needs = append(again.Needs, Need{On: cause})
}
