package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/trueup-dev/trueup/engine"
	"github.com/trueup-dev/trueup/engine/journal"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/engine/schedule"
	"github.com/trueup-dev/trueup/modules/lib/progress"
	"github.com/trueup-dev/trueup/schema"
)

// runFlags are those of the commands that plan or apply.
type runFlags struct {
	loadFlags
	output   outputFlags
	options  engine.Options
	push     pushFlags
	detailed bool
	lockWait time.Duration
	// scheduled names the schedule that started the run, if one did.
	scheduled string
	// planFile is the saved plan that is written or applied, if there is one.
	planFile string

	// first, if set, runs under the lock ahead of the run, and takes its place unless it succeeds.
	first func(context.Context) *report.Document
	// then, if set, sees the report before it is written.
	then func(*engine.Graph, *report.Document)
}

func (f *runFlags) registerRun(cmd *cobra.Command) {
	f.output.register(cmd)
	flags := cmd.Flags()
	flags.IntVarP(&f.options.Jobs, "jobs", "j", 16, "how many resources of a kind, and how many kinds, are worked on at once")
	flags.BoolVar(&f.options.FailFast, "fail-fast", false, "work one resource at a time, and stop at the first failure")
	flags.BoolVar(&f.detailed, "detailed-exitcode", false, "exit with 2 if there are changes")
	flags.DurationVar(&f.lockWait, "lock-wait", 0, "how long an apply waits for another one to end")
}

// registerState adds the flags that plan and apply share.
func (f *runFlags) registerState(cmd *cobra.Command) {
	f.register(cmd)
	f.registerRun(cmd)
	f.registerLimits(cmd)
	f.push.register(cmd)
	cmd.Flags().StringVar(&f.scheduled, "scheduled", "", "run as the schedule with this `name`: obey a pause, and record the outcome")
}

func (f *runFlags) registerLimits(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.options.Prune, "prune", false, "delete what this state created and no longer declares")
	cmd.Flags().BoolVar(&f.options.PruneAnyVars, "prune-any-vars", false, "let --prune also delete what was declared with other variables or var-files")
	cmd.Flags().StringSliceVar(&f.options.Allow, "allow", nil, "fail any resource whose `action` is not listed: create, update, replace, delete, run")
}

func (f *runFlags) checkOptions() error {
	for _, action := range f.options.Allow {
		if !slices.Contains([]string{"create", "update", "replace", "delete", "run"}, action) {
			return fmt.Errorf("--allow: %q is not one of create, update, replace, delete, run", action)
		}
	}
	if f.options.Jobs < 1 {
		return errors.New("--jobs must be at least 1")
	}
	return nil
}

const unnamed = "--prune needs the state to have a name of its own. What it has created so far is recorded under %[1]q, " +
	"so add `name: %[1]q` to it, or pass that as --name; any other name starts with nothing to prune"

// run loads the state at paths, plans or applies it, and reports.
func (f *runFlags) run(cmd *cobra.Command, paths []string) error {
	if elsewhere, err := f.push.wanted(cmd); err != nil {
		return err
	} else if elsewhere {
		return f.runOnHosts(cmd, paths)
	}
	return f.runGraph(cmd, func(ctx context.Context) (*engine.Graph, []schema.Problem) { return f.checked(ctx, cmd, paths, true) })
}

// checked loads the state, and checks that it suits the flags.
func (f *runFlags) checked(ctx context.Context, cmd *cobra.Command, paths []string, live bool) (*engine.Graph, []schema.Problem) {
	f.Public = f.options.NoSecrets
	graph, problems := f.graph(ctx, cmd.InOrStdin(), paths, live)
	if len(problems) > 0 {
		engine.NewSecrets(ctx, graph.Document(), f.options).ScrubProblems(problems)
	}
	if len(problems) == 0 && f.options.Prune && !graph.Named() {
		problems = []schema.Problem{{Message: fmt.Sprintf(unnamed, graph.Name())}}
	}
	f.output.reports = slices.DeleteFunc(f.output.reports, func(request string) bool {
		_, path, _ := strings.Cut(request, "=")
		path, _ = filepath.Abs(path) // it has been checked
		if graph.Reads(path) {
			problems = append(problems, schema.Problem{Message: "--report " + request + ": the state reads that file, which it would overwrite"})
		}
		return graph.Reads(path)
	})
	return graph, problems
}

