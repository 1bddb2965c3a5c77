package engine

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"slices"

	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lists"
)

// markDeferred ends a node as deferred, with a preview if its kind has given one. In an apply there is no later, so it is skipped.
func (p *planner) markDeferred(n *node, reason string, preview ...modules.Change) {
	waits := n.values.waitsFor
	cause := n.deferral.cause()
	if cause != nil && cause == n.deferral.suspect {
		reason += ", and nothing is known to bring it; pending work such as " + cause.ID + " may"
	} else if cause != nil {
		waits = lists.AppendNew(slices.Clip(waits), cause.ID)
	}
	if len(waits) > 0 {
		reason = joinParts(": ", "waits for "+listed(waits), reason)
	}
	if p.job.Apply {
		p.scheduler.skip(n, reason)
		return
	}
	previewed := func(field modules.Change) bool {
		return slices.ContainsFunc(preview, func(c modules.Change) bool { return c.Path == field.Path })
	}
	changes := append(slices.DeleteFunc(n.declaredFields(), previewed), preview...)
	n.outcome.Plan = modules.Plan{Action: modules.Deferred, Reason: reason, Changes: changes}
	p.disturbed = true
	p.recorder.recordTriggers(n)
	for _, recorded := range n.triggers.recorded {
		recorded.watcher.triggers.doubtful++
	}
	p.extendReach(n, nil)
	p.scheduler.finish(n, report.Pending)
}

// leaveUnreached ends a node of a machine that the run does not come to.
func (p *planner) leaveUnreached(n *node) {
	if p.job.Unreached.IsFinal {
		p.scheduler.skip(n, p.job.Unreached.Reason)
		return
	}
	p.markDeferred(n, p.job.Unreached.Reason)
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
