package engine

import (
	"maps"
	"slices"

	"github.com/trueup-dev/trueup/engine/report"
)

// A prune comes last, when the watchers of what it deletes have had their turn. So each gets a second one.

// secondTurns holds them by the node of the first turn.
type secondTurns map[*node]*node

// watch makes a node trigger the second turn of another, and that the second turns of its own watchers.
func (turns secondTurns) watch(cause, first *node, action string) {
	second := turns[first]
	if second == nil {
		second = &node{
			Resource: new(*first.Resource), kind: first.kind, checked: first.checked, key: first.key, aliases: first.aliases, first: first, selected: true,
			needs: append(slices.Clone(first.needs), need{on: first}), progress: progress{values: first.values, admitted: true},
		}
		turns[first] = second
		for _, w := range first.watchers {
			turns.watch(second, w.node, w.action)
		}
	}
	cause.watchers, second.needs = append(cause.watchers, watcher{second, action}), append(second.needs, need{on: cause})
}

// addSecondTurns appends those that the removals can trigger.
func (r *run) addSecondTurns(removals []*node) {
	turns := secondTurns{}
	for _, n := range removals {
		for _, w := range n.stray.Watchers {
			if members, _ := r.doc.Members(w.ID); len(members) == 1 && r.nodes[members[0].Index].kind.Info().Actions != nil {
				turns.watch(n, r.nodes[members[0].Index], w.Action)
			}
		}
	}
	for _, first := range inSequence(slices.Collect(maps.Keys(turns))) {
		turns[first].Index, r.nodes = len(r.nodes), append(r.nodes, turns[first])
	}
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
