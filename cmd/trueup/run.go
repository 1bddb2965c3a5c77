package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"github.com/trueup-dev/trueup/engine"
	"github.com/trueup-dev/trueup/engine/bundle"
	"github.com/trueup-dev/trueup/engine/graph"
	"github.com/trueup-dev/trueup/engine/planfile"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/engine/scheduled"
	"github.com/trueup-dev/trueup/schema"
	"github.com/trueup-dev/trueup/schema/source"
)

// runFlags are those of the commands that plan or apply.
type runFlags struct {
	stateFlags
	output   outputFlags
	push     pushFlags
	detailed bool
	// saveTo is the file for a saved plan.
	saveTo string
}

// registerRun adds the flags of every run.
func (f *runFlags) registerRun(cmd *cobra.Command) {
	f.output.register(cmd)
	flags := cmd.Flags()
	flags.IntVarP(&f.job.Jobs, "jobs", "j", 16, "how many resources of a kind, and how many kinds, are worked on at once")
	flags.BoolVar(&f.job.FailFast, "fail-fast", false, "work one resource at a time, and stop at the first failure")
	flags.BoolVar(&f.detailed, "detailed-exitcode", false, "exit with 2 if there are changes")
	flags.DurationVar((*time.Duration)(&f.job.LockWait), "lock-wait", 0, "how long an apply waits for another one to end")
}

// registerState adds the flags that plan and apply share.
func (f *runFlags) registerState(cmd *cobra.Command) {
	f.register(cmd)
	f.registerRun(cmd)
	f.registerLimits(cmd)
	f.push.register(cmd)
	cmd.Flags().StringVar(&f.job.Schedule, "scheduled", "", "run as the schedule with this `name`: obey a pause, and record the outcome")
}

func (f *stateFlags) registerLimits(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&f.job.Prune, "prune", false, "delete what this state created and no longer declares")
	flags.BoolVar(&f.job.PruneAnyVars, "prune-any-vars", false, "let --prune also delete what was declared with other variables or var-files")
	flags.StringSliceVar(&f.job.Allow, "allow", nil, "fail any resource whose `action` is not listed: create, update, replace, delete, run")
}

func (f *stateFlags) registerUndoOnFailure(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.job.UndoOnFailure, "undo-on-failure", false, "if a resource fails, put back the files of this run, and trigger what watches them")
}

// runState plans or applies the job's state, here or on other hosts, and reports.
func (f *runFlags) runState(cmd *cobra.Command) error {
	ctx := cmd.Context()
	f.bundle.noExec = f.job.NoExec
	f.bundle.wait = time.Duration(f.job.LockWait)
	f.bundle.fallBack = true
	f.output.DefaultName = cmp.Or(f.job.Name, defaultName(f.job.Paths))
	onHosts, err := f.push.wanted(cmd)
	f.bundle.forHosts = onHosts
	switch {
	case err != nil && !f.loadStatic(ctx, f.job).Doc.IsSpread():
		return err
	case onHosts && f.job.Schedule != "":
		return errors.New("--scheduled: a schedule runs on one machine; `trueup schedule install` takes --host and --inventory")
	case onHosts:
		return f.finish(f.runOnHosts(ctx))
	}
	if f.leavesBundleToOtherRun(ctx) {
		return exitCode(exitLocked)
	}
	return f.finish(f.execute(ctx, f.loadLive))
}

// runGenerated applies a state that trueup has written itself, and gives its report. The job's files only lend it plugins and connections.
func (f *runFlags) runGenerated(cmd *cobra.Command, name string, state []byte, preview bool) (*report.Document, error) {
	f.job.Generated = &engine.Generated{Name: "<" + cmd.Name() + ">", Text: string(state)}
	f.job.Paths = append(f.job.Paths, source.Stdin)
	f.job.Name = name
	f.job.Apply = !preview
	f.job.Transient = true
	doc, err := f.runHereOrOnHosts(cmd)
	if doc != nil {
		doc.DropPlaces()
	}
	return doc, err
}

func (f *runFlags) loadLive(ctx context.Context, job engine.Job) *engine.State {
	return f.output.spare(f.state(ctx, job, graph.Live))
}

func (f *runFlags) loadStatic(ctx context.Context, job engine.Job) *engine.State {
	return f.output.spare(f.state(ctx, job, graph.Static))
}

