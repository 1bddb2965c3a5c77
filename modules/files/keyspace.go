package files

import (
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/modules/lib/parallel"
)

// hostPaths is the modules.KeySpace of this host's file system. Two resources that
// reach one file by different names must be ordered, and a purge must spare both.
type hostPaths struct{}

func (hostPaths) Locate(resources []*modules.Checked) ([]modules.Location, []string) {
	links := planLinks(resources)
	now := &hostfs.View{}
	planned := &hostfs.View{Overlay: links}
	locations := make([]modules.Location, len(resources))
	missingAbove := make([][]string, len(resources))
	parallel.Chunks(len(resources), func(i int) {
		var spared []string
		// Where a path leads until its link is repointed orders nothing, but is spared too.
		if len(links) > 0 {
			before, _ := locate(now, resources[i], nil)
			spared = append(before.Spared, before.Aliases...)
		}
		locations[i], missingAbove[i] = locate(planned, resources[i], spared)
	})
	var missing []string
	for dir, node := range links {
		if node.Type == hostfs.Dir {
			missing = append(missing, modules.PathKey(dir))
		}
	}
	for _, dir := range slices.Compact(slices.Concat(missingAbove...)) {
		missing = append(missing, modules.PathKey(dir))
	}
	return locations, missing
}

func (hostPaths) LocateNow(resource *modules.Checked) modules.Location {
	location, _ := locate(&hostfs.View{}, resource, nil)
	return location
}

func (hostPaths) Resolve(pending *modules.Pending, key string, follow bool) (string, []string) {
	l := locator{view: &hostfs.View{}}
	if !pending.Empty() {
		l.view.Overlay = fileplan.New(modules.Env{Pending: pending}).View.Overlay
	}
	var aliases []string
	l.resolve(key, follow, &aliases)
	if aliases == nil {
		return key, nil
	}
	return aliases[0], l.Via
}

func (hostPaths) IsLeftover(key string) bool { return hostfs.IsLeftover(path.Base(key)) }

// locate finds where a resource's paths lead, and lists the missing folders above its object.
func locate(view *hostfs.View, c *modules.Checked, spared []string) (location modules.Location, missing []string) {
	l := locator{view: view}
	l.Spared = spared
	linkIsObject := c.LinksTo != "" || c.NoFollow || c.RemovesWhole()
	place := l.resolve(c.Object, !linkIsObject, &l.Aliases)
	if place != nil {
		missing = place.Missing
		l.Inode = place.Node.InodeKey()
		if place.Via == nil && place.Node.Is(hostfs.File) {
			l.Found = place.Node
		}
	}
	for _, key := range c.Needs {
		l.resolve(key, true, &l.Via)
	}
	for _, key := range slices.Concat(c.Spares, spared) {
		l.resolve(key, true, &l.Spared)
	}
	return l.Location, missing
}

type locator struct {
	modules.Location
	view *hostfs.View
}

// resolve adds the links on the way to a key to Via, and where they lead to aliases. It gives nil for what is no path, or cannot be reached.
func (l *locator) resolve(key string, follow bool, aliases *[]string) *hostfs.Place {
	name, isPath := modules.PathOf(key)
	if !isPath {
		return nil
	}
	name, isTree := strings.CutSuffix(name, "/")
	place, err := l.view.Resolve("/"+strings.TrimPrefix(name, "/"), follow)
	if err != nil {
		return nil // the resource reports it, when it is read
	}
	if len(place.Via) == 0 {
		return place
	}
	for _, hop := range place.Via {
		l.Via = lists.AppendNew(l.Via, modules.PathKey(hop.Path))
	}
	alias := modules.PathKey(place.Path)
	if isTree && place.Path != name {
		alias += "/"
	}
	*aliases = lists.AppendNew(*aliases, alias)
	return place
}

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
func planLinks(resources []*modules.Checked) plannedLinks {
	const mostRounds = 40 // the kernel follows no more links in one path
	links := plannedLinks{}
	for range mostRounds {
		next := placeLinks(resources, links)
		if maps.EqualFunc(links, next, func(a, b *hostfs.Node) bool { return a.Target == b.Target }) {
			break
		}
		links = next
	}
	return links
}

// placeLinks places the declared links as they lie behind those of the round before.
func placeLinks(resources []*modules.Checked, before plannedLinks) plannedLinks {
	view := &hostfs.View{Overlay: before}
	links := plannedLinks{}
	for _, c := range resources {
		name, isPath := modules.PathOf(c.Object)
		if !isPath || c.LinksTo == "" {
			continue
		}
		place, err := view.Resolve(name, false)
		if err != nil {
			continue // the resource reports it, when it is read
		}
		links[place.Path] = &hostfs.Node{Type: hostfs.Link, Target: c.LinksTo}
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
