package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trueup-dev/trueup/engine"
	"github.com/trueup-dev/trueup/engine/report"
)

func graphCommand() *cobra.Command {
	var load loadFlags
	var format string
	cmd := &cobra.Command{
		Use:   "graph [PATH...]",
		Short: "Print the resources and their prerequisites, as Mermaid or DOT",
		RunE: func(cmd *cobra.Command, paths []string) error {
			draw := map[string]func([]engine.Vertex) string{"mermaid": mermaid, "dot": dot}[format]
			if draw == nil {
				return fmt.Errorf("there is no format %q; the formats are mermaid, dot", format)
			}
			graph, problems := load.graph(cmd.Context(), cmd.InOrStdin(), paths, false)
			if len(problems) > 0 {
				return invalid(problems)
			}
			_, err := io.WriteString(cmd.OutOrStdout(), draw(graph.Vertices()))
			return failed(err)
		},
	}
	load.register(cmd)
	cmd.Flags().StringVar(&format, "format", "mermaid", "the `format`: mermaid, dot")
	return cmd
}

func mermaid(vertices []engine.Vertex) string {
	label := report.MermaidLabel
	var out strings.Builder
	out.WriteString("flowchart TD\n")
	for i, v := range vertices {
		fmt.Fprintf(&out, "  n%d[\"%s (%s)\"]\n", i, label(v.ID), v.Kind)
		for _, arrow := range v.After {
			line := "-->"
			if arrow.Triggers {
				line = "==>"
			}
			fmt.Fprintf(&out, "  n%d %s|\"%s\"| n%d\n", arrow.From, line, label(arrow.Label), i)
		}
	}
	return out.String()
}

func dot(vertices []engine.Vertex) string {
	label := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;", "\n", " ", "\r", " ").Replace
	var out strings.Builder
	out.WriteString("digraph trueup {\n  node [shape=box];\n")
	for i, v := range vertices {
		fmt.Fprintf(&out, "  n%d [label=\"%s (%s)\"];\n", i, label(v.ID), v.Kind)
		for _, arrow := range v.After {
			style := "solid"
			if arrow.Triggers {
				style = "bold"
			}
			fmt.Fprintf(&out, "  n%d -> n%d [label=\"%s\", style=%s];\n", arrow.From, i, label(arrow.Label), style)
		}
	}
	return out.String() + "}\n"
}
