package engine

import (
	"context"
	"encoding/json/jsontext"

	"github.com/trueup-dev/trueup/engine/graph"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules"
)

// foresee is a dry run's apply: it makes the work of some nodes pending, having asked the kinds that can tell more about it.
func (a *applier) foresee(nodes []*node) {
	var asked []*node
	for _, n := range nodes {
		_, canTell := n.Module.(modules.Foreseer)
		if canTell && a.job.Sight != modules.SeesNothing {
			asked = append(asked, n)
		} else {
			a.makePending(n, modules.Foresight{})
		}
	}
	for _, batch := range graph.Batches(asked) {
		a.scheduler.queue(a.foresightTask(batch))
	}
}

func (a *applier) foresightTask(batch []*node) task {
	kind := batch[0].Module.(modules.Foreseer)
	env := a.env
	resources := make([]modules.Resource, len(batch))
	steps := make([]jsontext.Value, len(batch))
	for i, n := range batch {
		resources[i] = a.reader.request(n)
		steps[i] = n.outcome.Steps
	}
	work := func(ctx context.Context) func() {
		var all []modules.Foresight
		share := timed(a.live, batch, "looking ahead", func() {
			all = guarded(len(batch), modules.Blind, func() []modules.Foresight { return kind.Foresee(ctx, env, resources, steps) })
		})
		return func() {
			for i, n := range batch {
				n.outcome.elapsed += share
				a.makePending(n, all[i])
			}
		}
	}
	return task{size: len(batch), work: work}
}

func (a *applier) makePending(n *node, foresight modules.Foresight) {
	n.outcome.Effects = append(n.outcome.Effects, foresight.Effects...)
	n.outcome.Notice = joinParts("; ", n.outcome.Notice, foresight.Notice)
	a.env.Pending.Add(n.outcome.Effects)
	a.extendReach(n, foresight.Affects)
	a.succeed(n, report.Pending)
}
