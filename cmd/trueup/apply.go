package main

import (
	"context"

	"github.com/spf13/cobra"
	"github.com/trueup-dev/trueup/engine/planfile"
)

func applyCommand() *cobra.Command {
	var f runFlags
	var saved string
	f.job.Apply = true
	cmd := &cobra.Command{
		Use:   "apply [PATH...]",
		Short: "Bring the system to the declared state",
		Long: `Bring the system to the declared state. It never prompts.
PATH is a file, a folder (its *.yaml and *.yml) or - for standard input; the default is trueup.yaml.`,
		Example: `  trueup apply
  trueup apply --plan trueup.plan
  trueup apply site.yaml -i hosts.yaml --batch 1,10% --undo-on-failure`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			f.job.Paths = paths
			if saved != "" {
				if err := f.expectPlan(cmd.Context(), saved); err != nil {
					return err
				}
			}
			return f.runState(cmd)
		},
	}
	f.registerState(cmd)
	cmd.Flags().StringVar(&saved, "plan", "", "apply the plan saved in a `file`, or nothing if it no longer holds")
	f.registerUndoOnFailure(cmd)
	cmd.Flags().Var(repeated(&f.job.Forget), "forget-trigger", "drop what a watcher that is no longer declared still owes, by its `id`")
	return cmd
}

// expectPlan holds the job to a saved plan, and takes from that what the command line does not say itself.
func (f *runFlags) expectPlan(ctx context.Context, path string) error {
	plan, err := planfile.Read(ctx, path)
	if err != nil {
		return err
	}
	f.job.Expect = plan
	if plan.Targets != nil {
		f.push.Adopt(*plan.Targets)
	}
	f.job.OwnFiles = append(f.job.OwnFiles, path)
	return f.job.Adopt(plan.Request)
}
