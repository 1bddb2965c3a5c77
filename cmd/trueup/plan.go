package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/schema/source"
)

func planCommand() *cobra.Command {
	var f runFlags
	var noDownload, simulate bool
	cmd := &cobra.Command{
		Use:   "plan [PATH...]",
		Short: "Show what apply would change",
		Long: `Show what apply would change. It changes nothing, but does run guards and secret commands.
PATH is a file, a folder (its *.yaml and *.yml) or - for standard input; the default is trueup.yaml.`,
		Example: `  trueup plan
  trueup plan site.yaml --var port=8081 --only config
  trueup plan -i hosts.yaml --limit web --out trueup.plan`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			f.job.Paths = paths
			switch {
			case simulate && (noDownload || f.job.NoExec):
				return errors.New("--simulate fetches packages and runs their scripts, so it cannot go with --no-download or --no-exec")
			case noDownload:
				f.job.Sight = modules.SeesDeclared
			case simulate:
				f.job.Sight = modules.SeesScripts
			}
			if err := checkSaveTo(f.saveTo, paths); err != nil {
				return err
			}
			return f.runState(cmd)
		},
	}
	f.registerState(cmd)
	cmd.Flags().StringVar(&f.saveTo, "out", "", "save the plan to a `file`, for apply --plan")
	cmd.Flags().BoolVar(&f.job.NoExec, "no-exec", false, "run no guard or secret command; what needs one is deferred")
	cmd.Flags().BoolVar(&f.job.NoSecrets, "no-secrets", false, "read no secret; what needs one is deferred")
	cmd.Flags().BoolVar(&noDownload, "no-download", false, "fetch no pending package; all that follows one is then in doubt")
	cmd.Flags().BoolVar(&simulate, "simulate", false, "install pending packages in a throwaway overlay of the host, to see what their scripts make (root)")
	return cmd
}

func checkSaveTo(out string, paths []string) error {
	if out == "" {
		return nil
	}
	if slices.Contains(paths, source.Stdin) {
		return errors.New("--out needs a state in files, since the apply reads it again")
	}
	if err := checkTarget(out); err != nil {
		return fmt.Errorf("--out %s: %w", out, err)
	}
	return nil
}
