package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"github.com/trueup-dev/trueup/engine/graph"
)

var drawings = map[string]func(*graph.Graph) string{
	"mermaid": (*graph.Graph).Mermaid,
	"dot":     (*graph.Graph).DOT,
}

func graphCommand() *cobra.Command {
	var f stateFlags
	var format string
	cmd := &cobra.Command{
		Use:   "graph [PATH...]",
		Short: "Print the resources and their prerequisites, as Mermaid or DOT",
		RunE: func(cmd *cobra.Command, paths []string) error {
			draw := drawings[format]
			if draw == nil {
				return fmt.Errorf("there is no format %q; the formats are mermaid, dot", format)
			}
			state, err := f.valid(cmd.Context(), paths)
			if err != nil {
				return err
			}
			_, err = io.WriteString(cmd.OutOrStdout(), draw(state.Graph))
			return failed(err)
		},
	}
	f.register(cmd)
	cmd.Flags().StringVar(&format, "format", "mermaid", "the `format`: mermaid, dot")
	return cmd
}
