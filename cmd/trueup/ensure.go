package main

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"
	"github.com/trueup-dev/trueup/schema"
	"github.com/trueup-dev/trueup/schema/shape"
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
			fields, err := f.fieldsOf(cmd.Context(), args[0])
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
	f.push.register(cmd)
	f.registerVars(cmd)
	cmd.Flags().Var(repeated(&f.job.Paths), "from", "the state `file` whose plugins and connections to use; for a plugin's kind, by default trueup.yaml")
	cmd.Flags().BoolVar(&preview, "plan", false, "only show what would change")
	cmd.Flags().StringVar(&id, "id", "", "the resource's `id`; by default its kind")
	return cmd
}

// fieldsOf gives the fields of a built-in kind, or of a plugin's. The job then gets the state that declares the plugin.
func (f *runFlags) fieldsOf(ctx context.Context, kind string) (*shape.Shape, error) {
	if builtin().Kinds[kind] != nil {
		return shapeOf(kind)
	}
	lender := stateFlags{job: f.job}
	doc, families, err := lender.families(ctx, f.job.Paths, kind)
	if err != nil {
		return nil, err
	}
	for _, k := range kindsOf(families, kind) {
		if k.Info().Name == kind {
			f.job.Paths = doc.Paths
			fields, err := shape.Parse(k.Info().Schema())
			return fields, failed(err)
		}
	}
	return nil, unknownKind(kind)
}
