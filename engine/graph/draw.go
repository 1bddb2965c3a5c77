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

// Drawing is the selected resources in sequence, with their prerequisites.
type Drawing []vertex

// Draw gives that of one machine.
func (g *Graph) Draw() Drawing {
	sequence := make([]Turn, len(g.Sequence))
	for i, n := range g.Sequence {
		sequence[i] = Turn{Node: n}
	}
	return Draw([]Machine{{Graph: g}}, sequence)
}

// Draw gives that of several machines, in the sequence that Interleave has found.
func Draw(machines []Machine, sequence []Turn) Drawing {
	x := newInterleaving(machines)
	var drawing Drawing
	index := map[*Node]int{}
	isReached := make([]bool, len(machines))
	for _, t := range sequence {
		if !t.Selected {
			continue
		}
		v := vertex{id: t.ID, kind: t.Kind}
		addArrows := func(firsts []Turn, label string, triggers bool) {
			for _, first := range firsts {
				if from, isDrawn := index[first.Node]; isDrawn {
					v.after = append(v.after, arrow{from: from, label: label, triggers: triggers})
				}
			}
		}
		for _, ref := range machines[t.Machine].After {
			if !isReached[t.Machine] {
				addArrows(x.members(ref), "host", false)
			}
		}
		isReached[t.Machine] = true
		for _, need := range t.Needs {
			firsts := []Turn{{Node: need.On}}
			if need.On.IsImport() {
				firsts = x.members(need.On.Crossing.Ref)
			}
			addArrows(firsts, need.label(), need.Triggers())
		}
		v.after = slices.Compact(v.after)
		index[t.Node] = len(drawing)
		drawing = append(drawing, v)
	}
	return drawing
}

func (need Need) label() string {
	if need.Edge != nil {
		return string(need.Edge.Relation)
	}
	return modules.NameOf(need.Key)
}

// Mermaid writes it as a flowchart.
func (d Drawing) Mermaid() string {
	label := report.MermaidLabel
	var out strings.Builder
	out.WriteString("flowchart TD\n")
	for i, v := range d {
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

// DOT writes it for Graphviz.
func (d Drawing) DOT() string {
	label := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;", "\n", " ", "\r", " ").Replace
	var out strings.Builder
	out.WriteString("digraph trueup {\n  node [shape=box];\n")
	for i, v := range d {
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
