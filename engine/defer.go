package engine

import (
	"cmp"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules"
)

// opaque reports whether a finished node hides, from a dry run, what follows it in a scope.
func (n *node) opaque(scope string) bool {
	return n.status == report.Pending && (n.checked.Barrier != "" && n.checked.Barrier == scope || n.Unlocated && scope != "")
}

// passGate carries what is pending in a scope across one of its gates.
func (n *node) passGate() {
	for _, pred := range n.preds {
		switch {
		case n.scope == "" || n.scope == pruneScope:
		case pred.Resource == nil:
			n.behind, n.unsettled = pred.behind, pred.unsettled
		case pred.opaque(n.scope):
			n.behind, n.unsettled = pred, pred
		case pred.status == report.Pending:
			n.unsettled = pred
		}
	}
}

// lookBack finds what a dry run cannot see past on the way to a node.
func (n *node) lookBack() {
	for _, pred := range n.preds {
		switch {
		case pred.Resource == nil:
			n.behind, n.unsettled = cmp.Or(n.behind, pred.behind), cmp.Or(n.unsettled, pred.unsettled)
		case pred.status == report.Pending && pred.outcome.Action == modules.Deferred:
			n.behind = cmp.Or(n.behind, pred.behind, pred)
		}
	}
	for _, need := range n.needs {
		if need.on.opaque(need.on.checked.Barrier) {
			n.behind = need.on
		}
	}
}

// mustWait reports whether a plan is one that cannot be believed yet.
func (n *node) mustWait(plan modules.Plan) (reason string, later bool) {
	missing := plan.Error != nil && plan.Error.Missing != ""
	switch {
	case plan.Error != nil && len(n.values.Unknown) > 0:
		return "", true
	case missing && n.behind == nil && plan.Probed && n.unsettled != nil:
		n.behind = n.unsettled
		return "its guard cannot start yet", true
	case missing:
		message, _, _ := strings.Cut(plan.Error.Message, " and nothing declares it")
		return message, n.behind != nil
	case plan.Error != nil:
		return "", false
	case plan.Action == modules.Deferred && plan.Guarded && n.behind != nil:
		return "", true
	case plan.Action == modules.Deferred:
		return plan.Reason, true
	case n.behind != nil && (plan.Guarded || plan.Action == modules.None && n.checked.Absent && n.stray == nil):
		return "", true
	case len(n.values.Unknown) > 0:
		return "", plan.Action != modules.Create && n.checked.Object != ""
	}
	// A reaction to nothing but deferred changes may never be due.
	return "", plan.Action == modules.Run && len(n.triggers) > 0 && len(n.triggers) == n.doubtful
}

// postpone ends a node as deferred. In an apply nothing is pending, so there is no later: it is skipped.
func (r *run) postpone(n *node, reason string) {
	waits := n.waitsFor
	if n.behind != nil {
		waits = appendNew(slices.Clip(waits), n.behind.ID)
	}
	if len(waits) > 0 {
		reason = strings.TrimSuffix("waits for "+listed(waits)+": "+reason, ": ")
	}
	if r.Apply {
		r.skip(n, reason)
		return
	}
	n.outcome = modules.Plan{Action: modules.Deferred, Reason: reason, Changes: n.declared()}
	r.disturbed = true
	r.recordTriggers(n)
	for _, entry := range n.recorded {
		entry.watcher.doubtful++
	}
	r.finish(n, report.Pending)
}
