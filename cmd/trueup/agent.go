package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/trueup-dev/trueup/engine"
	"github.com/trueup-dev/trueup/engine/fleet"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/schema"
)

// agentCommand is what a push starts on a host.
func agentCommand() *cobra.Command {
	return &cobra.Command{
		Use: "agent", Hidden: true, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// A write to a connection that has dropped must not end the run.
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
			state, cache, err := directories()
			if err != nil {
				return failed(err)
			}
			return failed(fleet.Serve(cmd.Context(), os.Stdin, os.Stdout, version(), cache, func(ctx context.Context, agent *fleet.Agent, job *fleet.Job) *report.Document {
				f := runFlags{lockWait: time.Duration(job.LockWait), options: engine.Options{
					Apply: job.Apply, Jobs: job.Jobs, FailFast: job.FailFast, NoExec: job.NoExec, NoSecrets: job.NoSecrets, Allow: job.Allow, Forget: job.Forget,
					PruneAnyVars: job.PruneAnyVars, StateDir: state, CacheDir: cache, ReadSecret: agent.Secret,
				}}
				f.output.relay, f.DefaultName, f.Layers, f.Env = agent.Progress, job.DefaultName, job.Layers, job.Env
				paths, _ := f.adopt(job.Request, nil) // nothing is withheld from a job
				doc, _ := f.produce(ctx, func(ctx context.Context) (*engine.Graph, []schema.Problem) { return f.checked(ctx, cmd, paths, true) })
				return doc
			}))
		},
	}
}
