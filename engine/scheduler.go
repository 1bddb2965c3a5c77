package engine

import (
	"context"
	"encoding/json/jsontext"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/trueup-dev/trueup/engine/graph"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules"
)

// scheduler releases each node when those before it have finished, and runs tasks beside the loop.
type scheduler struct {
	*run
	ready []*node
	// last holds the nodes that get another turn once nothing else can go on.
	last  []*node
	tasks []task
	// results carries what each task, or each wait for a retry, leaves the loop to do.
	results chan func()
	// running counts tasks, inFlight their resources, and sleeping the waits.
	running, inFlight, sleeping int

	done, total int
	// anyFailed is set once a declared resource has.
	anyFailed bool
	// halted is the resource whose failure keeps all that follows it from being done.
	halted *node
}

// task is work on size resources outside the loop. It returns what the loop should then do.
type task struct {
	size int
	work func(ctx context.Context) (then func())
}

// count shows how many resources there are.
func (s *scheduler) count() {
	for _, n := range s.state.Nodes {
		if n.Selected && n.Crossing == nil {
			s.total++
		}
	}
	s.live.Count(0, s.total)
}

// admit makes a node wait for those that the graph puts first.
func (s *scheduler) admit(n *node) {
	n.turn.waiting = len(n.Preds)
	if n.turn.waiting == 0 {
		s.release(n)
	}
}

// release gives nodes their turn, or another one.
func (s *scheduler) release(nodes ...*node) { s.ready = append(s.ready, nodes...) }

// holdBehind gives a node another turn once some other has finished.
func (s *scheduler) holdBehind(other, n *node) { other.turn.held = append(other.turn.held, n) }

// holdToLast gives a node another turn once nothing else can go on. It reports false if the node has had that turn.
func (s *scheduler) holdToLast(n *node) bool {
	if n.turn.wasHeldToLast {
		return false
	}
	n.turn.wasHeldToLast = true
	s.last = append(s.last, n)
	return true
}

// releaseLast reports whether there were any.
func (s *scheduler) releaseLast() bool {
	s.release(s.last...)
	s.last = nil
	return s.anyReady()
}

func (s *scheduler) anyReady() bool { return len(s.ready) > 0 }

func (s *scheduler) takeReady() []*node {
	ready := s.ready
	s.ready = nil
	return graph.InSequence(ready)
}

func (s *scheduler) queue(t task) { s.tasks = append(s.tasks, t) }

func (s *scheduler) queueFirst(tasks []task) { s.tasks = slices.Insert(s.tasks, 0, tasks...) }

// dispatch starts as many tasks as the limits allow. Those in flight hold at most two full batches.
func (s *scheduler) dispatch(ctx context.Context) {
	for len(s.tasks) > 0 && s.running < s.job.Jobs && s.inFlight <= graph.MaxBatch {
		t := s.tasks[0]
		s.tasks[0] = task{} // so that its resources can be freed
		s.tasks = s.tasks[1:]
		s.running++
		s.inFlight += t.size
		go func() {
			then := t.work(ctx)
			s.results <- func() {
				s.running--
				s.inFlight -= t.size
				then()
			}
		}()
	}
}

// await takes the result of one task or wait, or meanwhile some news from other machines. It reports false if none is under way.
func (s *scheduler) await(b *border) bool {
	if s.running+s.sleeping == 0 {
		return false
	}
	select {
	case then := <-s.results:
		then()
	case news := <-b.incoming():
		b.receive(news)
	}
	return true
}

// finish gives a node its status, and releases those that wait for it.
func (s *scheduler) finish(n *node, status report.Status) {
	n.turn.finished = true
	n.read.plan = nil
	n.outcome.status = status
	n.outcome.Steps = nil
	n.outcome.Effects = nil
	if n.Selected && n.Crossing == nil {
		s.done++
		s.live.Count(s.done, s.total)
	}
	if status == report.Failed && !n.Pruned {
		s.anyFailed = true
	}
	unmet := status == report.Failed || n.outcome.blockedBy != nil
	if n.Checked.Halts && unmet && s.halted == nil {
		s.halted = n
	}
	for next := range s.each(n.Next) {
		next.turn.waiting--
		if next.turn.waiting == 0 {
			s.release(next)
		}
	}
	s.release(n.turn.held...)
}

