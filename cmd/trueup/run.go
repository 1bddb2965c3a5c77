package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/trueup-dev/trueup/engine"
	"github.com/trueup-dev/trueup/engine/journal"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/schema"
)

// runFlags are those of plan, apply and ensure.
type runFlags struct {
	loadFlags
	output   outputFlags
	options  engine.Options
	detailed bool
	lockWait time.Duration
}

func (f *runFlags) registerRun(cmd *cobra.Command) {
	f.output.register(cmd)
	flags := cmd.Flags()
	flags.IntVarP(&f.options.Jobs, "jobs", "j", 16, "how many resources of a kind, and how many kinds, are worked on at once")
	flags.BoolVar(&f.options.FailFast, "fail-fast", false, "work one resource at a time, and stop at the first failure")
	flags.BoolVar(&f.detailed, "detailed-exitcode", false, "exit with 2 if there are changes")
	flags.DurationVar(&f.lockWait, "lock-wait", 0, "how long an apply waits for another one to end")
}

// run loads the state, plans or applies it, and reports.
func (f *runFlags) run(cmd *cobra.Command, paths []string) error {
	if f.options.Jobs < 1 {
		return errors.New("--jobs must be at least 1")
	}
	doc, code := f.produce(cmd, paths)
	if err := f.output.write(doc); err != nil {
		return err
	}
	switch {
	case code != 0:
		return code
	case !doc.Succeeded():
		return exitCode(exitFailed)
	case f.detailed && doc.Summary.Pending+doc.Summary.Changed > 0:
		return exitCode(exitChanges)
	}
	return nil
}

// produce gives the report, and an exit code if the run never started.
func (f *runFlags) produce(cmd *cobra.Command, paths []string) (*report.Document, exitCode) {
	started := time.Now()
	doc, title := report.New("plan"), "Planning"
	if f.options.Apply {
		doc, title = report.New("apply"), "Applying"
	}
	graph, problems := f.graph(cmd.InOrStdin(), paths, true)
	if doc.Problems = problems; len(problems) > 0 {
		return doc, exitInvalid
	}
	ctx, release := interruptible(cmd.Context())
	defer release()
	unlock, err := f.prepare(ctx, graph)
	if err != nil {
		doc.Name, doc.Problems = graph.Name(), []schema.Problem{{Message: err.Error()}}
		if _, locked := errors.AsType[*journal.LockedError](err); locked {
			return doc, exitLocked
		}
		return doc, exitFailed
	}
	defer unlock()
	f.options.Live = f.output.live(title)
	defer f.options.Live.Close()
	doc = graph.Run(ctx, f.options)
	doc.DurationMS = time.Since(started).Milliseconds()
	return doc, 0
}

// prepare finds the directories, and for an apply takes the lock.
func (f *runFlags) prepare(ctx context.Context, graph *engine.Graph) (unlock func(), err error) {
	if f.options.StateDir, f.options.CacheDir, err = directories(); err != nil || !f.options.Apply {
		return func() {}, err
	}
	lock, err := journal.Lock(ctx, f.options.StateDir, graph.Name(), f.lockWait)
	return func() { _ = lock.Close() }, err // the kernel releases it anyway
}
