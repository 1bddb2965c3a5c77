package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/schema"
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
			n.behind = cmp.Or(n.behind, pred)
		}
	}
	for _, need := range n.needs {
		if need.on.opaque(need.on.checked.Barrier) {
			n.behind = need.on
		}
	}
}

// prepare evaluates what waited for secrets and outputs, and reports whether the node can be read.
func (r *run) prepare(ctx context.Context, n *node) bool {
	if failure := n.checked.Unavailable; failure != nil && r.NoExec {
		r.postpone(n, failure.Message)
		return false
	} else if failure != nil {
		n.failure = failure
		r.finish(n, report.Failed)
		return false
	}
	if err := r.resolve(n); err != nil {
		_, n.unresolvable = errors.AsType[*schema.Problem](err)
		r.failed(ctx, n, modules.AsFailure(err))
		return false
	}
	switch {
	case n.values.LeftOut:
		r.finish(n, report.Unchanged)
	case n.values.Unlocated || n.values.Unreachable:
		r.postpone(n, "")
	default:
		return true
	}
	return false
}

// resolve evaluates a late node as far as the run allows, and checks it again. It is done for good once nothing is unknown.
func (r *run) resolve(n *node) error {
	if !n.Late || n.resolved || n.checked.Unavailable != nil {
		return nil
	}
	in := &inputs{Secrets: r.secrets, run: r, reader: n}
	values, err := r.doc.Resolve(n.Resource, in)
	if err != nil {
		return err
	}
	n.values, n.waitsFor, n.unresolvable = values, in.waitsFor, false
	if values.LeftOut || values.Unlocated || values.Unreachable {
		n.resolved = values.LeftOut
		return nil
	}
	checked := n.kind.Check([]modules.Resource{n.resource()})[0]
	if checked.Unavailable != nil {
		n.checked.Unavailable = checked.Unavailable
		return nil
	}
	failures := checked.Problems
	if n.Unlocated && !n.admitted && len(failures) == 0 {
		n.checked, n.admitted, r.declarations = checked, true, nil
		n.followLinks(&hostfs.View{Overlay: plannedLinks{}})
		failures = r.admit(n)
	}
	if len(failures) > 0 {
		n.admitted = false
		return &failures[0]
	}
	n.resolved = len(values.Unknown) == 0
	r.markSecret(n)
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
	} else if failure := cmp.Or(plan.Error, r.checkProtection(n, plan), r.checkPermission(n, plan)); failure != nil {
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

// listed names a few of many.
func listed(ids []string) string {
	const shown = 3
	if len(ids) > shown+1 {
		return fmt.Sprintf("%s and %d more", strings.Join(ids[:shown], ", "), len(ids)-shown)
	}
	return strings.Join(ids, ", ")
}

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
	for _, field := range n.values.Unknown {
		if plan.Action.Works() && !slices.ContainsFunc(plan.Changes, func(c modules.Change) bool { return c.Path == field }) {
			plan.Changes = append(plan.Changes, modules.Added(field, modules.KnownAfterApply))
		}
	}
	switch {
	case plan.Action.Works():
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

// inputs gives one node the secrets and outputs that it asks for.
type inputs struct {
	*Secrets
	run      *run
	reader   *node
	waitsFor []string
}

func (in *inputs) Secret(s *schema.Secret) (string, bool, error) {
	value, known, err := in.Secrets.Secret(s)
	if !known && err == nil {
		in.waitsFor = appendNew(in.waitsFor, "the secret "+s.Name)
	}
	return value, known, err
}

func (in *inputs) Output(from *schema.Resource, name string) (schema.Output, error) {
	n := in.run.nodes[from.Index]
	value := n.outcome.Outputs[name]
	switch {
	case !slices.ContainsFunc(in.reader.needs, func(need need) bool { return need.on == n }):
		return schema.Output{}, fmt.Errorf("the files do not show that %s comes first; add it to `requires`", n.ID)
	case !n.selected:
		return schema.Output{}, errors.New(n.ID + " is not selected for this run, so it has no outputs")
	case !n.finished || n.status == report.Pending && value == nil || n.status == report.Failed || n.status == report.Skipped:
		in.waitsFor = appendNew(in.waitsFor, n.ID)
		return schema.Output{Pending: true}, nil
	}
	return schema.Output{Value: value, Sensitive: in.run.holdsSecret(n) || slices.Contains(n.outcome.SecretOutputs, name) || in.foundIn(value)}, nil
}
