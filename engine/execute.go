// Package engine plans and applies a state through its kinds. It knows none of them.
//
// Execute is the life of a run. One loop serves plan and apply, on one goroutine: a scheduler releases each
// resource when those before it are done, a planner has it read and judges the plan, an applier carries that
// out, a recorder keeps the journal, and a reporter describes it all.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/trueup-dev/trueup/engine/journal"
	"github.com/trueup-dev/trueup/engine/planfile"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/engine/scheduled"
	"github.com/trueup-dev/trueup/engine/secrets"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/progress"
	"github.com/trueup-dev/trueup/schema/source"
)

// Runtime is what a run takes from the program that it is in.
type Runtime struct {
	// Load gives a job's state anew, ready to run here.
	Load func(ctx context.Context, job Job) *State
	// Kinds gives those of an undo, which has no state to bring plugins.
	Kinds func() *modules.Registry
	// StateDir holds the journal, and CacheDir what can be had again.
	StateDir, CacheDir string
	// ReadSecret, if set, gets the secrets from elsewhere.
	ReadSecret secrets.Reader
	// Peers is set for one machine of several. Spread runs a state that turns out to have several.
	Peers  Peers
	Spread func(ctx context.Context) (*report.Document, error)
	// Saved gets the plan of a job with Save, or nil if that has failed.
	Saved func(plan *planfile.Plan) error
	// OnlyNews lets the report of a run on this machine just count the resources that have nothing to tell.
	OnlyNews bool
	// Live, if set, shows the progress.
	Live *report.Live
	// Interruptible, if set, gives the context for all that follows loading, and the function that releases it.
	Interruptible func(context.Context) (context.Context, func())
}

// These say why a run has not started. Its report has the details.
var (
	ErrInvalid = errors.New("the state is not valid")
	ErrLocked  = errors.New("another run holds the lock")
)

// Execute runs a job, and always gives its report. That tells whether the run has succeeded. Apart from ErrInvalid
// and ErrLocked, the error is only that of recording a scheduled run's outcome.
func Execute(ctx context.Context, job Job, rt Runtime) (*report.Document, error) {
	started := time.Now()
	if rt.Live != nil {
		ctx = progress.With(ctx, rt.Live.Status)
	}
	x := execution{Job: job, Runtime: rt}
	doc, err := x.execute(ctx)
	doc.DurationMS = time.Since(started).Milliseconds()
	// The run that holds the lock does the work, and records it.
	if job.Schedule == "" || errors.Is(err, ErrLocked) {
		return doc, err
	}
	return doc, cmp.Or(scheduled.Record(rt.StateDir, job.Schedule, doc), err)
}

type execution struct {
	Job
	Runtime
	// notices are added to the report last, and so are not in the history.
	notices []string
}

func (x *execution) execute(ctx context.Context) (*report.Document, error) {
	doc := report.New(report.ModeOf(x.Apply))
	doc.Paused = x.pause()
	if doc.Paused != "" {
		return doc, nil
	}
	state, err := x.load(ctx)
	if err != nil {
		doc.Problems = source.ProblemsOf(err)
		return doc, unknownRunOrNil(err)
	}
	if state.Doc.IsSpread() {
		return x.spread(ctx, doc)
	}
	doc.Name = state.Doc.Name
	doc.Bundle = state.Bundle
	doc, err = x.runLoaded(ctx, state, doc)
	doc.Notices = append(doc.Notices, x.notices...)
	return doc, err
}

func (x *execution) load(ctx context.Context) (*State, error) {
	if x.Undo == nil {
		return x.Load(ctx, x.Job), nil
	}
	x.Transient = true
	return x.Undo.state(x.StateDir, x.Kinds())
}

// ErrSpread is the problem of a state with several machines, where only one can be run.
var ErrSpread = errors.New("the state has includes with `host`, so it says itself where it runs; it cannot be given to another machine as a whole")

func (x *execution) spread(ctx context.Context, refusal *report.Document) (*report.Document, error) {
	err := ErrSpread
	var doc *report.Document
	if x.Spread != nil {
		doc, err = x.Spread(ctx)
	}
	if doc == nil {
		refusal.Problems = source.ProblemsOf(err)
		return refusal, ErrInvalid
	}
	return doc, err
}

func unknownRunOrNil(err error) error {
	if errors.Is(err, journal.ErrNoRun) || errors.Is(err, journal.ErrNothingToUndo) {
		return ErrInvalid
	}
	return nil
}

