package engine

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/trueup-dev/trueup/engine/journal"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules"
	live "github.com/trueup-dev/trueup/modules/lib/progress"
	"github.com/trueup-dev/trueup/schema"
)

// Options say how to run.
type Options struct {
	// Apply makes the changes. Without it they are only added to what is pending.
	Apply    bool
	Jobs     int
	FailFast bool
	// NoExec runs none of the user's programs, and NoSecrets reads no secret.
	NoExec, NoSecrets bool
	// Forget names watchers that are gone, whose owed triggers are to be dropped.
	Forget []string

	StateDir, CacheDir string
	Live               *report.Live
}

// progress is how far a node has come in a run.
type progress struct {
	waiting  int // preds that have not finished
	finished bool

	values   schema.Values
	resolved bool
	// waitsFor names what its unknown values wait for.
	waitsFor []string
	// admitted is set once a name that waited for an output is known and registered.
	admitted bool
	// unresolvable is set if its failure is one of evaluation.
	unresolvable bool
	conflict     string
	// blockedBy is the failed resource that caused it to be skipped.
	blockedBy *node
	// plan is the latest read. Unless it is fresh, it holds only until something changes.
	plan     *modules.Plan
	fresh    bool
	triggers []journal.Trigger
	// causes are the resources that triggered it in this run. Of its triggers, doubtful come from deferred ones.
	causes   []string
	doubtful int
	recorded []recorded
	attempts int
	rereads  int
	touched  bool

	// What a dry run cannot see past: a pending barrier or deferred resource, and any pending change in scope.
	behind, unsettled *node

	status  report.Status
	outcome modules.Plan
	failure *modules.Failure
	elapsed time.Duration
}

// run is one walk of a graph. Everything in it belongs to the goroutine of the
// loop: tasks get copies, and hand their results back as functions.
type run struct {
	*Graph
	Options
	journal *journal.Journal
	secrets *Secrets
	env     modules.Env

	ready, toRead, toApply      []*node
	tasks                       []task
	running, inFlight, sleeping int
	results                     chan func()
	// disturbed is set once anything has begun to change, which ends the first reading of everything.
	disturbed   bool
	halted      bool
	done, total int

	declarations []modules.Declaration
	unnamed      []*node
	hints        int
}

// task is work on size resources outside the loop. It returns what the loop should then do.
type task struct {
	size int
	work func(ctx context.Context) (then func())
}

// maxBatch bounds the resources of one call, and twice it those of all that are in flight, and so their memory.
const maxBatch = 4096

// Run plans or applies the graph, once. For an apply the caller holds the journal's lock.
func (g *Graph) Run(ctx context.Context, options Options) *report.Document {
	started := time.Now()
	doc := report.New(map[bool]string{false: "plan", true: "apply"}[options.Apply])
	j, err := journal.Open(options.StateDir)
	if err != nil {
		doc.Problems = append(doc.Problems, schema.Problem{Message: err.Error()})
		return doc
	}
	options.Jobs = max(options.Jobs, 1)
	r := &run{
		Graph: g, Options: options, journal: j, results: make(chan func()),
		secrets: NewSecrets(ctx, g.doc, options.NoSecrets, options.NoExec),
		env:     modules.Env{Jobs: options.Jobs, StateDir: options.StateDir, CacheDir: options.CacheDir},
	}
	if !options.Apply {
		r.env.Pending = r.env.Pending.Layer()
	}
	if options.Live != nil {
		ctx = live.With(ctx, options.Live.Status)
	}
	notices := r.orphans()
	r.walk(ctx)
	if options.Apply {
		if err := j.Close(); err != nil {
			doc.Problems = append(doc.Problems, schema.Problem{Message: err.Error()})
		}
	}
	doc.Name, doc.Notices, doc.Interrupted = g.doc.Name, notices, ctx.Err() != nil
	r.describe(doc)
	doc.DurationMS = time.Since(started).Milliseconds()
	return doc
}

func (r *run) walk(ctx context.Context) {
	all := slices.Concat(r.sequence, r.schedule(r.FailFast))
	for _, n := range r.nodes {
		if n.selected {
			r.total++
		}
		if n.Unlocated {
			r.unnamed = append(r.unnamed, n)
		}
		r.markSecret(n)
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
		r.halted = r.halted || status == report.Failed && r.FailFast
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
