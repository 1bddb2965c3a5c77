package main

import (
	"github.com/spf13/cobra"

	"github.com/trueup-dev/trueup/engine/report"
)

func validateCommand() *cobra.Command {
	var load loadFlags
	var output outputFlags
	cmd := &cobra.Command{
		Use:   "validate [PATH...]",
		Short: "Check state files, without root, secrets or servers",
		RunE: func(cmd *cobra.Command, paths []string) error {
			graph, problems := load.graph(cmd.Context(), cmd.InOrStdin(), paths, false)
			doc := report.New("validate")
			doc.Name, doc.Problems = graph.Name(), problems
			if err := output.write(doc); err != nil || len(problems) == 0 {
				return err
			}
			return exitCode(exitInvalid)
		},
	}
	load.register(cmd)
	output.register(cmd)
	return cmd
}
