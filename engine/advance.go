package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules"
)

// advance takes a node whose preds have finished one step further.
func (r *run) advance(ctx context.Context, n *node) {
	if n.Resource == nil {
		n.passGate()
		r.finish(n, report.Unchanged)
		return
	}
	switch blocker := n.blocker(); {
	case !n.selected:
		r.finish(n, report.Unchanged)
	case n.idleTurn():
		n.quiet = true
		r.finish(n, report.Unchanged)
	case n.yields:
		r.inventory.Drop(n.stray.Key)
		n.quiet = true
		r.finish(n, report.Unchanged)
	case n.conflict != "":
		n.failure = &modules.Failure{Message: n.conflict}
		r.finish(n, report.Failed)
	case blocker != nil:
		n.blockedBy = blocker
		r.skip(n, "its prerequisite "+blocker.ID+" failed")
	case ctx.Err() != nil:
		r.stopped(n, "the run was interrupted")
	case r.anyFailed && r.FailFast:
		r.stopped(n, "--fail-fast stopped the run")
	case n.onlyReacts && r.journal.Owed(n.key) == nil:
		n.quiet = true
		r.finish(n, report.Unchanged)
	default:
		n.lookBack()
		if (n.stray == nil || r.mayPrune(n)) && r.prepare(ctx, n) && r.rehearsed(n) {
			r.consider(ctx, n)
		}
	}
}

// stopped ends a node that may not go on. One that has failed an attempt has failed.
func (r *run) stopped(n *node, reason string) {
	if n.attempts > 0 {
		r.finish(n, report.Failed)
	} else {
		r.skip(n, reason)
	}
}

// blocker is the failed resource that a node's prerequisites lead back to.
func (n *node) blocker() *node {
	for _, need := range n.needs {
		if need.on.status == report.Failed {
			return need.on
		}
		if need.on.blockedBy != nil {
			return need.on.blockedBy
		}
	}
	return nil
}

// consider has a node read, unless its last read still holds, and then acts on the plan.
func (r *run) consider(ctx context.Context, n *node) {
	if !n.fresh {
		unprobed := n.plan != nil && n.plan.Action == modules.Deferred && n.plan.Guarded && !r.NoExec
		if r.disturbed || unprobed {
			n.plan = nil
		}
	}
	if n.plan == nil {
		r.toRead = append(r.toRead, n)
		return
	}
	plan := *n.plan
	plan.Action = cmp.Or(plan.Action, modules.None)
	n.plan, n.fresh, n.triggers = nil, false, r.journal.Owed(n.key)
	if n.stray != nil {
		plan = prunePlan(n, plan)
	}
	if plan.Error != nil && plan.Error.NotStarted {
		r.stopped(n, plan.Error.Message)
	} else if plan.Prepares && !r.Apply {
		r.postpone(n, plan.Reason)
	} else if reason, later := n.mustWait(plan); later {
		r.postpone(n, reason)
	} else {
		r.vet(ctx, n, plan)
	}
}

// vet accepts a plan, unless it takes what is in use or protected, or is not permitted.
func (r *run) vet(ctx context.Context, n *node, plan modules.Plan) {
	again, inUse := r.spare(n, plan)
	if again {
		r.toRead = append(r.toRead, n)
		return
	}
	failure := cmp.Or(plan.Error, r.checkProtection(n, plan), inUse, r.checkPermission(n, plan))
	if failure != nil {
		r.failed(ctx, n, failure)
	} else if !r.collides(n, plan) {
		r.accept(n, plan)
	}
}

// collides holds a node back if another is about to change something that its
// plan changes too, in a way that the graph could not foresee. It is then read again.
func (r *run) collides(n *node, plan modules.Plan) bool {
	for _, effect := range plan.Effects {
		if other := r.writing[effect.Key]; other != nil && other != n && !other.finished && plan.Action.Works() {
			other.next, n.waiting = append(other.next, n), 1
			return true
		}
	}
	for i := 0; plan.Action.Works() && i < len(plan.Effects); i++ {
		r.writing[plan.Effects[i].Key] = n
	}
	return false
}

func listed(ids []string) string { return report.Listed(ids, 3) }

// accept takes a plan as the node's outcome, and queues its work.
func (r *run) accept(n *node, plan modules.Plan) {
	plan.Provisional = plan.Provisional || n.behind != nil || plan.Probed && n.unsettled != nil
	for _, need := range n.needs {
		on := need.on
		plan.Provisional = plan.Provisional || on.outcome.Provisional && need.edge != nil && need.edge.Triggers()
		if plan.Probed && plan.Action == modules.None && on.status == report.Pending {
			plan.Notice = "its guard declines now, but may not once " + on.ID + " is applied"
		}
	}
	if n.spared != nil {
		plan.Reason = strings.Trim(plan.Reason+"; "+n.sparedForOthers(), "; ")
	}
	for _, field := range n.values.Unknown {
		if plan.Action.Works() && !slices.ContainsFunc(plan.Changes, func(c modules.Change) bool { return c.Path == field }) {
			plan.Changes = append(plan.Changes, modules.Added(field, modules.KnownAfterApply))
		}
	}
	switch {
	case plan.Action.Works():
		for old, renamed := range plan.Renames {
			r.journal.CopySecrets(old, renamed)
		}
		n.outcome, n.removes = plan, removalsOf(n, plan)
		r.toApply = append(r.toApply, n)
	case n.touched: // an attempt that failed has done the work all the same
		r.succeed(n, report.Changed)
	default:
		n.outcome = plan
		r.succeed(n, report.Unchanged)
	}
}

// failed tries a node again if it has attempts left, and otherwise ends it.
func (r *run) failed(ctx context.Context, n *node, failure *modules.Failure) {
	const maxRereads = 3
	n.failure = failure
	if failure.Stale && n.rereads < maxRereads {
		n.rereads++
		r.ready = append(r.ready, n)
		return
	}
	if n.attempts++; n.attempts >= n.Attempts || !r.Apply && failure.Missing != "" {
		r.finish(n, report.Failed)
		return
	}
	r.sleeping++
	r.Live.Status(n.ID, fmt.Sprintf("attempt %d of %d failed; waiting", n.attempts, n.Attempts))
	go func() {
		select {
		case <-time.After(n.Delay):
		case <-ctx.Done():
		}
		r.results <- func() {
			r.sleeping--
			r.secrets.forgetFailures()
			r.ready = append(r.ready, n)
		}
	}()
}
