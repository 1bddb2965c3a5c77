package main

import "github.com/spf13/cobra"

func planCommand() *cobra.Command {
	var f runFlags
	var out string
	cmd := &cobra.Command{
		Use:   "plan [PATH...]",
		Short: "Show what apply would change",
		Long: `Show what apply would change. It changes nothing, but does run guards and secret commands.
PATH is a file, a folder (its *.yaml and *.yml) or - for standard input; the default is trueup.yaml.`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			if out != "" {
				return f.planAndSave(cmd, paths, out)
			}
			return f.run(cmd, paths)
		},
	}
	f.registerState(cmd)
	cmd.Flags().StringVar(&out, "out", "", "save the plan to a `file`, for apply --plan")
	cmd.Flags().BoolVar(&f.options.NoExec, "no-exec", false, "run no guard or secret command; what needs one is deferred")
	cmd.Flags().BoolVar(&f.options.NoSecrets, "no-secrets", false, "read no secret; what needs one is deferred")
	return cmd
}
