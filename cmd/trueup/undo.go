package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/trueup-dev/trueup/engine"
	"github.com/trueup-dev/trueup/engine/fleet"
	"github.com/trueup-dev/trueup/engine/journal"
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
RUN is its number or the id of a rollout. The default is the last apply of a state that changed a file, and on
other hosts the last such rollout. An object that has changed since is left as it is.
Correct the state too, or pause its schedule: the next apply makes the same change again.`,
		Example: `  trueup undo --plan
  trueup undo 42`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			f.job.Apply = !preview
			return f.undo(cmd, append(args, "last")[0])
		},
	}
	f.registerRun(cmd)
	f.push.register(cmd)
	f.registerStates(cmd)
	cmd.Flags().BoolVar(&preview, "plan", false, "only show what would be restored")
	return cmd
}

func (f *runFlags) undo(cmd *cobra.Command, name string) error {
	onHosts, err := f.push.wanted(cmd)
	if err != nil {
		return err
	}
	f.job.Undo = &engine.Past{}
	if name != "last" {
		f.job.Undo, err = parseRun(name)
	}
	if err == nil && (onHosts || f.job.Undo.Rollout != "") {
		err = f.findRollout(cmd)
	}
	if err != nil {
		return err
	}
	doc, err := f.runHereOrOnHosts(cmd)
	if doc != nil && !doc.Refused() && !onHosts {
		warnOfSchedules(doc)
	}
	return f.finish(doc, err)
}

// findLastRollout gives the id of the last one that a host can undo, of those that a query picks.
var findLastRollout = fleet.Errand[journal.Query, string]{Name: "last rollout", Do: func(_ context.Context, q journal.Query) (string, error) {
	history, err := openHistory()
	if err != nil {
		return "", err
	}
	return history.LastRollout(q)
}}

// findRollout settles which rollout is to be undone, before any host begins: each would take its own last one.
func (f *runFlags) findRollout(cmd *cobra.Command) error {
	past := f.job.Undo
	named := past.Rollout
	answers, err := ask(cmd, f, findLastRollout, journal.Query{Rollout: named, State: f.stateName(cmd.Context())})
	switch {
	case err != nil:
		return err
	case past.Run != 0 && len(answers) > 1:
		return errOwnNumbers
	case past.Run != 0:
		return nil
	}
	past.Rollout = ""
	for _, answer := range answers {
		past.Rollout = max(past.Rollout, answer.Output)
	}
	failures := failuresOf(answers)
	switch {
	case failures != nil && named == "":
		return fmt.Errorf("not every host can tell its last rollout, so name one, or leave those out:\n%w", failures)
	case failures != nil:
		past.Rollout = named
	case past.Rollout == "" && named == "":
		return errors.New("the history has no rollout that changed a file; a host's own run is undone by its number")
	case past.Rollout == "":
		return fmt.Errorf("the history has no rollout %s that changed a file", named)
	}
	return nil
}

// warnOfSchedules says which schedules may take an undo back at their next run.
func warnOfSchedules(doc *report.Document) {
	dirs, _ := directories() // the undo has found them
	stateDir := dirs.state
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
