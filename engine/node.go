package engine

import (
	"slices"
	"strings"
	"time"

	"github.com/trueup-dev/trueup/engine/graph"
	"github.com/trueup-dev/trueup/engine/journal"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/schema"
)

// node is how far one of the graph's nodes has come in a run.
type node struct {
	*graph.Node
	// conflict is why it must fail: the graph's reason, or that it and another would undo each other.
	conflict string
	// yields is set for an orphan that a declared resource would put back.
	yields bool

	turn     turn
	values   values
	read     read
	attempts attempts
	deferral deferral
	triggers triggers
	outcome  outcome
}

func (n *node) init(of *graph.Node) {
	n.Node = of
	n.conflict = of.Conflict
	n.values.unavailable = of.Checked.Unavailable
	n.values.admitted = of.Rerun != nil
	if of.IsGate() {
		n.values.Values = &schema.Values{}
	} else {
		n.values.Values = &of.Values
	}
}

// turn is a node's place in the scheduler.
type turn struct {
	// waiting counts those that must finish first and have not.
	waiting int
	// held are nodes that wait for it though the graph does not say so.
	held     []*node
	finished bool
	// wasHeldToLast is set once it has waited for all else that could go on.
	wasHeldToLast bool
}

// values is a node's spec, as far as the run has been able to evaluate it.
type values struct {
	// Values are replaced, and never changed.
	*schema.Values
	// final is set once nothing in them is unknown.
	final bool
	// waitsFor names what the unknown ones wait for.
	waitsFor []string
	// admitted is set once a name that waited for an output is known and registered.
	admitted bool
	// unavailable is set if its kind could not be asked about it.
	unavailable *modules.Failure
}

func (v *values) isUnavailable() bool { return v.unavailable != nil }

// read is the latest plan of a node that has not been acted on.
type read struct {
	plan *modules.Plan
	// fresh is set if it was read at the node's turn. A prefetched plan holds only until something changes.
	fresh bool
	// spared are the uses that it was found to remove, and has been told to leave.
	spared []use
}

type attempts struct {
	failed int
	// stale counts those that were planned again because the object had changed after it was read.
	stale int
	// touched is set once one may have changed something.
	touched bool
}

// triggers is a node's part in reactions: first as a watcher, then as a cause.
type triggers struct {
	// owed are those that its plan reacts to.
	owed []journal.Trigger
	// causes are the resources that triggered it in this run. Of those, doubtful are deferred.
	causes   []string
	doubtful int
	// saved is set once the backup has its declaration.
	saved bool

	// recorded are those that its own change was the first to record.
	recorded []recordedTrigger
	// watchersSaved is set once the backup has its watchers.
	watchersSaved bool
}

// outcome is the plan that a node has taken, and how that went.
type outcome struct {
	modules.Plan
	status  report.Status
	failure *modules.Failure
	// placed is set if the failure is one of evaluation, whose message has its position already.
	placed bool
	// blockedBy is the failed resource that caused it to be skipped.
	blockedBy *node
	// culprit is, for an import that has failed, the resource at the root of that.
	culprit string
	// removes holds the keys of what it deletes beside its object.
	removes []string
	// affects is what a pending barrier may change, if that has a bound.
	affects *modules.Extent
	// doubtedFor is the pending work that makes its plan provisional.
	doubtedFor *node
	// recheck is set if its plan is firm, but work that cannot be wholly known comes before it.
	recheck bool
	// newlyOwned is set if this run has recorded its object as the state's own.
	newlyOwned bool
	// lostOutputs is why the sensitive outputs of its last run cannot be read, if they cannot.
	lostOutputs error
	elapsed     time.Duration
	// quiet keeps it out of the report, and hidden is set if the report has hidden any of its values.
	quiet, hidden bool
}

// looksSettled reports whether a node's latest read has found nothing to do.
func (n *node) looksSettled() bool {
	plan := n.read.plan
	return plan != nil && plan.Error == nil && (plan.Action == "" || plan.Action == modules.None)
}

func (n *node) isPending() bool { return n.outcome.status == report.Pending }

func (n *node) isDeferred() bool { return n.isPending() && n.outcome.Action == modules.Deferred }

// idleRerun reports whether a node is a rerun that nothing has set off.
func (r *run) idleRerun(n *node) bool {
	if n.Rerun == nil || n.triggers.causes != nil {
		return false
	}
	for input := range r.each(n.Rerun.Inputs) {
		if !input.outcome.quiet {
			return false
		}
	}
	return true
}

// latestTurn is the turn of a resource whose outputs a reader uses.
func (r *run) latestTurn(reader *node, first *graph.Node) *node {
	if reader.Rerun == nil {
		return r.own(first)
	}
	for input := range r.each(reader.Rerun.Inputs) {
		if input.Rerun.Of == first && !input.outcome.quiet {
			return input
		}
	}
	return r.own(first)
}

// standsIn reports whether a node is a rerun whose first turn had nothing to tell. The report then shows only the rerun.
func (r *run) standsIn(n *node) bool {
	if n.Rerun == nil || n.outcome.quiet {
		return false
	}
	first := &r.own(n.Rerun.Of).outcome
	return first.status == report.Unchanged && first.Notice == ""
}

// label is a node's id in the report and in a saved plan.
func (r *run) label(n *node) string {
	if n.Rerun == nil || r.standsIn(n) {
		return n.ID
	}
	return n.ID + " (after the prune)"
}

// listed names a few of many.
func listed(ids []string) string { return report.Listed(ids, 3) }

// joinParts joins those parts of a reason that are not empty.
func joinParts(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}
