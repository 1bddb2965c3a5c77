package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/trueup-dev/trueup/engine/fleet"
	"github.com/trueup-dev/trueup/engine/scheduled"
	"github.com/trueup-dev/trueup/modules/host/schedule"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

func scheduleStatusCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the schedules, how their last runs went, and any pause",
		Example: `  trueup schedule status
  trueup schedule status -i hosts.yaml`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return askAndSay(cmd, &f, showSchedules, struct{}{}) },
	}
	f.registerErrand(cmd)
	return cmd
}

var showSchedules = fleet.Errand[struct{}, []string]{Name: "schedule status", Do: scheduleStatus}

func scheduleStatus(context.Context, struct{}) ([]string, error) {
	stateDir, err := schedulesHome()
	if err != nil {
		return nil, err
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
	return lines, errors.Join(damage, err)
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
	return append(lines, "  bundle:   "+outcome.Bundle.String())
}
