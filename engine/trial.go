package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/trueup-dev/trueup/engine/journal"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/schema/source"
)

// An apply with UndoOnFailure is on trial from its first change. The journal says so until a run of the state has
// succeeded or the apply has been undone, so the next run can finish what a killed one has left.

// undoFailure takes back the runs of a state that are on trial, newest first, and says so in the report of the one that has failed.
// The caller holds the lock.
func (x *execution) undoFailure(ctx context.Context, registry *modules.Registry, failed *report.Document) {
	interrupt, isInterrupted := errors.AsType[*proc.Interrupt](context.Cause(ctx))
	if isInterrupted && interrupt.Signal == 0 {
		// Only the connection to the controller is lost, and the host must not be left broken for that.
		ctx = context.WithoutCancel(ctx)
	}
	j, err := journal.Open(x.StateDir)
	if err != nil || ctx.Err() != nil {
		failed.Problems = append(failed.Problems, source.ProblemsOf(err)...)
		return
	}
	history := journal.History{StateDir: x.StateDir}
	for _, number := range slices.Backward(j.OnTrial(failed.Name)) {
		if !history.HasBackup(number) {
			continue
		}
		undo := x.undoRun(ctx, registry, number)
		failed.AddUndo(undo)
		if undo.Interrupted {
			return
		}
	}
	if err := x.endTrial(failed.Name); err != nil {
		failed.Problems = append(failed.Problems, source.Problem{Message: fmt.Sprint("the journal does not know of the undo: ", err)})
	}
}

func (x *execution) undoRun(ctx context.Context, registry *modules.Registry, number int) *report.Document {
	job := Job{Options: Options{Apply: true, Jobs: x.Jobs, Rollout: x.Rollout, Undo: &Past{Run: number}, Transient: true}}
	state, err := job.Undo.state(x.StateDir, registry)
	if err != nil {
		return &report.Document{Problems: source.ProblemsOf(err)}
	}
	return newRun(ctx, state, job, Runtime{StateDir: x.StateDir, CacheDir: x.CacheDir, Live: x.Live}).execute(ctx)
}

func (x *execution) endTrial(state string) error {
	j, err := journal.Open(x.StateDir)
	if err != nil {
		return err
	}
	j.SetOnTrial(state, nil)
	return j.Close()
}
