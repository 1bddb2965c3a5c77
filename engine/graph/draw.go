package graph

import (
	"fmt"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules"
)

// vertex is a resource, and why it comes after others.
type vertex struct {
	id, kind string
	after    []arrow
}

// arrow is a prerequisite: its index among the vertices, and a label.
type arrow struct {
	from     int
	label    string
	triggers bool
}

// vertices lists the selected resources in sequence.
func (g *Graph) vertices() []vertex {
	var vertices []vertex
	index := map[*Node]int{}
	for _, n := range g.Sequence {
		if !n.Selected {
			continue
		}
		v := vertex{id: n.ID, kind: n.Kind}
		for _, need := range n.Needs {
			if need.On.Selected {
				v.after = append(v.after, arrow{from: index[need.On], label: need.label(), triggers: need.Triggers()})
			}
		}
		v.after = slices.Compact(v.after)
		index[n] = len(vertices)
		vertices = append(vertices, v)
	}
	return vertices
}

func (need Need) label() string {
	if need.Edge != nil {
		return string(need.Edge.Relation)
	}
	return modules.NameOf(need.Key)
}

// Mermaid draws the selected resources and their prerequisites as a flowchart.
func (g *Graph) Mermaid() string {
	label := report.MermaidLabel
	var out strings.Builder
	out.WriteString("flowchart TD\n")
	for i, v := range g.vertices() {
		fmt.Fprintf(&out, "  n%d[\"%s (%s)\"]\n", i, label(v.id), v.kind)
		for _, a := range v.after {
			line := "-->"
			if a.triggers {
				line = "==>"
			}
			fmt.Fprintf(&out, "  n%d %s|\"%s\"| n%d\n", a.from, line, label(a.label), i)
		}
	}
	return out.String()
}

// DOT draws the same for Graphviz.
func (g *Graph) DOT() string {
	label := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;", "\n", " ", "\r", " ").Replace
	var out strings.Builder
	out.WriteString("digraph trueup {\n  node [shape=box];\n")
	for i, v := range g.vertices() {
		fmt.Fprintf(&out, "  n%d [label=\"%s (%s)\"];\n", i, label(v.id), v.kind)
		for _, a := range v.after {
			style := "solid"
			if a.triggers {
				style = "bold"
			}
			fmt.Fprintf(&out, "  n%d -> n%d [label=\"%s\", style=%s];\n", a.from, i, label(a.label), style)
		}
	}
	return out.String() + "}\n"
}
