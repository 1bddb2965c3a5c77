package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/trueup-dev/trueup/engine/fleet"
	"github.com/trueup-dev/trueup/engine/journal"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/schedule"
	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/schema/source"
)

func scheduleCommand() *cobra.Command {
	return group("schedule", "Run a state from a systemd timer or cron",
		scheduleInstallCommand(), scheduleStatusCommand(), scheduleRemoveCommand(), schedulePauseCommand(), scheduleResumeCommand())
}

var errNotRoot = errors.New("schedules belong to root; use sudo")

// schedulesHome is the state directory of the schedules. Another user than root has one too, in which a pause would hold nothing back.
func schedulesHome() (string, error) {
	if os.Geteuid() != 0 && os.Getenv("TRUEUP_STATE_DIR") == "" {
		return "", errNotRoot
	}
	dirs, err := directories()
	return dirs.state, err
}

// listSchedules gives those that can be read, and names the others in its error.
var listSchedules = fleet.Errand[struct{}, []*schedule.Schedule]{Name: "schedules", Do: func(context.Context, struct{}) ([]*schedule.Schedule, error) {
	stateDir, err := schedulesHome()
	if err != nil {
		return nil, err
	}
	return schedule.List(stateDir)
}}

// schedules lists those of this machine or of the hosts, for a command that changes one. What cannot be read is named on standard error.
func (f *runFlags) schedules(cmd *cobra.Command) ([]*schedule.Schedule, error) {
	answers, err := ask(cmd, f, listSchedules, struct{}{})
	if err != nil {
		return nil, err
	}
	var all []*schedule.Schedule
	for _, answer := range answers {
		if errors.Is(answer.Err, errNotRoot) {
			return nil, failed(answer.Err)
		}
		if answer.Err != nil {
			complain(answer.Err)
		}
		all = append(all, answer.Output...)
	}
	return all, nil
}

// keyFile is the spec of the `file` that holds a schedule's public keys.
type keyFile struct {
	Path    string `json:"path"`
	Content string `json:"content"`
	Parents bool   `json:"parents"`
}

// runSchedule installs or removes a schedule, as a state that declares only that, and any keys of it, would.
func (f *runFlags) runSchedule(cmd *cobra.Command, spec schedule.Spec, preview bool, keys *keyFile) (*report.Document, error) {
	resources := fmt.Sprintf(`%s: {"schedule": %s}`, modules.JSON(spec.Name), modules.JSON(spec))
	if keys != nil {
		resources = fmt.Sprintf(`%s: {"file": %s}, %s`, modules.JSON(spec.Name+"-keys"), modules.JSON(keys), resources)
	}
	state := `{"resources": {` + resources + `}}`
	return f.runGenerated(cmd, journal.SchedulePrefix+spec.Name, []byte(source.Escape(state)), preview)
}

// registerPatientRun is registerRun for a change to a schedule, whose own run may hold the lock at any time.
func (f *runFlags) registerPatientRun(cmd *cobra.Command) {
	f.registerRun(cmd)
	f.push.register(cmd)
	f.job.LockWait = modules.Duration(time.Minute)
	cmd.Flags().Lookup("lock-wait").DefValue = time.Minute.String()
}

func scheduleRemoveCommand() *cobra.Command {
	var f runFlags
	var preview bool
	cmd := &cobra.Command{
		Use:     "remove [NAME]",
		Short:   "Remove a schedule; NAME, or the state's path, is needed only if there are several",
		Example: "  trueup schedule remove site",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			all, err := f.schedules(cmd)
			if err != nil {
				return err
			}
			if len(args) > 0 {
				path, _ := absolute(args[0]) // what is no path may be a name
				all = slices.DeleteFunc(all, func(s *schedule.Schedule) bool { return s.Name != args[0] && !slices.Contains(s.Argv, path) })
			}
			var names []string
			for _, s := range all {
				names = lists.AppendNew(names, s.Name)
			}
			if len(names) != 1 {
				return fmt.Errorf("%d schedules match; `trueup schedule status` lists them", len(names))
			}
			return f.finish(f.runSchedule(cmd, schedule.Spec{Name: names[0], State: "absent"}, preview, nil))
		},
	}
	f.registerPatientRun(cmd)
	cmd.Flags().BoolVar(&preview, "plan", false, "only show what would change")
	return cmd
}
