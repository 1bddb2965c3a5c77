package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/trueup-dev/trueup/engine/graph"
	"github.com/trueup-dev/trueup/engine/planfile"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/schema/source"
)

// planner takes each node from its turn to a plan that can be applied, or to the reason why there is none.
type planner struct {
	*run
	scheduler *scheduler
	resolver  *resolver
	reader    *reader
	simulator *simulator
	pruner    *pruner
	uses      *uses
	recorder  *recorder
	applier   *applier

	// saved is set if the run is held to a saved plan.
	saved *planfile.Guard
	// writing holds, by key, the last resource that was planned to change it.
	writing map[string]*node
}

// advance takes a node whose turn has come one step further. Each step that cannot be taken yet gives it another turn.
func (p *planner) advance(ctx context.Context, n *node) {
	if n.IsGate() {
		p.passGate(n)
		p.scheduler.finish(n, report.Unchanged)
		return
	}
	if p.endsUnread(ctx, n) {
		return
	}
	p.lookBack(n)
	if n.Pruned && !p.mayPrune(n) {
		return
	}
	if !p.hasValues(ctx, n) {
		return
	}
	if !p.simulator.cleared(n) {
		return
	}
	if !p.readHolds(n) {
		n.read.plan = nil
		p.reader.read(n)
		return
	}
	p.judge(ctx, n)
}

// endsUnread ends a node that is not to be looked at, and reports whether it has.
func (p *planner) endsUnread(ctx context.Context, n *node) bool {
	s := p.scheduler
	blocker := p.blocker(n, anyNeed)
	switch {
	case !n.Selected:
		// A failure must reach the next wave, also through one that the run leaves out.
		n.outcome.blockedBy = p.blocker(n, graph.Need.IsSerial)
		s.finish(n, report.Unchanged)
	case p.idleRerun(n):
		s.finishQuietly(n)
	case n.yields:
		p.pruner.disown(n)
		s.finishQuietly(n)
	case n.conflict != "":
		s.fail(n, &modules.Failure{Message: n.conflict})
	case blocker != nil:
		n.outcome.blockedBy = blocker
		s.skip(n, "its prerequisite "+blocker.culprit()+" failed")
	case p.job.Unreached != nil:
		p.leaveUnreached(n)
	case s.halted != nil:
		s.stop(n, s.halted.ID+" stopped the run")
	case ctx.Err() != nil:
		s.stop(n, "the run was interrupted")
	case s.anyFailed && p.job.FailFast:
		s.stop(n, "--fail-fast stopped the run")
	case p.state.onlyReact[n.Node] && p.journal.Owed(n.Key) == nil:
		s.finishQuietly(n)
	default:
		return false
	}
	return true
}

func anyNeed(graph.Need) bool { return true }

// blocker is the failed resource that some of a node's prerequisites lead back to.
func (p *planner) blocker(n *node, counts func(graph.Need) bool) *node {
	for _, need := range n.Needs {
		on := p.own(need.On)
		if !counts(need) {
			continue
		}
		if on.outcome.status == report.Failed {
			return on
		}
		if on.outcome.blockedBy != nil {
			return on.outcome.blockedBy
		}
	}
	return nil
}

// mayPrune judges an orphan at its turn, when all that is declared has had its own. If not, the node is ended.
func (p *planner) mayPrune(n *node) bool {
	switch {
	case p.scheduler.anyFailed:
		p.scheduler.skip(n, "nothing is pruned in a run in which something has failed")
	case !p.resolver.nameAll():
		p.markDeferred(n, "it cannot be pruned while a declared name is unknown")
	case p.resolver.declares(n.Key):
		p.scheduler.finishQuietly(n)
	default:
		return true
	}
	return false
}

// hasValues evaluates what has waited for secrets and outputs, and reports whether the node can be read. If not, it has been seen to.
func (p *planner) hasValues(ctx context.Context, n *node) bool {
	err := p.resolver.resolve(n)
	_, n.outcome.placed = errors.AsType[*source.Problem](err)
	v := &n.values
	doubtful := p.doubtfulInput(n)
	switch {
	case err != nil && doubtful != nil:
		v.waitsFor = []string{doubtful.ID}
		p.markDeferred(n, "it would fail with what that gives now")
	case err != nil:
		p.scheduler.retryOrFail(ctx, n, modules.AsFailure(err))
	case v.isUnavailable() && p.job.NoExec:
		p.markDeferred(n, v.unavailable.Message)
	case v.isUnavailable():
		p.scheduler.fail(n, v.unavailable)
	case v.LeftOut:
		p.scheduler.finish(n, report.Unchanged)
	case v.NameUnknown || v.Unreachable:
		p.markDeferred(n, "")
	default:
		return true
	}
	return false
}

// readHolds reports whether a node has a plan that is still true.
func (p *planner) readHolds(n *node) bool {
	if n.read.plan == nil {
		return false
	}
	guardToAsk := awaitsGuard(n.read.plan) && !p.job.NoExec
	return n.read.fresh || (!p.disturbed && !guardToAsk)
}

// judge acts on a node's plan.
func (p *planner) judge(ctx context.Context, n *node) {
	plan := *n.read.plan
	plan.Action = cmp.Or(plan.Action, modules.None)
	n.read.plan = nil
	n.read.fresh = false
	n.triggers.owed = p.journal.Owed(n.Key)
	if n.Pruned {
		plan = prunePlan(n, plan)
	}
	if plan.Error != nil && plan.Error.NotStarted {
		p.scheduler.stop(n, plan.Error.Message)
		return
	}
	if reason, waits := p.mustWait(n, &plan); waits {
		p.markDeferred(n, reason, plan.Preview...)
		return
	}
	// If the first to make a folder has failed, one with no order to this may make it by the way. Timing must not decide that.
	lacks := plan.Error != nil && plan.Error.Missing != ""
	if lacks && p.scheduler.holdToLast(n) {
		return
	}
	again, inUse := p.uses.check(n, &plan)
	if again {
		p.reader.read(n)
		return
	}
	failure := cmp.Or(plan.Error, p.checkProtection(n, &plan), inUse, p.checkPermission(n, &plan))
	if failure != nil {
		p.scheduler.retryOrFail(ctx, n, failure)
		return
	}
	other := p.collision(n, &plan)
	if other != nil {
		p.scheduler.holdBehind(other, n)
		return
	}
	p.accept(n, plan)
}

// collision finds a node that is about to change something that a plan changes too, in a way that the graph could not foresee.
func (p *planner) collision(n *node, plan *modules.Plan) *node {
	if !plan.Action.Works() {
		return nil
	}
	for _, effect := range plan.Effects {
		other := p.writing[effect.Key]
		if other != nil && other != n && !other.turn.finished {
			return other
		}
	}
	return nil
}

// accept completes a plan with what only the run knows, and hands it on.
func (p *planner) accept(n *node, plan modules.Plan) {
	p.castDoubt(n, &plan)
	plan.Reason = joinParts("; ", plan.Reason, sparedForOthers(n.read.spared))
	if !plan.Action.Works() {
		p.applier.leave(n, plan)
		return
	}
	for _, effect := range plan.Effects {
		p.writing[effect.Key] = n
	}
	for _, field := range n.values.Unknown {
		shown := slices.ContainsFunc(plan.Changes, func(c modules.Change) bool { return c.Path == field })
		if !shown {
			plan.Changes = append(plan.Changes, modules.Added(field, modules.KnownAfterApply))
		}
	}
	p.applier.queue(n, plan)
}
