package engine

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"slices"

	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lists"
)

// This file alone decides what pending work puts in doubt. In an apply nothing is pending.

// deferral is what a dry run cannot see past on the way to a node.
type deferral struct {
	// behind is a pending barrier, or a deferred resource.
	behind *node
	// unsettled is any pending change in its scope.
	unsettled *node
}

// blindsGuards reports whether a guard's answer would mean nothing.
func (d deferral) blindsGuards() bool { return d.behind != nil }

// hides reports whether a finished node keeps a dry run from seeing what follows it in a scope.
func (n *node) hides(scope string) bool {
	unknowable := n.Checked.Barrier == scope || n.NameUnknown
	return n.isPending() && scope != "" && unknowable
}

// passGate carries what is pending in a scope across one of its gates.
func (p *planner) passGate(gate *node) {
	if gate.OnlyOrders() {
		return
	}
	for pred := range p.each(gate.Preds) {
		switch {
		case pred.IsGate():
			gate.deferral = pred.deferral
		case pred.hides(gate.Scope):
			gate.deferral = deferral{behind: pred, unsettled: pred}
		case pred.isPending():
			gate.deferral.unsettled = pred
		}
	}
}

// lookBack finds a node's deferral.
func (p *planner) lookBack(n *node) {
	d := &n.deferral
	for pred := range p.each(n.Preds) {
		switch {
		case pred.IsGate():
			d.behind = cmp.Or(d.behind, pred.deferral.behind)
			d.unsettled = cmp.Or(d.unsettled, pred.deferral.unsettled)
		case pred.isPending() && pred.outcome.Action == modules.Deferred:
			d.behind = cmp.Or(d.behind, pred.deferral.behind, pred)
		}
	}
	// A barrier hides from what needs it, in whichever scope that is.
	for _, need := range n.Needs {
		on := p.own(need.On)
		if on.hides(on.Checked.Barrier) {
			d.behind = on
		}
	}
}

// mustWait reports whether a plan is one that cannot be believed yet.
func (p *planner) mustWait(n *node, plan *modules.Plan) (reason string, waits bool) {
	if plan.Prepares && !p.job.Apply {
		return plan.Reason, true
	}
	if plan.Error != nil {
		return n.failureMustWait(plan)
	}
	behind := n.deferral.behind != nil
	// What is pending may make the object that is to be absent.
	mayAppear := plan.Action == modules.None && n.Checked.Absent && !n.Pruned
	switch {
	case behind && (plan.Guarded || mayAppear):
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

func (n *node) failureMustWait(plan *modules.Plan) (reason string, waits bool) {
	d := &n.deferral
	switch {
	case len(n.values.Unknown) > 0:
		return "", true
	case plan.Error.Missing == "":
		return "", false
	case d.behind == nil && plan.Probed && d.unsettled != nil:
		d.behind = d.unsettled
		return "its guard cannot start yet", true
	}
	return plan.Error.Absence(), d.behind != nil
}

// castDoubt marks a plan that is believed, but that pending work may yet change.
func (p *planner) castDoubt(n *node, plan *modules.Plan) {
	d := n.deferral
	if d.behind != nil || (plan.Probed && d.unsettled != nil) {
		plan.Provisional = true
	}
	declined := plan.Probed && plan.Action == modules.None
	for _, need := range n.Needs {
		on := p.own(need.On)
		if need.Triggers() && on.outcome.Provisional {
			plan.Provisional = true
		}
		if declined && on.isPending() {
			plan.Notice = "its guard declines now, but may not once " + on.ID + " is applied"
		}
	}
}

// markDeferred ends a node as deferred. In an apply there is no later, so it is skipped.
func (p *planner) markDeferred(n *node, reason string) {
	waits := n.values.waitsFor
	if n.deferral.behind != nil {
		waits = lists.AppendNew(slices.Clip(waits), n.deferral.behind.ID)
	}
	if len(waits) > 0 {
		reason = joinParts(": ", "waits for "+listed(waits), reason)
	}
	if p.job.Apply {
		p.scheduler.skip(n, reason)
		return
	}
	n.outcome.Plan = modules.Plan{Action: modules.Deferred, Reason: reason, Changes: n.declaredFields()}
	p.disturbed = true
	p.recorder.recordTriggers(n)
	for _, recorded := range n.triggers.recorded {
		recorded.watcher.triggers.doubtful++
	}
	p.scheduler.finish(n, report.Pending)
}

// declaredFields lists a node's fields, for a plan that can say no more.
func (n *node) declaredFields() []modules.Change {
	var fields map[string]jsontext.Value
	_ = json.Unmarshal(n.values.Spec, &fields) // the loader wrote it
	var changes []modules.Change
	for _, name := range lists.SortedKeys(fields) {
		text := string(fields[name])
		_ = json.Unmarshal(fields[name], &text) // what is not text is shown as JSON
		if n.Private(name) && !n.Shown() {
			text = "(as declared)"
		}
		changes = append(changes, modules.Added(name, text))
	}
	for _, name := range n.values.Unknown {
		changes = append(changes, modules.Added(name, modules.KnownAfterApply))
	}
	return changes
}
