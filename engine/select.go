package engine

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/schema"
)

// Selection narrows a run. Only and Tags each pick resources with their
// prerequisites; given both, a resource must match both. SkipTags has the last word.
type Selection struct {
	// Only holds ids, in which * and ? are wildcards.
	Only     []string `json:"only,omitempty"`
	Tags     []string `json:"tags,omitempty"`
	SkipTags []string `json:"skip_tags,omitempty"`
}

// Select applies a selection. A pattern or a tag that matches nothing is a problem, since it is likely a typing error.
func (g *Graph) Select(s Selection) {
	if g.narrowed = len(s.Only)+len(s.Tags)+len(s.SkipTags) > 0; !g.narrowed {
		return
	}
	named := make([]bool, len(g.nodes))
	for _, pattern := range s.Only {
		g.match(pattern, named)
	}
	var known []string
	for _, n := range g.nodes {
		n.selected, known = false, append(known, n.Tags...)
	}
	for _, tag := range s.Tags {
		if !slices.Contains(known, tag) {
			g.problems.Add(fmt.Errorf("--tag: no resource has the tag %q%s", tag, schema.DidYouMean(tag, known)))
		}
	}
	for _, tag := range s.SkipTags {
		if hint := schema.DidYouMean(tag, known); !slices.Contains(known, tag) && hint != "" {
			g.problems.Add(fmt.Errorf("--skip-tag: no resource has the tag %q%s", tag, hint))
		}
	}
	for _, n := range slices.Backward(g.sequence) {
		tagged := func(tags []string) bool {
			return slices.ContainsFunc(n.Tags, func(tag string) bool { return slices.Contains(tags, tag) })
		}
		picked := (len(s.Only) == 0 || named[n.Index]) && (len(s.Tags) == 0 || tagged(s.Tags))
		if n.selected = (n.selected || picked) && !tagged(s.SkipTags); n.selected {
			for _, need := range n.needs {
				need.on.selected = true
			}
		}
	}
}

func (g *Graph) match(pattern string, named []bool) {
	members, found := g.doc.Members(pattern)
	for _, r := range members {
		named[r.Index] = true
	}
	if found {
		return
	}
	wildcards := strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(strings.ToValidUTF8(pattern, "?")))
	matches := regexp.MustCompile("^" + wildcards + "$")
	ids := make([]string, len(g.nodes))
	for i, n := range g.nodes {
		if ids[i] = n.ID; matches.MatchString(n.ID) {
			named[i], found = true, true
		}
	}
	if !found {
		g.problems.Add(fmt.Errorf("--only: no resource matches %q%s", pattern, schema.DidYouMean(pattern, ids)))
	}
}

// Vertex is a resource, and why it comes after others.
type Vertex struct {
	ID, Kind string
	After    []Arrow
}

// Arrow is a prerequisite: its index among the vertices, and a label.
type Arrow struct {
	From     int
	Label    string
	Triggers bool
}

// Vertices lists the selected resources in sequence.
func (g *Graph) Vertices() []Vertex {
	var vertices []Vertex
	index := map[*node]int{}
	for _, n := range g.sequence {
		if !n.selected {
			continue
		}
		v := Vertex{ID: n.ID, Kind: n.Kind}
		for _, need := range n.needs {
			arrow := Arrow{From: index[need.on], Label: nameOf(need.key)}
			if need.edge != nil {
				arrow.Label, arrow.Triggers = need.edge.Relation, need.edge.Triggers()
			}
			if need.on.selected && (len(v.After) == 0 || v.After[len(v.After)-1] != arrow) {
				v.After = append(v.After, arrow)
			}
		}
		index[n], vertices = len(vertices), append(vertices, v)
	}
	return vertices
}