// execute runs the job on this machine, or on those that its state names. There is no report if the flags are at fault.
func (f *runFlags) execute(ctx context.Context, load func(context.Context, engine.Job) *engine.State) (*report.Document, error) {
	rt, err := f.runtime(load)
	if err != nil {
		return nil, err
	}
	rt.OnlyNews = f.output.showsOnlyNews() && !f.job.Transient
	rt.Live = f.output.live(f.job.Title())
	closeLive := sync.OnceFunc(rt.Live.Close)
	defer closeLive()
	rt.Spread = func(ctx context.Context) (*report.Document, error) {
		closeLive()
		return f.runOnHosts(ctx)
	}
	doc, err := engine.Execute(ctx, f.job, rt)
	return doc, failed(err)
}

// runtime checks and completes the job, and gives what it needs on this machine.
func (f *runFlags) runtime(load func(context.Context, engine.Job) *engine.State) (engine.Runtime, error) {
	if err := f.job.Check(); err != nil {
		return engine.Runtime{}, err
	}
	f.job.Save = f.saveTo != ""
	f.job.OwnFiles = slices.Concat(f.job.OwnFiles, f.output.paths(), f.job.VaultPasswordFiles)
	f.job.OwnFiles = absolutePaths(append(f.job.OwnFiles, f.saveTo, programPath()))
	rt, err := localRuntime(load)
	rt.Saved = func(plan *planfile.Plan) error { return planfile.Save(plan, f.saveTo) }
	return rt, failed(err)
}

// localRuntime is what a run on this machine needs.
func localRuntime(load func(context.Context, engine.Job) *engine.State) (engine.Runtime, error) {
	dirs, err := directories()
	loadForRun := func(ctx context.Context, job engine.Job) *engine.State {
		allowPlugins(job)
		return load(ctx, job)
	}
	return engine.Runtime{Load: loadForRun, Kinds: builtin, StateDir: dirs.state, CacheDir: dirs.cache, Interruptible: interruptible}, err
}

// allowPlugins tells the plugins that they are loaded for a run, and whether they may be started.
func allowPlugins(job engine.Job) {
	plugins.Runs = true
	plugins.NoExec = job.NoExec
}

// programPath is empty for a program that cannot be found, and so is not there to be purged.
func programPath() string {
	path, _ := os.Executable()
	return path
}

// absolutePaths leaves out the empty ones.
func absolutePaths(given []string) []string {
	var paths []string
	for _, path := range given {
		absolute, err := filepath.Abs(path)
		if path != "" && err == nil {
			paths = append(paths, absolute)
		}
	}
	return paths
}

// finish writes the report of a run, if it has one, and gives the program's end.
func (f *runFlags) finish(doc *report.Document, runErr error) error {
	// The run that holds the lock does a schedule's work, and reports it.
	if errors.Is(runErr, engine.ErrLocked) && f.job.Schedule != "" {
		return exitCode(exitLocked)
	}
	if doc == nil {
		return runErr
	}
	f.bundle.annotate(doc)
	if err := f.output.write(doc); err != nil {
		return err
	}
	changes := doc.Summary.Pending + doc.Summary.Changed
	switch {
	case errors.Is(runErr, engine.ErrLocked):
		return exitCode(exitLocked)
	case errors.Is(runErr, engine.ErrInvalid):
		return f.bundle.refusalCode()
	case runErr != nil:
		return runErr
	case !doc.Succeeded():
		return exitCode(exitFailed)
	case f.detailed && changes > 0:
		return exitCode(exitChanges)
	}
	return nil
}

// leavesBundleToOtherRun reports whether a scheduled run leaves the work, and the report, to a run that holds its bundle's folder.
func (f *runFlags) leavesBundleToOtherRun(ctx context.Context) bool {
	if f.job.Schedule == "" || !slices.ContainsFunc(f.job.Paths, bundle.Is) {
		return false
	}
	dirs, err := directories()
	if err != nil {
		return false // the run reports it, as it does a damaged pause
	}
	paused, _ := scheduled.Paused(dirs.state)
	if paused != "" {
		return false
	}
	_, err = f.bundle.open(ctx, f.job.Paths)
	return errors.Is(err, bundle.ErrBusy)
}

// defaultName is what the state at paths is called if it has no name of its own.
func defaultName(paths []string) string {
	if len(paths) == 0 {
		paths = []string{defaultFile}
	}
	remote, err := bundle.Parse(paths[0])
	if err == nil {
		return remote.Repository()
	}
	name, _ := schema.NameByPaths(paths) // the load reports a working directory that is gone
	return name
}
