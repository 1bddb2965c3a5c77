package engine

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"maps"
	"slices"

	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules"
)

// queueApplies starts the work that has been planned. This is the only place
// where a dry run differs: it adds the effects to what is pending instead.
func (r *run) queueApplies(ctx context.Context) {
	nodes := inSequence(r.toApply)
	if r.toApply = nil; len(nodes) == 0 {
		return
	}
	r.disturbed = true
	for _, n := range nodes {
		r.recordTriggers(n)
		r.markSecret(n)
		for _, change := range n.outcome.Changes {
			if r.journal.HeldSecret(change.CopyOf) {
				r.journal.MarkSecret(change.Object)
			}
		}
	}
	if !r.Apply {
		for _, n := range nodes {
			r.env.Pending.Add(n.outcome.Effects)
			r.succeed(n, report.Pending)
		}
		return
	}
	// A full disk stops only what the journal must know of, so that a run can still clear it.
	err := r.writeAhead(nodes)
	nodes = slices.DeleteFunc(nodes, func(n *node) bool {
		blocked := err != nil && (n.watchers != nil || n.outcome.Renames != nil || r.holdsSecret(n))
		if blocked {
			r.applied(ctx, n, modules.Result{Error: modules.AsFailure(modules.Untouched(err))}, nil)
		}
		return blocked
	})
	// They go ahead of the reads that are queued, so that a large run does not hold all its steps at once.
	var tasks []task
	for _, batch := range batches(nodes) {
		tasks = append(tasks, r.apply(batch))
	}
	r.tasks = slices.Insert(r.tasks, 0, tasks...)
}

// writeAhead makes durable all that must be known of changes before they are made.
func (r *run) writeAhead(nodes []*node) (err error) {
	if r.number == 0 {
		r.number, err = r.history.Begin(r.Mode, r.doc.Name)
		r.env.BackupDir = r.history.BackupDir(r.number)
	}
	for _, n := range nodes {
		err = cmp.Or(err, r.recordCreation(n))
	}
	return cmp.Or(r.journal.Sync(), err, r.inventory.Sync(), r.saveWatchers(nodes))
}

// apply makes the task that applies a batch, and then reads it again.
func (r *run) apply(batch []*node) task {
	kind, env := batch[0].kind, r.env
	resources, steps := make([]modules.Resource, len(batch)), make([]jsontext.Value, len(batch))
	reread, creates := make([]bool, len(batch)), make([]bool, len(batch))
	for i, n := range batch {
		resources[i], steps[i], reread[i] = r.request(n), n.outcome.Steps, n.checked.Object != ""
		n.outcome.Steps, n.outcome.Effects, creates[i] = nil, nil, n.newlyOwned
	}
	return task{len(batch), func(ctx context.Context) func() {
		end := r.show(batch, "applying")
		results := call(len(batch), modules.FailResults, func() []modules.Result { return kind.Apply(ctx, env, resources, steps) })
		var again []modules.Resource
		for i := range batch {
			// After a creation that has failed, only a read can tell whether the state has an object to its name.
			failure := results[i].Error
			if reread[i] = reread[i] && (failure == nil || creates[i] && !failure.Untouched && ctx.Err() == nil); reread[i] {
				again = append(again, resources[i])
				again[len(again)-1].Triggers = nil
			}
		}
		var after []modules.Plan
		if again != nil {
			// A change that was made is checked even in a run that is being interrupted.
			after = plan(context.WithoutCancel(ctx), kind, env, again)
		}
		share := end()
		return func() {
			for i, n := range batch {
				n.elapsed += share
				var now *modules.Plan
				if reread[i] {
					now, after = &after[0], after[1:]
				}
				r.applied(ctx, n, results[i], now)
			}
		}
	}}
}

// applied takes the result of an apply, and the plan that was read after it.
func (r *run) applied(ctx context.Context, n *node, result modules.Result, now *modules.Plan) {
	failure := result.Error
	outputs := modules.Outputs{}
	if now != nil && failure == nil {
		failure = unconverged(n.outcome.Action, now)
		maps.Copy(outputs, now.Outputs)
		n.outcome.SecretOutputs = append(n.outcome.SecretOutputs, now.SecretOutputs...)
	}
	maps.Copy(outputs, result.Outputs)
	n.outcome.Outputs = outputs
	if n.touched = n.touched || failure == nil || !failure.Untouched; !n.touched {
		r.withdrawTriggers(n)
	}
	if n.newlyOwned && (!n.touched || failure != nil && now != nil && now.Action == modules.Create) {
		r.inventory.Drop(n.checked.Object)
	}
	r.secrets.forgetFailures()
	switch {
	case failure == nil:
		r.succeed(n, report.Changed)
	case failure.NotStarted:
		r.stopped(n, failure.Message)
	default:
		r.failed(ctx, n, failure)
	}
}

// unconverged is the failure of a change that did not stick.
func unconverged(done modules.Action, now *modules.Plan) *modules.Failure {
	if now.Error != nil {
		failure := modules.Fail(now.Error.Field, "it was changed, but cannot be read back: %s", now.Error.Message)
		failure.Output, failure.Mixed = now.Error.Output, now.Error.Mixed
		return failure
	}
	var differing []string
	for _, change := range now.Changes {
		if !change.WriteOnly {
			differing = append(differing, change.Path)
		}
	}
	if !now.Action.Works() || now.Action == modules.Run || done == modules.Run || differing == nil && now.Changes != nil {
		return nil
	}
	if differing == nil {
		return modules.Fail("", "did not converge: after the change it still needs a %s", now.Action)
	}
	return modules.Fail("", "did not converge: after the change it still differs in %s", listed(differing))
}
