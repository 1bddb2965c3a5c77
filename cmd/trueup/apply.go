package main

import "github.com/spf13/cobra"

func applyCommand() *cobra.Command {
	var f runFlags
	f.options.Apply = true
	cmd := &cobra.Command{
		Use:   "apply [PATH...]",
		Short: "Bring the system to the declared state",
		Long: `Bring the system to the declared state. It never prompts.
PATH is a file, a folder (its *.yaml and *.yml) or - for standard input; the default is trueup.yaml.`,
		RunE: f.run,
	}
	f.register(cmd)
	f.registerRun(cmd)
	cmd.Flags().StringArrayVar(&f.options.Forget, "forget-trigger", nil, "drop what a watcher that is no longer declared still owes, by its `id`")
	return cmd
}
