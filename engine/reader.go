package engine

import (
	"context"

	"github.com/trueup-dev/trueup/engine/graph"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// reader asks the kinds for plans, a batch at a time.
type reader struct {
	*run
	scheduler *scheduler
	resolver  *resolver
	queued    []*node
	// startsAtOnce is set if the run has begun right after its graph was built.
	startsAtOnce bool
}

// guards says whether a read may run the user's programs.
type guards bool

const (
	withoutGuards guards = false
	withGuards    guards = true
)

// prefetch reads nodes ahead of their turn.
func (r *reader) prefetch(nodes []*node, mayRun guards) {
	for _, batch := range graph.Batches(nodes) {
		r.scheduler.queue(r.task(batch, mayRun, func(*node) {}))
	}
}

// read has a node read at the next start, and then gives it another turn.
func (r *reader) read(n *node) { r.queued = append(r.queued, n) }

func (r *reader) start() {
	release := func(n *node) {
		n.read.fresh = true
		r.scheduler.release(n)
	}
	for _, batch := range graph.Batches(graph.InSequence(r.queued)) {
		r.scheduler.queue(r.task(batch, withGuards, release))
	}
	r.queued = nil
}

func (r *reader) task(batch []*node, mayRun guards, then func(*node)) task {
	resources := make([]modules.Resource, len(batch))
	for i, n := range batch {
		resources[i] = r.request(n)
		if mayRun == withoutGuards {
			resources[i].NoExec = true
			resources[i].Found = r.takeFound(n)
		}
	}
	env := r.env
	work := func(ctx context.Context) func() {
		var plans []modules.Plan
		share := timed(r.live, batch, "reading", func() { plans = callPlan(ctx, batch[0].Module, env, resources) })
		return func() {
			for i, n := range batch {
				n.read.plan = &plans[i]
				n.outcome.elapsed += share
				then(n)
			}
		}
	}
	return task{size: len(batch), work: work}
}

// takeFound gives, once, what was at a node's path when the graph was built. A run that has had to wait since, as for the
// lock, looks again.
func (r *reader) takeFound(n *node) *hostfs.Node {
	found := n.Found
	n.Found = nil
	if !r.startsAtOnce {
		return nil
	}
	return found
}

// request is what a kind is told of a node now.
func (r *reader) request(n *node) modules.Resource {
	resource := n.Request(n.values.Values)
	resource.NoExec = r.job.NoExec || n.deferral.blindsGuards()
	for _, t := range r.journal.Owed(n.Key) {
		resource.Triggers = append(resource.Triggers, modules.Trigger{Cause: t.Cause, Action: t.Action})
	}
	if n.Checked.Surveys != "" {
		resource.Incomplete = !r.resolver.nameAll()
		resource.Declared = withSpared(r.resolver.declarations(n.Checked.Surveys), n.read.spared)
	}
	return resource
}
