package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/trueup-dev/trueup/engine"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/engine/scheduled"
	"github.com/trueup-dev/trueup/modules/host/schedule"
)

func undoCommand() *cobra.Command {
	var f runFlags
	var preview bool
	cmd := &cobra.Command{
		Use:   "undo [RUN]",
		Short: "Restore the files, folders and links that a run changed",
		Long: `Restore the files, folders and links that a run changed, and trigger what watched them.
The default is the last apply of a state that changed a file. An object that has changed since is left as it is.
Correct the state too, or pause its schedule: the next apply makes the same change again.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			f.job.Apply = !preview
			return f.undo(cmd.Context(), append(args, "last")[0])
		},
	}
	f.registerRun(cmd)
	cmd.Flags().BoolVar(&preview, "plan", false, "only show what would be restored")
	return cmd
}

func (f *runFlags) undo(ctx context.Context, name string) error {
	history, err := openHistory()
	if err != nil {
		return err
	}
	f.job.Undo = &engine.Past{}
	if name != "last" {
		f.job.Undo.Run, err = runNumber(name)
	}
	if err != nil {
		return err
	}
	doc, err := f.execute(ctx, f.loadLive)
	if doc != nil && !doc.Refused() {
		warnOfSchedules(history.StateDir, doc)
	}
	return f.finish(doc, err)
}

// warnOfSchedules says which schedules may take an undo back at their next run.
func warnOfSchedules(stateDir string, doc *report.Document) {
	paused, _ := scheduled.Paused(stateDir) // a damaged pause holds nothing back
	if paused != "" {
		return
	}
	all, _ := schedule.List(stateDir) // `schedule status` reports a damaged one
	for _, s := range all {
		if s.Argv[1] == "apply" {
			doc.Notices = append(doc.Notices, fmt.Sprintf("the schedule %s applies every %s, and may make the same change again; "+
				"correct its state, or run `trueup schedule pause`", s.Name, time.Duration(s.Every)))
		}
	}
}
