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

// Select applies a selection. A pattern or a tag that matches nothing is a problem, since it is likely a typing error.
func (g *Graph) Select(s Selection) {
	g.Narrowed = s.Narrows()
	if !g.Narrowed {
		return
	}
	named := map[*Node]bool{}
	for _, pattern := range s.Only {
		for _, n := range g.match(pattern) {
			named[n] = true
		}
	}
	g.checkTags(s)
	for _, n := range g.Nodes {
		n.Selected = false
	}
	for _, n := range slices.Backward(g.Sequence) {
		byID := len(s.Only) == 0 || named[n]
		byTag := len(s.Tags) == 0 || n.hasAnyTag(s.Tags)
		wanted := n.Selected || (byID && byTag)
		n.Selected = wanted && !n.hasAnyTag(s.SkipTags)
		if !n.Selected {
			continue
		}
		for _, need := range n.Needs {
			need.On.Selected = true
		}
	}
}

func (n *Node) hasAnyTag(tags []string) bool {
	return slices.ContainsFunc(n.Tags, func(tag string) bool { return slices.Contains(tags, tag) })
}

// checkTags lets a tag that is to be skipped be unknown, unless it is close to one that is not.
func (g *Graph) checkTags(s Selection) {
	var known []string
	for _, n := range g.Nodes {
		known = append(known, n.Tags...)
	}
	for _, tag := range s.Tags {
		if !slices.Contains(known, tag) {
			g.problems.Add(fmt.Errorf("--tag: no resource has the tag %q%s", tag, source.DidYouMean(tag, known)))
		}
	}
	for _, tag := range s.SkipTags {
		hint := source.DidYouMean(tag, known)
		if !slices.Contains(known, tag) && hint != "" {
			g.problems.Add(fmt.Errorf("--skip-tag: no resource has the tag %q%s", tag, hint))
		}
	}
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
	ids := make([]string, len(g.Nodes))
	for i, n := range g.Nodes {
		ids[i] = n.ID
		if wildcards.MatchString(n.ID) {
			matched = append(matched, n)
		}
	}
	if matched == nil {
		g.problems.Add(fmt.Errorf("--only: no resource matches %q%s", pattern, source.DidYouMean(pattern, ids)))
	}
	return matched
}
