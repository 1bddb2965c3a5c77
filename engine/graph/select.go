package graph

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/schema/source"
)

// Selection narrows a run. Only and Tags each pick resources with their
// prerequisites; given both, a resource must match both. SkipTags has the last word.
type Selection struct {
	// Only holds ids, in which * and ? are wildcards.
	Only     []string `json:"only,omitempty"`
	Tags     []string `json:"tags,omitempty"`
	SkipTags []string `json:"skip_tags,omitempty"`
}

// Narrows reports whether the selection says anything.
func (s Selection) Narrows() bool { return len(s.Only)+len(s.Tags)+len(s.SkipTags) > 0 }

// Select applies a selection. For one machine of several, the controller has checked it against them all.
func (g *Graph) Select(s Selection) {
	g.Narrowed = s.Narrows()
	if !g.Narrowed {
		return
	}
	if g.Doc.Part == nil && !g.Doc.IsSpread() {
		g.problems.Add(s.Check(g)...)
	}
	named := map[*Node]bool{}
	for _, pattern := range s.Only {
		for _, n := range g.match(pattern) {
			named[n] = true
		}
	}
	for _, n := range g.Nodes {
		n.Selected = false
	}
	for _, n := range g.Nodes {
		byID := len(s.Only) == 0 || named[n]
		byTag := len(s.Tags) == 0 || n.hasAnyTag(s.Tags)
		isWanted := byID && byTag
		if n.Crossing != nil {
			isWanted = !n.IsImport() && n.Crossing.Export.Needed
		}
		if isWanted {
			s.Pull(n, nil)
		}
	}
}

// Pull selects a node with its prerequisites, unless it is to be skipped. It tells imported, if set, of each import among them.
func (s Selection) Pull(n *Node, imported func(*Node)) {
	if n.Selected || n.hasAnyTag(s.SkipTags) {
		return
	}
	n.Selected = true
	if n.IsImport() && imported != nil {
		imported(n)
	}
	for _, need := range n.Needs {
		if !need.IsSerial() {
			s.Pull(need.On, imported)
		}
	}
}

func (n *Node) hasAnyTag(tags []string) bool {
	return slices.ContainsFunc(n.Tags, func(tag string) bool { return slices.Contains(tags, tag) })
}

// Check refuses a pattern or a tag that matches nothing in any of some graphs, since it is likely a typing error.
// A tag that is to be skipped may be unknown, unless it is close to one that is not.
func (s Selection) Check(graphs ...*Graph) []error {
	var ids, tags []string
	for _, g := range graphs {
		for _, n := range g.Nodes {
			ids = append(ids, n.ID)
			tags = append(tags, n.Tags...)
		}
	}
	var errs []error
	for _, pattern := range s.Only {
		isKnown := func(g *Graph) bool {
			_, isID := g.Doc.Members(pattern)
			return isID || g.match(pattern) != nil
		}
		if !slices.ContainsFunc(graphs, isKnown) {
			errs = append(errs, fmt.Errorf("--only: no resource matches %q%s", pattern, source.DidYouMean(pattern, ids)))
		}
	}
	for _, tag := range s.Tags {
		if !slices.Contains(tags, tag) {
			errs = append(errs, fmt.Errorf("--tag: no resource has the tag %q%s", tag, source.DidYouMean(tag, tags)))
		}
	}
	for _, tag := range s.SkipTags {
		hint := source.DidYouMean(tag, tags)
		if !slices.Contains(tags, tag) && hint != "" {
			errs = append(errs, fmt.Errorf("--skip-tag: no resource has the tag %q%s", tag, hint))
		}
	}
	return errs
}

// match lists what an id names, or else the resources whose ids a pattern matches.
func (g *Graph) match(pattern string) []*Node {
	var matched []*Node
	members, isID := g.Doc.Members(pattern)
	for _, r := range members {
		matched = append(matched, g.Of(r))
	}
	if isID {
		return matched
	}
	quoted := regexp.QuoteMeta(strings.ToValidUTF8(pattern, "?"))
	wildcards := regexp.MustCompile("^" + strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(quoted) + "$")
	for _, n := range g.Nodes {
		if n.Crossing == nil && wildcards.MatchString(n.ID) {
			matched = append(matched, n)
		}
	}
	return matched
}
