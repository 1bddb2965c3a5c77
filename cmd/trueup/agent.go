package main

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/trueup-dev/trueup/engine/fleet"
)

// errands are what the commands that are no runs have other hosts do.
var errands = []fleet.Answerer{tellFacts, listRuns, findLastRollout, listSchedules, showSchedules, pauseSchedules, resumeSchedules}

// agentCommand is what a push starts on a host.
func agentCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "agent",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// A write to a connection that has dropped must not end the run.
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
			rt, err := localRuntime(new(runFlags).loadLive)
			if err != nil {
				return failed(err)
			}
			agent := fleet.Agent{Version: version(), Runtime: rt, Errands: errands}
			return failed(agent.Serve(cmd.Context(), os.Stdin, os.Stdout))
		},
	}
}