// runLoaded gives the report of a run, or refusal with the reason why there is none.
func (x *execution) runLoaded(ctx context.Context, state *State, refusal *report.Document) (*report.Document, error) {
	if len(state.Problems) > 0 {
		refusal.Problems = state.Problems
		x.recordRefusal(ctx, refusal)
		return refusal, ErrInvalid
	}
	if x.Interruptible != nil {
		var release func()
		ctx, release = x.Interruptible(ctx)
		defer release()
	}
	if x.Apply {
		lock, err := journal.Lock(ctx, x.StateDir, state.Doc.Name, time.Duration(x.LockWait))
		if err != nil {
			refusal.Problems = source.ProblemsOf(err)
			return refusal, lockedOrNil(err)
		}
		defer lock.Close()
	}
	if x.Expect != nil && !x.Compared {
		x.checkSavedPlan(ctx, refusal)
		if !refusal.Succeeded() || !x.Apply {
			return refusal, nil
		}
	}
	r := newRun(ctx, state, x.Job, x.Runtime)
	r.env.Digests = x.Save
	r.onlyNews = x.OnlyNews && !x.Save
	doc := r.execute(ctx)
	if x.Save {
		x.savePlan(ctx, r, doc)
	}
	if x.Apply && x.UndoOnFailure && doc.Summary.Failed > 0 {
		x.undoFailure(ctx, state.Registry, doc)
	}
	return doc, nil
}

func lockedOrNil(err error) error {
	if _, locked := errors.AsType[*journal.LockedError](err); locked {
		return ErrLocked
	}
	return nil
}

// pause says why a scheduled run is to do nothing, if it is.
func (x *execution) pause() string {
	if x.Schedule == "" {
		return ""
	}
	reason, err := scheduled.Paused(x.StateDir)
	if err != nil {
		x.notices = append(x.notices, err.Error())
	}
	return reason
}

// recordRefusal puts a scheduled apply of invalid files in the history, since nobody is there to see it.
func (x *execution) recordRefusal(ctx context.Context, doc *report.Document) {
	if x.Schedule == "" || !x.Apply {
		return
	}
	lock, err := journal.Lock(ctx, x.StateDir, doc.Name, 0)
	if err == nil {
		err = x.endWithoutRun(*doc, lock)
	}
	if err != nil {
		x.notices = append(x.notices, err.Error())
	}
}

func (x *execution) endWithoutRun(doc report.Document, lock io.Closer) error {
	doc.Name = cmp.Or(doc.Name, "the schedule "+x.Schedule)
	history := journal.History{StateDir: x.StateDir}
	return errors.Join(history.End(&doc), lock.Close())
}

// checkSavedPlan plans again, and adds to refusal each way in which that departs from the saved plan.
func (x *execution) checkSavedPlan(ctx context.Context, refusal *report.Document) {
	dry := x.Job
	dry.Apply = false
	dry.Expect = nil
	dry.Sight = x.Expect.Sight
	state := x.Load(ctx, dry)
	if len(state.Problems) > 0 {
		refusal.Problems = state.Problems
		return
	}
	if !x.Expect.RecallPrivate(x.CacheDir) {
		x.notices = append(x.notices, "the plan was made with another cache, so a hidden change from a variable or a private source would not be noticed")
	}
	r := newRun(ctx, state, dry, x.Runtime)
	r.env.Digests = true
	now := r.execute(ctx)
	refusal.Problems = now.Problems
	refusal.Interrupted = now.Interrupted
	differences := x.Expect.Differences(planfile.New(ctx, state.Graph, r.outcomes(now), planfile.Request{}))
	for _, resource := range now.Resources {
		if resource.Status == report.Failed {
			differences = []string{"planning again fails: " + resource.Error}
		}
	}
	const mostShown = 20
	if len(differences) > mostShown+1 {
		differences = append(differences[:mostShown], fmt.Sprintf("it differs in %d more ways", len(differences)-mostShown))
	}
	for _, difference := range differences {
		refusal.Problems = append(refusal.Problems, source.Problem{Message: "the saved plan no longer holds, so plan again: " + difference})
	}
}

// savePlan hands on the plan that a dry run has given.
func (x *execution) savePlan(ctx context.Context, r *run, doc *report.Document) {
	var plan *planfile.Plan
	if doc.Succeeded() {
		plan = planfile.New(ctx, r.state.Graph, r.outcomes(doc), x.Request)
		plan.Sight = x.Sight
		plan.Partial = x.NoExec || x.NoSecrets
		if x.AmongHosts {
			plan.Request = planfile.Request{Withheld: plan.Request.Withheld}
		}
		if err := plan.KeepPrivate(x.CacheDir); err != nil {
			doc.Notices = append(doc.Notices, "the apply will not notice a hidden change from a variable or a private source: "+err.Error())
		}
	}
	doc.Problems = append(doc.Problems, source.ProblemsOf(x.Saved(plan))...)
}
