package main

import (
	"cmp"

	"github.com/spf13/cobra"
	"github.com/trueup-dev/trueup/engine"
	"github.com/trueup-dev/trueup/engine/report"
)

func validateCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "validate [PATH...]",
		Short: "Check state files, without root, secrets or servers",
		Example: `  trueup validate
  trueup validate site.yaml --var-file prod.yaml`,
		RunE: f.validate,
	}
	f.register(cmd)
	f.output.register(cmd)
	f.push.registerInventory(cmd, "validate with the variables of each host of this `inventory`, and this machine's facts")
	return cmd
}

func (f *runFlags) validate(cmd *cobra.Command, paths []string) error {
	forHosts, err := f.push.wanted(cmd)
	if err != nil {
		return err
	}
	f.job.Paths = paths
	f.output.DefaultName = cmp.Or(f.job.Name, defaultName(paths))
	doc := report.New("validate")
	if !forHosts {
		state := f.loadStatic(cmd.Context(), f.job)
		doc.Name = state.Doc.Name
		doc.Problems = state.Problems
		forHosts = state.Doc.IsSpread()
	}
	if forHosts {
		push := f.newPush()
		push.Targets.Notify = func(notice string) { doc.Notices = append(doc.Notices, notice) }
		doc.Problems = push.Validate(cmd.Context())
	}
	if len(doc.Problems) > 0 {
		return f.finish(doc, engine.ErrInvalid)
	}
	return f.finish(doc, nil)
}
