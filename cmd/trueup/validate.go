package main

import (
	"github.com/spf13/cobra"

	"github.com/trueup-dev/trueup/engine/fleet"
	"github.com/trueup-dev/trueup/engine/report"
)

func validateCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "validate [PATH...]",
		Short: "Check state files, without root, secrets or servers",
		RunE: func(cmd *cobra.Command, paths []string) error {
			doc := report.New("validate")
			if forHosts, err := f.push.wanted(cmd); err != nil {
				return err
			} else if forHosts {
				checked, _ := f.checkHosts(cmd, &fleet.Push{Load: f.loaderForHosts(cmd, paths)}, paths)
				doc.Problems = checked.Problems
			} else {
				graph, problems := f.checked(cmd.Context(), cmd, paths, false)
				doc.Name, doc.Problems = graph.Name(), problems
			}
			if err := f.output.write(doc); err != nil || len(doc.Problems) == 0 {
				return err
			}
			return exitCode(exitInvalid)
		},
	}
	f.register(cmd)
	f.output.register(cmd)
	f.push.registerInventory(cmd, "validate with the variables of each host of this YAML `file`, and this machine's facts")
	return cmd
}