// finishQuietly ends a node that has turned out to be none of the report's business.
func (s *scheduler) finishQuietly(n *node) {
	n.outcome.quiet = true
	s.finish(n, report.Unchanged)
}

func (s *scheduler) skip(n *node, reason string) {
	n.outcome.Plan = modules.Plan{Reason: reason}
	s.finish(n, report.Skipped)
}

// stop ends a node that may not go on. One that has failed an attempt has failed.
func (s *scheduler) stop(n *node, reason string) {
	if n.attempts.failed > 0 {
		s.finish(n, report.Failed)
		return
	}
	s.skip(n, reason)
}

// fail ends a node for a cause that no other attempt can change.
func (s *scheduler) fail(n *node, failure *modules.Failure) {
	n.outcome.failure = failure
	s.finish(n, report.Failed)
}

// retryOrFail gives a node another attempt if it has one left.
func (s *scheduler) retryOrFail(ctx context.Context, n *node, failure *modules.Failure) {
	const mostStale = 3
	n.outcome.failure = failure
	if failure.Stale && n.attempts.stale < mostStale {
		n.attempts.stale++
		s.release(n)
		return
	}
	n.attempts.failed++
	// Nothing makes a missing prerequisite in a dry run.
	hopeless := !s.job.Apply && failure.Missing != ""
	if hopeless || n.attempts.failed >= n.Attempts {
		s.finish(n, report.Failed)
		return
	}
	s.releaseAfterDelay(ctx, n)
}

func (s *scheduler) releaseAfterDelay(ctx context.Context, n *node) {
	s.sleeping++
	s.live.Status(n.ID, fmt.Sprintf("attempt %d of %d failed; waiting", n.attempts.failed, n.Attempts))
	go func() {
		select {
		case <-time.After(n.Delay):
		case <-ctx.Done():
		}
		s.results <- func() {
			s.sleeping--
			s.secrets.ForgetFailures()
			s.release(n)
		}
	}()
}

// timed does a task's work on a batch, shows it meanwhile, and gives each node's share of the time.
func timed(live *report.Live, batch []*node, status string, work func()) time.Duration {
	show := func(status string) {
		if live == nil {
			return
		}
		for _, n := range batch {
			live.Status(n.ID, status)
		}
	}
	started := time.Now()
	show(status)
	work()
	show("")
	return time.Since(started) / time.Duration(len(batch))
}

// callPlan and callApply are the calls to a kind.
func callPlan(ctx context.Context, kind modules.Kind, env modules.Env, resources []modules.Resource) []modules.Plan {
	return guarded(len(resources), modules.FailPlans, func() []modules.Plan { return kind.Plan(ctx, env, resources) })
}

func callApply(ctx context.Context, kind modules.Kind, env modules.Env, resources []modules.Resource, steps []jsontext.Value) []modules.Result {
	return guarded(len(resources), modules.FailResults, func() []modules.Result { return kind.Apply(ctx, env, resources, steps) })
}

// guarded makes a call for count resources. A panic, or a wrong number of answers, fails those and not the run.
func guarded[T any](count int, fail func(int, error) []T, call func() []T) (answers []T) {
	defer func() {
		cause := recover()
		if cause != nil {
			answers = fail(count, fmt.Errorf("internal error, please report it: %v\n%s", cause, debug.Stack()))
		}
	}()
	answers = call()
	if len(answers) != count {
		return fail(count, fmt.Errorf("the kind gave %d answers for %d resources", len(answers), count))
	}
	return answers
}
