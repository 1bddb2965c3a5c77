package engine

import (
	"cmp"

	"github.com/trueup-dev/trueup/modules"
)

// mustWait reports whether a plan is one that cannot be believed yet.
func (p *planner) mustWait(n *node, plan *modules.Plan) (reason string, waits bool) {
	p.lookAtPlan(n, plan)
	if plan.Prepares && !p.job.Apply {
		return plan.Reason, true
	}
	if plan.Error != nil {
		return p.failureMustWait(n, plan)
	}
	d := n.deferral
	inReach := d.behind != nil || d.named != nil
	// What is pending may make the object that is to be absent.
	mayAppear := plan.Action == modules.None && n.Checked.Absent && !n.Pruned
	switch {
	case inReach && mayAppear, inReach && plan.Guarded && d.blindsGuards():
		return "", true
	case plan.Action == modules.Deferred:
		return plan.Reason, true
	case len(n.values.Unknown) > 0:
		return "", plan.Action != modules.Create && n.Checked.Object != ""
	}
	// A reaction to nothing but deferred changes may never be due.
	owed := len(n.triggers.owed)
	return "", plan.Action == modules.Run && owed > 0 && owed == n.triggers.doubtful
}

func (p *planner) failureMustWait(n *node, plan *modules.Plan) (reason string, waits bool) {
	d := &n.deferral
	if len(n.values.Unknown) > 0 {
		return "", true
	}
	if n.Checked.Asks && plan.Error.Missing == "" && d.unsettled != nil {
		d.behind = d.unsettled
		return "it gives no answer yet", true
	}
	if plan.Error.Missing == "" {
		// What is in its way may be just what the pending work is to change.
		return plan.Error.Message, p.reach.first(n, p.groundsOf(n)) != nil
	}
	if d.cause() == nil {
		d.suspect = cmp.Or(d.unknowable, d.barrier)
	}
	if d.cause() == nil && plan.Probed && d.unsettled != nil {
		d.behind = d.unsettled
		return "its guard cannot start yet", true
	}
	return plan.Error.Absence(), d.cause() != nil
}

// castDoubt marks a plan that is believed, but that pending work may yet change.
func (p *planner) castDoubt(n *node, plan *modules.Plan) {
	d := n.deferral
	// Whatever else a barrier does, it sets off what watches it.
	onlyReacts := plan.Action == modules.Run && len(n.triggers.owed) > 0
	cause := d.behind
	if !onlyReacts {
		cause = cmp.Or(cause, d.named)
	}
	if plan.Probed {
		cause = cmp.Or(cause, d.unsettled)
	}
	declined := plan.Probed && plan.Action == modules.None
	for _, need := range n.Needs {
		on := p.own(need.On)
		if (need.Triggers() || need.UsesOutput()) && on.outcome.Provisional {
			cause = cmp.Or(cause, on)
		}
		if declined && on.isPending() && !need.IsSerial() {
			plan.Notice = "its guard declines now, but may not once " + on.ID + " is applied"
		}
	}
	if plan.Provisional {
		cause = cmp.Or(cause, p.reach.foreseen[n.Checked.Object])
	}
	plan.Provisional = plan.Provisional || cause != nil
	n.outcome.doubtedFor = cause
	n.outcome.recheck = d.unknowable != nil && !plan.Provisional
}
