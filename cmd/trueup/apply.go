package main

import "github.com/spf13/cobra"

func applyCommand() *cobra.Command {
	var f runFlags
	var saved string
	f.options.Apply = true
	cmd := &cobra.Command{
		Use:   "apply [PATH...]",
		Short: "Bring the system to the declared state",
		Long: `Bring the system to the declared state. It never prompts.
PATH is a file, a folder (its *.yaml and *.yml) or - for standard input; the default is trueup.yaml.`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			if saved != "" {
				return f.applySaved(cmd, paths, saved)
			}
			return f.run(cmd, paths)
		},
	}
	f.registerState(cmd)
	cmd.Flags().StringVar(&saved, "plan", "", "apply the plan saved in a `file`, or nothing if it no longer holds")
	cmd.Flags().StringArrayVar(&f.options.Forget, "forget-trigger", nil, "drop what a watcher that is no longer declared still owes, by its `id`")
	return cmd
}
