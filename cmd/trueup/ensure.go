package main

import (
	"cmp"

	"github.com/spf13/cobra"
	"github.com/trueup-dev/trueup/schema"
)

func ensureCommand() *cobra.Command {
	var f runFlags
	var preview bool
	var id string
	cmd := &cobra.Command{
		Use:   "ensure KIND KEY=VALUE...",
		Short: "Apply one resource, with no file",
		Long: `Apply one resource, with no file. Values are text, never expressions.
A list is KEY=[a,b] or the key repeated; an entry of a mapping is KEY.NAME=VALUE.`,
		Example: `  trueup ensure directory path=/srv/app mode=0750
  trueup ensure line path=/etc/hosts line='192.0.2.10 db' --plan`,
		Args:              needsKind,
		ValidArgsFunction: completeKind,
		RunE: func(cmd *cobra.Command, args []string) error {
			fields, err := shapeOf(args[0])
			if err != nil {
				return err
			}
			state, err := schema.FromArguments(cmp.Or(id, args[0]), args[0], fields, args[1:])
			if err != nil {
				return err
			}
			return f.finish(f.runGenerated(cmd, "ensure", state, preview))
		},
	}
	f.registerRun(cmd)
	cmd.Flags().BoolVar(&preview, "plan", false, "only show what would change")
	cmd.Flags().StringVar(&id, "id", "", "the resource's `id`; by default its kind")
	return cmd
}
