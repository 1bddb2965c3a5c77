package engine

import (
	"context"
	"slices"
	"time"

	"github.com/trueup-dev/trueup/engine/graph"
	"github.com/trueup-dev/trueup/engine/journal"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/schema"
)

// walk is the parts of a run, and the loop that drives them. Each part holds the others that it calls, and none calls back.
type walk struct {
	*run
	scheduler *scheduler
	resolver  *resolver
	reader    *reader
	recorder  *recorder
	pruner    *pruner
	applier   *applier
	planner   *planner
	border    *border
}

func newWalk(r *run) *walk {
	owner := newOwnership(r)
	w := &walk{run: r}
	w.scheduler = &scheduler{run: r, results: make(chan func())}
	w.resolver = &resolver{run: r}
	w.reader = &reader{run: r, scheduler: w.scheduler, resolver: w.resolver, startsAtOnce: time.Since(r.state.LocatedAt) < time.Second}
	w.recorder = newRecorder(r, owner)
	uses := &uses{run: r, ownership: owner}
	w.pruner = &pruner{run: r, resolver: w.resolver, ownership: owner, uses: uses}
	w.applier = &applier{run: r, scheduler: w.scheduler, reader: w.reader, recorder: w.recorder}
	w.border = &border{
		run:       r,
		scheduler: w.scheduler,
		recorder:  w.recorder,
		heard:     map[schema.Ref]News{},
		waiting:   map[schema.Ref]*node{},
	}
	w.planner = &planner{
		run:       r,
		scheduler: w.scheduler,
		resolver:  w.resolver,
		reader:    w.reader,
		simulator: &simulator{run: r, scheduler: w.scheduler, reader: w.reader, groups: map[*graph.Group]*groupState{}},
		pruner:    w.pruner,
		uses:      uses,
		recorder:  w.recorder,
		applier:   w.applier,
		writing:   map[string]*node{},
	}
	if r.job.Expect != nil {
		w.planner.saved = r.job.Expect.Guard(r.doc.Dir)
	}
	return w
}

// open reads what earlier runs have left, and adds what follows from that to the graph and the report.
func (w *walk) open(doc *report.Document) (err error) {
	w.journal, err = journal.Open(w.env.StateDir)
	if err != nil {
		return err
	}
	w.recorder.open()
	w.resolver.open()
	if !w.job.Transient {
		doc.Notices = w.recorder.staleTriggers()
	}
	doc.Notices = append(doc.Notices, w.state.Notices...)
	return w.pruner.open()
}

func (w *walk) walk(ctx context.Context) {
	all := slices.Concat(w.state.Sequence, w.state.Schedule(w.job.FailFast))
	w.adoptNodes()
	w.scheduler.count()
	if w.job.Unreached == nil {
		w.prefetch(ctx)
	}
	for n := range w.each(all) {
		w.scheduler.admit(n)
	}
	w.loop(ctx)
}

// loop is the one path of plan and apply. It returns when nothing is left to do or to wait for.
func (w *walk) loop(ctx context.Context) {
	s := w.scheduler
	for {
		// All that can be settled without a read is settled before anything changes.
		for s.anyReady() {
			for _, n := range s.takeReady() {
				w.advance(ctx, n)
			}
		}
		w.applier.start(ctx)
		w.reader.start()
		if s.anyReady() {
			continue
		}
		s.dispatch(ctx)
		if !s.await(w.border) && !s.releaseLast() && !w.border.await(ctx) {
			return
		}
	}
}

func (w *walk) advance(ctx context.Context, n *node) {
	if !n.IsGate() && n.Crossing != nil {
		w.border.cross(ctx, n)
		return
	}
	if n.IsGate() || !w.border.holdsRemoval(ctx, n) {
		w.planner.advance(ctx, n)
	}
}

// prefetch reads everything at once, so that a run with nothing to do makes one
// call to each kind. Guards are read in a second call, and only as far down as
// nothing else has work.
func (w *walk) prefetch(ctx context.Context) {
	var readable []*node
	for n := range w.each(w.state.Sequence) {
		// A member of a group is read when its group is simulated.
		standsAlone := n.conflict == "" && n.Groups == nil && n.Rerun == nil && n.Crossing == nil
		if n.Selected && standsAlone && w.resolver.resolveEarly(n) {
			readable = append(readable, n)
		}
	}
	w.reader.prefetch(readable, withoutGuards)
	w.loop(ctx)
	w.reader.prefetch(w.dueGuards(), withGuards)
	w.loop(ctx)
}

// dueGuards lists the nodes that have only their guard left to ask, ahead of the first that has work.
func (w *walk) dueGuards() []*node {
	unsettled := func(need graph.Need) bool { return !w.own(need.On).looksSettled() }
	var due []*node
	for n := range w.each(w.state.Sequence) {
		switch {
		case n.read.plan == nil:
		case awaitsGuard(n.read.plan):
			if !w.job.NoExec && !n.Checked.Verifies && !slices.ContainsFunc(n.Needs, unsettled) {
				due = append(due, n)
			}
		case !n.looksSettled():
			return due
		}
	}
	return due
}

func awaitsGuard(plan *modules.Plan) bool { return plan.Action == modules.Deferred && plan.Guarded }
