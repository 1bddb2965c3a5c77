package roletest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/trueup-dev/trueup/engine/fleet"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/modules/lib/progress"
)

// trial is the test on one image.
type trial struct {
	*lab
	image string
	live  *report.Live

	// claimed is nil until an instance may exist.
	claimed          *claim
	planned, applied *report.Document
	// halted says why the stages that are left are skipped.
	halted  string
	stages  []report.Resource
	notices []string
}

// stage does its work, and says in a few words how that went.
type stage func(ctx context.Context) (outcome string, err error)

func (t *trial) run(ctx context.Context) {
	defer t.live.Status(t.image, "")
	limited, cancel := context.WithTimeoutCause(ctx, t.Timeout, fmt.Errorf("the test ran out of time after %s; --timeout allows longer", t.Timeout))
	defer cancel()
	require := func(name string, work stage) {
		passed := t.runStage(limited, name, work)
		if !passed && t.halted == "" {
			t.halted = "the stage " + name + " has failed"
		}
	}
	require("create", t.createInstance)
	require("boot", t.boot)
	require("plan", t.plan)
	require("apply", t.applyState)
	t.runStage(limited, "as-planned", t.compare)
	t.runStage(limited, "idempotent", t.planAgain)
	t.halted = ""
	t.runStage(context.WithoutCancel(ctx), "remove", t.removeInstance)
}

// runStage adds a stage's entry to the report, and tells whether it has passed.
func (t *trial) runStage(ctx context.Context, name string, work stage) bool {
	entry := report.Resource{ID: t.image + "/" + name, Kind: Mode, Action: string(modules.None), Status: report.Unchanged}
	defer func() { t.stages = append(t.stages, entry) }()
	if t.halted != "" {
		entry.Status = report.Skipped
		entry.Reason = t.halted
		return false
	}
	started := time.Now()
	show := func(_, status string) { t.live.Status(t.image, name+": "+status) }
	t.live.Status(t.image, name)
	outcome, err := work(progress.With(ctx, show))
	entry.DurationMS = time.Since(started).Milliseconds()
	switch {
	case err == nil:
		entry.Reason = outcome
	case errors.Is(ctx.Err(), context.Canceled):
		t.halted = "the test was interrupted"
		entry.Status = report.Skipped
		entry.Reason = t.halted
	case ctx.Err() != nil:
		describeFailure(&entry, context.Cause(ctx))
		entry.Log = err.Error()
	default:
		describeFailure(&entry, err)
	}
	return err == nil
}

func (t *trial) createInstance(ctx context.Context) (outcome string, err error) {
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	t.claimed, err = t.claim(newName())
	if err != nil {
		return "", err
	}
	return "made " + t.claimed.name, t.create(ctx, t.claimed, t.image)
}

func (t *trial) boot(ctx context.Context) (string, error) {
	name := t.claimed.name
	if err := poll(ctx, bootLimit, func(ctx context.Context) error { return t.booted(ctx, name) }); err != nil {
		return "", err
	}
	// The state may need no network, or be the one that sets it up.
	if err := t.waitForAddress(ctx, name); err != nil && ctx.Err() == nil {
		t.notify(fmt.Sprintf("the instance has a nic, but %v; the test goes on without one", err))
	}
	return "", context.Cause(ctx)
}

func (t *trial) plan(ctx context.Context) (outcome string, err error) {
	t.planned, err = t.push(ctx, false)
	if err != nil {
		return "", err
	}
	return counted(t.planned), nil
}

func (t *trial) applyState(ctx context.Context) (outcome string, err error) {
	t.applied, err = t.push(ctx, true)
	if err != nil {
		return "", err
	}
	return counted(t.applied), nil
}

func (t *trial) compare(context.Context) (string, error) {
	open := slices.DeleteFunc(slices.Clone(t.planned.Resources), isFirm)
	outcome := fmt.Sprintf("the plan was firm on %d of %d", len(t.planned.Resources)-len(open), len(t.planned.Resources))
	return outcome, departures(t.planned, t.applied).orNil()
}

func (t *trial) planAgain(ctx context.Context) (string, error) {
	again, err := t.push(ctx, false)
	if err != nil {
		return "", err
	}
	return counted(again), leftovers(again).orNil()
}

func (t *trial) removeInstance(ctx context.Context) (string, error) {
	if t.claimed == nil {
		return "no instance was made", nil
	}
	name := t.claimed.name
	if !t.Keep {
		_, err := t.discard(ctx, t.claimed)
		if err != nil {
			return "", fmt.Errorf("%s is left, for the next test to remove: %w", name, err)
		}
		return name + " is gone", nil
	}
	wasMade := t.stages[0].Status == report.Unchanged
	if wasMade || t.exists(ctx, name) {
		t.notify("the instance is kept, as " + t.address(name))
	}
	return "--keep removes nothing", t.claimed.drop()
}

// exists reports whether the server is known to have an instance.
func (l *lab) exists(ctx context.Context, name string) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	_, err := l.server.Get(ctx, "instances/"+name, &listed{})
	return err == nil
}

// push plans or applies the state in the instance. It fails unless that succeeds.
func (t *trial) push(ctx context.Context, apply bool) (*report.Document, error) {
	p := t.Push
	p.Job.Apply = apply
	p.Targets = fleet.Targets{Hosts: []string{t.address(t.claimed.name)}}
	p.Interruptible = withoutGrace
	p.Live = func() *report.Live { return nil } // the test as a whole shows the progress
	doc, err := p.Run(ctx)
	if doc == nil {
		return nil, err
	}
	if !doc.Succeeded() {
		return nil, errors.Join(failureOf(doc), context.Cause(ctx), interruption(doc))
	}
	for _, notice := range doc.Notices {
		t.notify(notice)
	}
	return doc, nil
}

// withoutGrace turns the end of a context into an interrupt that kills at once. Nothing in a throwaway instance is
// worth waiting for, and a CI runner allows only seconds between its TERM and its KILL.
func withoutGrace(parent context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(parent))
	force := make(chan struct{})
	close(force)
	stop := context.AfterFunc(parent, func() { cancel(&proc.Interrupt{Signal: syscall.SIGTERM, Force: force}) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

func interruption(doc *report.Document) error {
	if doc.Interrupted {
		return errors.New("the run in the instance was interrupted")
	}
	return nil
}

// counted sums up the resources of a run on one host.
func counted(doc *report.Document) string {
	own := report.Document{Mode: doc.Mode, Summary: doc.Summary, Resources: doc.Resources}
	return own.Headline()
}

func (t *trial) notify(notice string) { t.notices = lists.AppendNew(t.notices, t.image+": "+notice) }

// addTo puts the stages in a report, and the image among its hosts.
func (t *trial) addTo(doc *report.Document) {
	var own report.Document
	for _, entry := range t.stages {
		own.Add(entry)
		doc.Add(entry)
	}
	host := report.Host{Name: t.image, Status: report.Unchanged, Summary: own.Summary}
	switch {
	case own.Summary.Failed > 0:
		host.Status = report.Failed
	case own.Summary.Skipped > 0:
		host.Status = report.Skipped
	}
	doc.Hosts = append(doc.Hosts, host)
	doc.Notices = append(doc.Notices, t.notices...)
}
