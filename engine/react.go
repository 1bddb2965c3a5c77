package engine

import (
	"maps"
	"slices"

	"github.com/trueup-dev/trueup/engine/report"
)

// A prune comes last, when the watchers of what it deletes have had their turn. So each gets a second one,
// and so does what watches those in turn, or uses their outputs.

type secondTurns struct {
	byFirst map[*node]*node
	// readers holds, for each node, those that use its outputs.
	readers map[*node][]*node
}

// addSecondTurns appends those that the removals can set off.
func (r *run) addSecondTurns(removals []*node) {
	turns := secondTurns{map[*node]*node{}, map[*node][]*node{}}
	for _, n := range r.nodes {
		for _, need := range n.needs {
			if need.usesOutput() && !n.Unlocated {
				turns.readers[need.on] = append(turns.readers[need.on], n)
			}
		}
	}
	for _, n := range removals {
		for _, w := range n.stray.Watchers {
			if members, _ := r.doc.Members(w.ID); len(members) == 1 && r.nodes[members[0].Index].kind.Info().Actions != nil {
				turns.watch(n, r.nodes[members[0].Index], w.Action)
			}
		}
	}
	for _, first := range inSequence(slices.Collect(maps.Keys(turns.byFirst))) {
		second := turns.byFirst[first]
		second.Index, r.nodes = len(r.nodes), append(r.nodes, second)
	}
}

// of gives a node's second turn.
func (turns secondTurns) of(first *node) *node {
	if turns.byFirst[first] != nil {
		return turns.byFirst[first]
	}
	second := &node{
		Resource: new(*first.Resource), kind: first.kind, checked: first.checked, key: first.key, aliases: first.aliases, first: first, selected: true,
		needs: append(slices.Clone(first.needs), need{on: first}), progress: progress{values: first.values, admitted: true},
	}
	turns.byFirst[first] = second
	for _, w := range first.watchers {
		turns.watch(second, w.node, w.action)
	}
	for _, reader := range turns.readers[first] {
		again := turns.of(reader)
		again.needs, again.inputs = append(again.needs, need{on: second}), append(again.inputs, second)
	}
	return second
}

func (turns secondTurns) watch(cause, first *node, action string) {
	second := turns.of(first)
	cause.watchers, second.needs = append(cause.watchers, watcher{second, action}), append(second.needs, need{on: cause})
}

// idleTurn reports whether a node is a second turn that nothing has set off.
func (n *node) idleTurn() bool {
	return n.first != nil && n.causes == nil && !slices.ContainsFunc(n.inputs, func(input *node) bool { return !input.quiet })
}

// latest is the turn of a resource whose outputs a node uses.
func (n *node) latest(first *node) *node {
	for _, input := range n.inputs {
		if input.first == first && !input.quiet {
			return input
		}
	}
	return first
}

// standsIn reports whether a node is a second turn whose first had nothing to tell. The report then shows only the second.
func (n *node) standsIn() bool {
	return n.first != nil && !n.quiet && n.first.status == report.Unchanged && n.first.outcome.Notice == ""
}

// label is a node's id in the report and in a saved plan.
func (n *node) label() string {
	if n.first == nil || n.standsIn() {
		return n.ID
	}
	return n.ID + " (after the prune)"
}