func (f *runFlags) runGraph(cmd *cobra.Command, load func(context.Context) (*engine.Graph, []schema.Problem)) error {
	err := f.checkOptions()
	if err != nil {
		return err
	}
	if f.options.StateDir, f.options.CacheDir, err = directories(); err != nil {
		return failed(err)
	}
	f.options.OwnFiles = f.ownFiles()
	started := time.Now()
	doc, code := f.produce(cmd.Context(), load)
	doc.DurationMS = time.Since(started).Milliseconds()
	// The run that holds the lock does the work, and reports it.
	if f.scheduled != "" && code == exitLocked {
		return code
	}
	// Writing completes the report, with the bundle that was run.
	if err = f.output.write(doc); f.scheduled != "" {
		err = errors.Join(err, schedule.Record(f.options.StateDir, f.scheduled, doc))
	}
	if err != nil {
		return failed(err)
	}
	return f.exit(doc, code)
}

// ownFiles lists the files that this command line reads or writes beside the state, and the program itself.
func (f *runFlags) ownFiles() []string {
	program, _ := os.Executable() // one that cannot be found is not there to be purged
	given := []string{program, f.planFile, os.Getenv("GITHUB_STEP_SUMMARY")}
	for _, request := range f.output.reports {
		_, path, _ := strings.Cut(request, "=")
		given = append(given, path)
	}
	var paths []string
	for _, path := range given {
		absolute, err := filepath.Abs(path)
		if path != "" && err == nil {
			paths = append(paths, absolute)
		}
	}
	return paths
}

// exit is how the program ends after a report.
func (f *runFlags) exit(doc *report.Document, code exitCode) error {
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
func (f *runFlags) produce(ctx context.Context, load func(context.Context) (*engine.Graph, []schema.Problem)) (*report.Document, exitCode) {
	doc, title := report.New("plan"), "Planning"
	if f.options.Apply {
		doc, title = report.New("apply"), "Applying"
	}
	if f.scheduled != "" {
		paused, err := schedule.Paused(f.options.StateDir)
		if err != nil {
			f.output.notify(err.Error())
		}
		if paused != "" {
			doc.Paused = paused
			return doc, 0
		}
	}
	if f.options.Live = f.output.live(title); f.options.Live != nil {
		ctx = progress.With(ctx, f.options.Live.Status)
	}
	defer f.options.Live.Close()
	plugins.Runs, plugins.NoExec = true, f.options.NoExec
	graph, problems := load(ctx)
	if doc.Name, doc.Problems = graph.Name(), problems; len(problems) > 0 {
		f.recordRefusal(ctx, doc)
		return doc, exitInvalid
	}
	ctx, release := interruptible(ctx)
	defer release()
	if f.options.Apply {
		lock, err := journal.Lock(ctx, f.options.StateDir, graph.Name(), f.lockWait)
		if err != nil {
			doc.Problems = []schema.Problem{{Message: err.Error()}}
			if _, locked := errors.AsType[*journal.LockedError](err); locked {
				return doc, exitLocked
			}
			return doc, exitFailed
		}
		defer lock.Close()
	}
	f.options.Bundle = f.bundle.described()
	if f.first != nil {
		if doc = f.first(ctx); !doc.Succeeded() {
			return doc, 0
		}
	}
	if doc = graph.Run(ctx, f.options); f.then != nil {
		f.then(graph, doc)
	}
	return doc, 0
}

// recordRefusal puts a scheduled apply of invalid files in the history, since nobody is there to see it.
func (f *runFlags) recordRefusal(ctx context.Context, doc *report.Document) {
	if f.scheduled == "" || !f.options.Apply {
		return
	}
	lock, err := journal.Lock(ctx, f.options.StateDir, doc.Name, 0)
	if err == nil {
		named := *doc
		named.Name = cmp.Or(doc.Name, "the schedule "+f.scheduled)
		err = errors.Join(journal.History{StateDir: f.options.StateDir}.End(&named), lock.Close())
	}
	if err != nil {
		complain(err)
	}
}
