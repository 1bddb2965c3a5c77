package engine

import (
	"context"
	"encoding/json/jsontext"
	"maps"
	"slices"

	"github.com/trueup-dev/trueup/engine/graph"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules"
)

// applier carries out the plans that have been accepted, and checks that each change has stuck.
type applier struct {
	*run
	scheduler *scheduler
	reader    *reader
	recorder  *recorder
	queued    []*node
}

// queue has a plan that has work carried out at the next start.
func (a *applier) queue(n *node, plan modules.Plan) {
	for old, renamed := range plan.Renames {
		a.journal.CopySecrets(old, renamed)
	}
	n.outcome.Plan = plan
	n.outcome.removes = a.removalsOf(n, &plan)
	a.queued = append(a.queued, n)
}

// leave ends a node whose plan has no work.
func (a *applier) leave(n *node, plan modules.Plan) {
	if n.attempts.touched {
		a.succeed(n, report.Changed) // an attempt that failed has done the work all the same
		return
	}
	n.outcome.Plan = plan
	a.succeed(n, report.Unchanged)
}

// succeed ends a node that is as declared, or in a dry run would be.
func (a *applier) succeed(n *node, status report.Status) {
	n.outcome.failure = nil
	a.recorder.recordSuccess(n, status)
	a.scheduler.finish(n, status)
}

// start begins the work that is queued. This is the only place where a
// dry run differs: it adds the effects to what is pending instead.
func (a *applier) start(ctx context.Context) {
	nodes := graph.InSequence(a.queued)
	a.queued = nil
	if len(nodes) == 0 {
		return
	}
	a.disturbed = true
	for _, n := range nodes {
		a.recorder.recordIntent(n)
	}
	if !a.job.Apply {
		a.foresee(nodes)
		return
	}
	if err := a.recorder.writeAhead(nodes); err != nil {
		nodes = a.failUnrecorded(ctx, nodes, err)
	}
	var tasks []task
	for _, batch := range graph.Batches(nodes) {
		tasks = append(tasks, a.task(batch))
	}
	// They go ahead of the reads that are queued, so that a large run does not hold all its steps at once.
	a.scheduler.queueFirst(tasks)
}

// failUnrecorded fails the changes that the journal must know of, and gives the others. So a run can still clear a full disk.
func (a *applier) failUnrecorded(ctx context.Context, nodes []*node, err error) []*node {
	return slices.DeleteFunc(nodes, func(n *node) bool {
		needsJournal := n.Watchers != nil || n.outcome.Renames != nil || a.holdsSecret(n)
		if needsJournal {
			a.applied(ctx, n, modules.Result{Error: modules.AsFailure(modules.Untouched(err))}, nil)
		}
		return needsJournal
	})
}

// change is one call of a kind's Apply. It runs beside the loop.
type change struct {
	kind      modules.Kind
	env       modules.Env
	resources []modules.Resource
	steps     []jsontext.Value
	readBack  []readBack

	results []modules.Result
	// after holds each resource's plan once it has been applied, or nil if it was not read.
	after []*modules.Plan
}

// readBack says when a resource is read after its apply.
type readBack int

const (
	// never is for a command, which has no object.
	never readBack = iota
	afterSuccess
	// afterAnyWork is for a creation. If that fails, only a read can tell whether the state has an object to its name.
	afterAnyWork
)

func readBackOf(n *node) readBack {
	switch {
	case n.Checked.Object == "":
		return never
	case n.outcome.newlyOwned:
		return afterAnyWork
	}
	return afterSuccess
}

func (a *applier) task(batch []*node) task {
	c := &change{
		kind:      batch[0].Module,
		env:       a.env,
		resources: make([]modules.Resource, len(batch)),
		steps:     make([]jsontext.Value, len(batch)),
		readBack:  make([]readBack, len(batch)),
		after:     make([]*modules.Plan, len(batch)),
	}
	for i, n := range batch {
		c.resources[i] = a.reader.request(n)
		c.steps[i] = n.outcome.Steps
		c.readBack[i] = readBackOf(n)
		n.outcome.Steps = nil
		n.outcome.Effects = nil
	}
	work := func(ctx context.Context) func() {
		share := timed(a.live, batch, "applying", func() { c.apply(ctx) })
		return func() {
			for i, n := range batch {
				n.outcome.elapsed += share
				a.applied(ctx, n, c.results[i], c.after[i])
			}
		}
	}
	return task{size: len(batch), work: work}
}

func (c *change) apply(ctx context.Context) {
	c.results = callApply(ctx, c.kind, c.env, c.resources, c.steps)
	c.steps = nil
	var again []modules.Resource
	var indexes []int
	for i, resource := range c.resources {
		if c.needsRead(ctx, i) {
			resource.Triggers = nil
			again = append(again, resource)
			indexes = append(indexes, i)
		}
	}
	if again == nil {
		return
	}
	// A change that was made is checked even in a run that is being interrupted.
	plans := callPlan(context.WithoutCancel(ctx), c.kind, c.env, again)
	for j, i := range indexes {
		c.after[i] = &plans[j]
	}
}

func (c *change) needsRead(ctx context.Context, i int) bool {
	failure := c.results[i].Error
	if failure == nil {
		return c.readBack[i] != never
	}
	return c.readBack[i] == afterAnyWork && !failure.Untouched && ctx.Err() == nil
}

// applied takes the result of an apply, and the plan that was read after it, if one was.
func (a *applier) applied(ctx context.Context, n *node, result modules.Result, now *modules.Plan) {
	failure := result.Error
	n.outcome.Outputs = modules.Outputs{}
	if failure == nil && now != nil {
		failure = unconverged(n.outcome.Action, now)
		maps.Copy(n.outcome.Outputs, now.Outputs)
		n.outcome.SecretOutputs = append(n.outcome.SecretOutputs, now.SecretOutputs...)
	}
	maps.Copy(n.outcome.Outputs, result.Outputs)
	if failure == nil || !failure.Untouched {
		n.attempts.touched = true
	}
	if !n.attempts.touched {
		a.recorder.withdrawTriggers(n)
	}
	stillMissing := failure != nil && now != nil && now.Action == modules.Create
	if !n.attempts.touched || stillMissing {
		a.recorder.ownership.withdrawCreation(n)
	}
	a.secrets.ForgetFailures()
	switch {
	case failure == nil:
		a.succeed(n, report.Changed)
	case failure.NotStarted:
		a.scheduler.stop(n, failure.Message)
	default:
		a.scheduler.retryOrFail(ctx, n, failure)
	}
}

// unconverged is the failure of a change that did not stick.
func unconverged(done modules.Action, now *modules.Plan) *modules.Failure {
	if now.Error != nil {
		failure := modules.Fail(now.Error.Field, "it was changed, but cannot be read back: %v", now.Error)
		failure.Output = now.Error.Output
		failure.Mixed = now.Error.Mixed
		return failure
	}
	if !now.Action.Works() || now.Action == modules.Run || done == modules.Run {
		return nil
	}
	if now.Changes == nil {
		return modules.Fail("", "did not converge: after the change it still needs a %s", now.Action)
	}
	var differing []string
	for _, change := range now.Changes {
		if !change.WriteOnly {
			differing = append(differing, change.Path)
		}
	}
	if differing == nil {
		return nil
	}
	return modules.Fail("", "did not converge: after the change it still differs in %s", listed(differing))
}
