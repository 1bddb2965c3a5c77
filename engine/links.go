package engine

import (
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/parallel"
)

const pathSpace = "path:"

// plannedLinks shows the host as it will be once the declared links and folders are there.
type plannedLinks map[string]*hostfs.Node

func (p plannedLinks) Node(path string) (*hostfs.Node, bool) {
	node, ok := p[path]
	return node, ok
}

func (plannedLinks) Names(string) []string { return nil }

// followLinks finds the other names of each declared path. Two resources that
// reach one file by different names must be ordered, and a purge must spare both.
func (g *Graph) followLinks() {
	links := plannedLinks{}
	for _, n := range g.nodes {
		if path, ok := strings.CutPrefix(n.checked.Object, pathSpace); ok && n.checked.LinksTo != "" {
			links.add(path, n.checked.LinksTo)
		}
	}
	now, planned := &hostfs.View{}, &hostfs.View{Overlay: links}
	missing := make([][]string, len(g.nodes))
	parallel.Chunks(len(g.nodes), func(i int) {
		n := g.nodes[i]
		// Where a path leads until its link is repointed orders nothing, but is spared too.
		if len(links) > 0 {
			n.followLinks(now)
			n.checked.Spares, n.aliases, n.via = append(n.checked.Spares, n.aliases...), nil, nil
		}
		missing[i] = n.followLinks(planned)
	})
	g.missingDirs = map[string]bool{}
	for path, node := range links {
		g.missingDirs[pathSpace+path] = node.Type == hostfs.Dir
	}
	for i, n := range g.nodes {
		for _, dir := range missing[i] {
			g.missingDirs[pathSpace+dir] = true
		}
		for _, alias := range n.aliases {
			g.providers[alias] = append(g.providers[alias], n)
			if g.claims[alias] == nil && !n.checked.Shared {
				g.claims[alias] = n
			}
		}
	}
}

func (p plannedLinks) add(path, target string) {
	place, err := (&hostfs.View{Overlay: p}).Resolve(path, false)
	if err != nil {
		return // the resource reports it, when it is read
	}
	for _, dir := range place.Missing {
		p[dir] = &hostfs.Node{Type: hostfs.Dir}
	}
	p[place.Path] = &hostfs.Node{Type: hostfs.Link, Target: target}
}

// followLinks notes where a node's paths lead, and lists the missing folders above its object.
func (n *node) followLinks(view *hostfs.View) (missing []string) {
	c := &n.checked
	resolve := func(key string, follow bool, aliases *[]string) []string {
		path, ok := strings.CutPrefix(key, pathSpace)
		if !ok {
			return nil
		}
		path, isTree := strings.CutSuffix(path, "/")
		place, err := view.Resolve("/"+strings.TrimPrefix(path, "/"), follow)
		if err != nil {
			return nil // the resource reports it, when it is read
		}
		for _, hop := range place.Via {
			n.via = appendNew(n.via, pathSpace+hop.Path)
		}
		if isTree && place.Path != path {
			place.Path += "/"
		}
		if len(place.Via) > 0 {
			*aliases = appendNew(*aliases, pathSpace+place.Path)
		}
		return place.Missing
	}
	missing = resolve(c.Object, c.LinksTo == "" && !c.NoFollow && (c.Shared || !c.Absent), &n.aliases)
	for _, key := range c.Needs {
		resolve(key, true, &n.via)
	}
	for _, key := range c.Spares {
		resolve(key, true, &c.Spares)
	}
	return missing
}

func appendNew(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
