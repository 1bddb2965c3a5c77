package engine

import (
	"maps"
	"path/filepath"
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

func (plannedLinks) Inode(string) *hostfs.Node { return nil }

// planLinks finds where each declared link will be. One may lie behind another, in any order
// of declaration, so they are placed again until none moves.
func (g *Graph) planLinks() plannedLinks {
	const mostRounds = 40 // the kernel follows no more links in one path
	links := plannedLinks{}
	for range mostRounds {
		next := g.placeLinks(links)
		if maps.EqualFunc(links, next, func(a, b *hostfs.Node) bool { return a.Target == b.Target }) {
			break
		}
		links = next
	}
	return links
}

// placeLinks places the declared links as they lie behind those of the round before.
func (g *Graph) placeLinks(before plannedLinks) plannedLinks {
	view := &hostfs.View{Overlay: before}
	links := plannedLinks{}
	for _, n := range g.nodes {
		path, isPath := strings.CutPrefix(n.checked.Object, pathSpace)
		if !isPath || n.checked.LinksTo == "" {
			continue
		}
		place, err := view.Resolve(path, false)
		if err != nil {
			continue // the resource reports it, when it is read
		}
		links[place.Path] = &hostfs.Node{Type: hostfs.Link, Target: n.checked.LinksTo}
		for dir := filepath.Dir(place.Path); links[dir] == nil; dir = filepath.Dir(dir) {
			planned := before[dir] != nil || slices.Contains(place.Missing, dir)
			if !planned {
				break
			}
			links[dir] = &hostfs.Node{Type: hostfs.Dir}
		}
	}
	return links
}

// followLinks finds the other names of each declared path. Two resources that
// reach one file by different names must be ordered, and a purge must spare both.
func (g *Graph) followLinks() {
	links := g.planLinks()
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

// followLinks notes where a node's paths lead, and lists the missing folders above its object.
func (n *node) followLinks(view *hostfs.View) (missing []string) {
	c := &n.checked
	resolve := func(key string, follow bool, aliases *[]string) *hostfs.Place {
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
		return place
	}
	linkIsObject := c.LinksTo != "" || c.NoFollow || (c.Absent && !c.Shared)
	place := resolve(c.Object, !linkIsObject, &n.aliases)
	if place != nil {
		missing = place.Missing
		n.inode = place.Node.InodeKey()
	}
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
