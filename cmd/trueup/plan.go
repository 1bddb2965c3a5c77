package main

import "github.com/spf13/cobra"

func planCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "plan [PATH...]",
		Short: "Show what apply would change",
		Long: `Show what apply would change. It changes nothing, but does run guards and secret commands.
PATH is a file, a folder (its *.yaml and *.yml) or - for standard input; the default is trueup.yaml.`,
		RunE: f.run,
	}
	f.register(cmd)
	f.registerRun(cmd)
	cmd.Flags().BoolVar(&f.options.NoExec, "no-exec", false, "run no guard or secret command; what needs one is deferred")
	cmd.Flags().BoolVar(&f.options.NoSecrets, "no-secrets", false, "read no secret; what needs one is deferred")
	return cmd
}
