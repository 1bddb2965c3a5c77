package engine

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules"
)

// task is work on size resources outside the loop. It returns what the loop should then do.
type task struct {
	size int
	work func(ctx context.Context) (then func())
}

func (r *run) walk(ctx context.Context) {
	all := slices.Concat(r.sequence, r.schedule(r.FailFast))
	for _, n := range r.nodes {
		if n.selected {
			r.total++
		}
	}
	r.Live.Count(0, r.total)
	r.survey(ctx)
	for _, n := range all {
		if n.waiting = len(n.preds); n.waiting == 0 {
			r.ready = append(r.ready, n)
		}
	}
	r.loop(ctx)
}

// loop is the one path of plan and apply. It returns when nothing is left to do or to wait for.
func (r *run) loop(ctx context.Context) {
	for {
		// All that can be settled without a read is settled before anything changes.
		for len(r.ready) > 0 {
			ready := r.ready
			r.ready = nil
			for _, n := range inSequence(ready) {
				r.advance(ctx, n)
			}
		}
		r.queueApplies(ctx)
		r.queueReads()
		if len(r.ready) > 0 {
			continue
		}
		for ; r.running < r.Jobs && r.inFlight <= maxBatch && len(r.tasks) > 0; r.tasks = r.tasks[1:] {
			t := r.tasks[0]
			r.tasks[0], r.running, r.inFlight = task{}, r.running+1, r.inFlight+t.size
			go func() {
				then := t.work(ctx)
				r.results <- func() {
					r.running, r.inFlight = r.running-1, r.inFlight-t.size
					then()
				}
			}()
		}
		if r.running+r.sleeping == 0 {
			return
		}
		(<-r.results)()
	}
}

func inSequence(nodes []*node) []*node {
	slices.SortStableFunc(nodes, func(a, b *node) int { return a.position - b.position })
	return nodes
}

// finish gives a node its status, and releases those that wait for it.
func (r *run) finish(n *node, status report.Status) {
	n.status, n.finished, n.plan = status, true, nil
	n.outcome.Steps, n.outcome.Effects = nil, nil
	if n.Resource != nil && n.selected {
		r.done++
		r.Live.Count(r.done, r.total)
		r.anyFailed = r.anyFailed || status == report.Failed && n.stray == nil
	}
	for _, next := range n.next {
		if next.waiting--; next.waiting == 0 {
			r.ready = append(r.ready, next)
		}
	}
}

func (r *run) skip(n *node, reason string) {
	n.outcome = modules.Plan{Reason: reason}
	r.finish(n, report.Skipped)
}

// call makes one call to a kind. A panic, or a wrong number of answers, fails its resources and not the run.
func call[T any](count int, fail func(int, error) []T, ask func() []T) (answers []T) {
	defer func() {
		if cause := recover(); cause != nil {
			answers = fail(count, fmt.Errorf("internal error, please report it: %v\n%s", cause, debug.Stack()))
		}
	}()
	if answers = ask(); len(answers) != count {
		return fail(count, fmt.Errorf("the kind gave %d answers for %d resources", len(answers), count))
	}
	return answers
}

// show says what a batch is doing, and returns the function that ends that and shares out the time.
func (r *run) show(batch []*node, status string) (end func() time.Duration) {
	started := time.Now()
	for i := 0; r.Live != nil && i < len(batch); i++ {
		r.Live.Status(batch[i].ID, status)
	}
	return func() time.Duration {
		for i := 0; r.Live != nil && i < len(batch); i++ {
			r.Live.Status(batch[i].ID, "")
		}
		return time.Since(started) / time.Duration(len(batch))
	}
}
