package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"
	"github.com/trueup-dev/trueup/engine/fleet"
	"github.com/trueup-dev/trueup/engine/scheduled"
	"github.com/trueup-dev/trueup/modules"
)

// pauseRequest is how long scheduled runs are to do nothing, and why.
type pauseRequest struct {
	Length modules.Duration `json:"length"`
	Reason string           `json:"reason"`
}

func schedulePauseCommand() *cobra.Command {
	var f runFlags
	var request pauseRequest
	cmd := &cobra.Command{
		Use:     "pause --for DURATION",
		Short:   "Make scheduled runs do nothing for a while",
		Example: "  trueup schedule pause --for 2h --reason 'disk swap'",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if request.Length == 0 {
				return errors.New("say how long with --for, as in --for 2h; a pause always ends by itself")
			}
			return askAndSay(cmd, &f, pauseSchedules, request)
		},
	}
	f.registerErrand(cmd)
	cmd.Flags().Var((*durationFlag)(&request.Length), "for", "how long, as in 30m, 2h or 7d")
	cmd.Flags().StringVar(&request.Reason, "reason", "", "`text` for the status and the reports")
	return cmd
}

var pauseSchedules = fleet.Errand[pauseRequest, []string]{Name: "pause", Do: func(_ context.Context, request pauseRequest) ([]string, error) {
	stateDir, err := schedulesHome()
	if err != nil {
		return nil, err
	}
	pause, err := scheduled.SetPause(stateDir, time.Duration(request.Length), request.Reason)
	if err != nil {
		return nil, err
	}
	return []string{"Scheduled runs are " + pause.String()}, nil
}}

func scheduleResumeCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:     "resume",
		Short:   "End a pause",
		Example: "  trueup schedule resume",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return askAndSay(cmd, &f, resumeSchedules, struct{}{}) },
	}
	f.registerErrand(cmd)
	return cmd
}

var resumeSchedules = fleet.Errand[struct{}, []string]{Name: "resume", Do: func(context.Context, struct{}) ([]string, error) {
	stateDir, err := schedulesHome()
	if err == nil {
		err = scheduled.Resume(stateDir)
	}
	if err != nil {
		return nil, err
	}
	return []string{"Scheduled runs are not paused."}, nil
}}
