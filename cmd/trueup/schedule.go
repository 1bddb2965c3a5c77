package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/trueup-dev/trueup/engine/journal"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/engine/scheduled"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/schedule"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/schema/source"
)

func scheduleCommand() *cobra.Command {
	return group("schedule", "Run a state from a systemd timer or cron",
		scheduleInstallCommand(), scheduleStatusCommand(), scheduleRemoveCommand(), schedulePauseCommand(), scheduleResumeCommand())
}

// schedulesHome is the state directory of the schedules. Another user than root has one too, in which a pause would hold nothing back.
func schedulesHome() (string, error) {
	if os.Geteuid() != 0 && os.Getenv("TRUEUP_STATE_DIR") == "" {
		return "", errors.New("schedules belong to root; use sudo")
	}
	dirs, err := directories()
	return dirs.state, err
}

// schedules lists those that can be read, for a command that changes one. It names the others on standard error.
func schedules() ([]*schedule.Schedule, error) {
	stateDir, err := schedulesHome()
	if err != nil {
		return nil, failed(err)
	}
	all, damage := schedule.List(stateDir)
	if damage != nil {
		complain(damage)
	}
	return all, nil
}

// runSchedule installs or removes a schedule, as a state that declares only that would.
func (f *runFlags) runSchedule(cmd *cobra.Command, spec schedule.Spec, preview bool) (*report.Document, error) {
	state := fmt.Sprintf(`{"resources": {%s: {"schedule": %s}}}`, modules.JSON(spec.Name), modules.JSON(spec))
	return f.runGenerated(cmd, journal.SchedulePrefix+spec.Name, []byte(source.Escape(state)), preview)
}

// registerPatientRun is registerRun for a change to a schedule, whose own run may hold the lock at any time.
func (f *runFlags) registerPatientRun(cmd *cobra.Command) {
	f.registerRun(cmd)
	f.job.LockWait = modules.Duration(time.Minute)
	cmd.Flags().Lookup("lock-wait").DefValue = time.Minute.String()
}

func scheduleRemoveCommand() *cobra.Command {
	var f runFlags
	var preview bool
	cmd := &cobra.Command{
		Use:   "remove [NAME]",
		Short: "Remove a schedule; NAME, or the state's path, is needed only if there are several",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			all, err := schedules()
			if err != nil {
				return err
			}
			if len(args) > 0 {
				path, _ := absolute(args[0]) // what is no path may be a name
				all = slices.DeleteFunc(all, func(s *schedule.Schedule) bool { return s.Name != args[0] && !slices.Contains(s.Argv, path) })
			}
			if len(all) != 1 {
				return fmt.Errorf("%d schedules match; `trueup schedule status` lists them", len(all))
			}
			return f.finish(f.runSchedule(cmd, schedule.Spec{Name: all[0].Name, State: "absent"}, preview))
		},
	}
	f.registerPatientRun(cmd)
	cmd.Flags().BoolVar(&preview, "plan", false, "only show what would change")
	return cmd
}

func scheduleStatusCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "Show the schedules, how their last runs went, and any pause",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			stateDir, err := schedulesHome()
			if err != nil {
				return failed(err)
			}
			all, damage := schedule.List(stateDir)
			var lines []string
			for _, s := range all {
				outcome, err := scheduled.Last(stateDir, s.Name)
				damage = errors.Join(damage, err)
				lines = append(lines, describeSchedule(s, outcome, err)...)
			}
			if len(all) == 0 && damage == nil {
				lines = []string{"No schedule is installed."}
			}
			paused, err := scheduled.Paused(stateDir)
			if paused != "" {
				lines = append(lines, "Scheduled runs are "+paused)
			}
			return cmp.Or(say(lines...), failed(errors.Join(damage, err)))
		},
	}
}

// describeSchedule words a schedule and its last outcome, which is nil if there is none or it cannot be read.
func describeSchedule(s *schedule.Schedule, outcome *scheduled.Outcome, unreadable error) []string {
	every := time.Duration(s.Every)
	lines := []string{
		fmt.Sprintf("%s: every %s by %s (%s)", s.Name, every, s.Backend, s.When()),
		"  runs:     " + proc.ShellLine(s.Argv...),
	}
	switch {
	case unreadable != nil:
		return append(lines, "  last run: unknown")
	case outcome == nil:
		return append(lines, "  last run: not yet")
	}
	last := "  last run: " + outcome.Time.Local().Format(time.DateTime) + ", " + outcome.Headline
	if time.Since(outcome.Time) > 3*every+time.Minute {
		last += "; it is overdue, so check that " + s.Backend + " runs it"
	}
	lines = append(lines, last)
	if outcome.Bundle == nil {
		return lines
	}
	used := "  bundle:   " + outcome.Bundle.Digest
	if outcome.Bundle.Stale {
		used += " (stale: the last good one, since the registry was down)"
	}
	return append(lines, used)
}

func schedulePauseCommand() *cobra.Command {
	var length durationFlag
	var reason string
	cmd := &cobra.Command{
		Use:   "pause --for DURATION",
		Short: "Make scheduled runs do nothing for a while",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if length == 0 {
				return errors.New("say how long with --for, as in --for 2h; a pause always ends by itself")
			}
			stateDir, err := schedulesHome()
			if err != nil {
				return failed(err)
			}
			pause, err := scheduled.SetPause(stateDir, time.Duration(length), reason)
			if err != nil {
				return failed(err)
			}
			return say("Scheduled runs are " + pause.String())
		},
	}
	cmd.Flags().Var(&length, "for", "how long, as in 30m, 2h or 7d")
	cmd.Flags().StringVar(&reason, "reason", "", "`text` for the status and the reports")
	return cmd
}

func scheduleResumeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "resume",
		Short: "End a pause",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			stateDir, err := schedulesHome()
			if err == nil {
				err = scheduled.Resume(stateDir)
			}
			if err != nil {
				return failed(err)
			}
			return say("Scheduled runs are not paused.")
		},
	}
}
