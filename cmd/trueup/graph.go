package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"github.com/trueup-dev/trueup/engine/graph"
	"github.com/trueup-dev/trueup/schema/source"
)

var drawings = map[string]func(graph.Drawing) string{
	"mermaid": graph.Drawing.Mermaid,
	"dot":     graph.Drawing.DOT,
}

func graphCommand() *cobra.Command {
	var f runFlags
	var format string
	cmd := &cobra.Command{
		Use:   "graph [PATH...]",
		Short: "Print the resources and their prerequisites, as Mermaid or DOT",
		Example: `  trueup graph site.yaml
  trueup graph --format dot | dot -Tsvg > order.svg`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			write := drawings[format]
			if write == nil {
				return fmt.Errorf("there is no format %q; the formats are mermaid, dot", format)
			}
			f.job.Paths = paths
			drawing, problems := f.draw(cmd.Context())
			if len(problems) > 0 {
				return invalid(problems)
			}
			_, err := io.WriteString(cmd.OutOrStdout(), write(drawing))
			return failed(err)
		},
	}
	f.register(cmd)
	cmd.Flags().VarP(repeated(&f.push.Targets.Inventories), "inventory", "i", "the `inventory` whose hosts the state's includes name")
	cmd.Flags().StringVar(&format, "format", "mermaid", "the `format`: mermaid, dot")
	return cmd
}

func (f *runFlags) draw(ctx context.Context) (graph.Drawing, []source.Problem) {
	if f.push.Targets.Inventories != nil {
		return f.newPush().Draw(ctx)
	}
	state := f.loadStatic(ctx, f.job)
	switch {
	case state.Doc.IsSpread():
		return f.newPush().Draw(ctx)
	case len(state.Problems) > 0:
		return nil, state.Problems
	}
	return state.Draw(), nil
}
