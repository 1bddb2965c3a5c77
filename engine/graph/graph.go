// Package graph checks a state against its kinds, and orders its resources.
//
// It fixes one sequence, and the edges that keep any parallel run equal to running that sequence one at a time.
package graph

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/schema"
	"github.com/trueup-dev/trueup/schema/source"
)

// Graph is a validated state, in the order of its run. A run adds to it, so it serves only one.
type Graph struct {
	Doc      *schema.Document
	Registry *modules.Registry
	// Nodes are in written order, and Sequence in the order of the run.
	Nodes, Sequence []*Node
	// Narrowed is set if a selection applies.
	Narrowed bool
	// LocatedAt is when the Location of its nodes was found.
	LocatedAt time.Time

	// all holds every node by its Serial, also those that are in no sequence.
	all []*Node
	// preferred are nodes to be placed in this order, ahead of the written one.
	preferred []*Node
	problems  *source.Problems
	// providers holds, by key, the resources that provide it.
	providers map[string][]*Node
	// claims holds, by key, the one resource that owns it.
	claims map[string]*Node
	// missingDirs holds the keys of the folders that are above a declared path and do not exist yet.
	missingDirs map[string]bool
	// prunes is set once a removal has been added.
	prunes bool
}

// Mode says whether a graph is to be run here.
type Mode bool

// Live also follows this host's links, which a run needs. Static does not, since validation must not depend on them.
const (
	Static Mode = false
	Live   Mode = true
)

// Build checks a document against its kinds and orders it, adding to problems what it finds.
func Build(doc *schema.Document, registry *modules.Registry, problems *source.Problems, mode Mode) *Graph {
	count := len(doc.Resources)
	g := &Graph{
		Doc:       doc,
		Registry:  registry,
		problems:  problems,
		providers: make(map[string][]*Node, count),
		claims:    make(map[string]*Node, count),
		all:       make([]*Node, 0, count),
	}
	nodes := make([]Node, count)
	for i, r := range doc.Resources {
		nodes[i] = Node{Resource: r, Module: kindOf(r, registry), Selected: true}
		g.register(&nodes[i])
	}
	g.Nodes = slices.Clip(g.all)
	g.check(mode)
	if mode == Live && problems.Len() == 0 {
		g.locate()
	}
	for _, n := range g.Nodes {
		g.addDeclaredEdges(n)
	}
	g.addAutomaticEdges()
	g.fixSequence()
	if doc.Part != nil && doc.Part.Order != nil {
		g.follow(doc.Part.Order)
	}
	return g
}

// unchecked stands for the answer of a kind that has not been asked.
var unchecked = &modules.Checked{}

// register gives a node its Serial.
func (g *Graph) register(n *Node) *Node {
	n.Checked = cmp.Or(n.Checked, unchecked)
	n.Serial = len(g.all)
	g.all = append(g.all, n)
	return n
}

// All lists every node by its Serial. It grows with AddRemovals and Schedule.
func (g *Graph) All() []*Node { return g.all }

// Of gives the node of a resource that the files declare.
func (g *Graph) Of(r *schema.Resource) *Node { return g.Nodes[r.Index] }

// Named gives the one resource that a full id names, or nil.
func (g *Graph) Named(id string) *Node {
	members, _ := g.Doc.Members(id)
	if len(members) != 1 {
		return nil
	}
	return g.Of(members[0])
}

// Providers lists the declared resources that provide a key.
func (g *Graph) Providers(key string) []*Node { return g.providers[key] }

// Provides reports whether any declared resource provides a key.
func (g *Graph) Provides(key string) bool { return g.providers[key] != nil }

// Keys lists all that is provided, in order.
func (g *Graph) Keys() []string { return lists.SortedKeys(g.providers) }

// check asks each kind about its specs, and records who provides what.
func (g *Graph) check(mode Mode) {
	var checkable []*Node
	for _, n := range g.Nodes {
		if !n.Broken && !n.NameUnknown {
			checkable = append(checkable, n)
		}
	}
	room := make([]modules.Resource, min(len(checkable), MaxBatch))
	for _, batch := range Batches(checkable) {
		resources := room[:len(batch)]
		for i, n := range batch {
			resources[i] = n.Request(&n.Values)
		}
		checked := batch[0].Module.Check(resources)
		for i, n := range batch {
			n.Checked = &checked[i]
		}
	}
	for _, n := range g.Nodes {
		n.Key = n.Checked.Object
		if n.Key == "" {
			n.Key = "resource:" + g.Doc.Name + ":" + n.ID
		}
		if n.IsImport() {
			n.Key += " on " + n.Crossing.Machine
		}
		// A run defers or fails such a resource by itself.
		if n.Checked.Unavailable != nil && mode == Static {
			g.problems.Add(n.Problem("", n.Checked.Unavailable.Message))
		}
		for _, failure := range slices.Concat(n.Faults(n.Checked, &n.Values), g.provide(n)) {
			g.problems.Add(n.Problem(failure.Field, failure.Message))
		}
	}
}

// Admit registers a resource whose name has only now become known, and lists what is wrong with that.
func (g *Graph) Admit(n *Node, checked modules.Checked) []modules.Failure {
	n.Checked = &checked
	n.Location = g.Registry.Paths.LocateNow(n.Checked)
	return g.provide(n)
}

// provide records the keys of a checked resource, and lists what is wrong with it among the others.
func (g *Graph) provide(n *Node) []modules.Failure {
	c := n.Checked
	var failures []modules.Failure
	if c.NeedsTrigger != "" && !n.Watches && !g.Doc.Partial {
		failures = append(failures, modules.Failure{Message: c.NeedsTrigger})
	}
	switch {
	case c.Object == "":
	case c.Shared:
		g.providers[c.Object] = append(g.providers[c.Object], n)
	default:
		failures = append(failures, g.claim(n, c.Object)...)
	}
	for _, key := range c.Claims {
		failures = append(failures, g.claim(n, key)...)
	}
	if c.Synonym != "" {
		g.providers[c.Synonym] = append(g.providers[c.Synonym], n)
	}
	for _, key := range c.Provides {
		g.providers[key] = append(g.providers[key], n)
	}
	return failures
}

func (g *Graph) claim(n *Node, key string) []modules.Failure {
	g.providers[key] = append(g.providers[key], n)
	first := g.claims[key]
	if first == nil {
		g.claims[key] = n
		return nil
	}
	onlyRunChooses := first.Conditional() && n.Conditional()
	if first == n || onlyRunChooses {
		return nil
	}
	return []modules.Failure{*modules.Fail("", "%s is also declared by %s, at %s", modules.NameOf(key), first.ID, first.Position())}
}

// locate finds the other keys of each declared object, and makes its resource provide those too.
func (g *Graph) locate() {
	checked := make([]*modules.Checked, len(g.Nodes))
	for i, n := range g.Nodes {
		checked[i] = n.Checked
	}
	g.LocatedAt = time.Now()
	locations, missing := g.Registry.Paths.Locate(checked)
	g.missingDirs = map[string]bool{}
	for _, key := range missing {
		g.missingDirs[key] = true
	}
	for i, n := range g.Nodes {
		n.Location = locations[i]
		for _, alias := range n.Aliases {
			g.providers[alias] = append(g.providers[alias], n)
			if g.claims[alias] == nil && !n.Checked.Shared {
				g.claims[alias] = n
			}
		}
	}
}

// addDeclaredEdges adds what requires, before, watch, notify and outputs say.
func (g *Graph) addDeclaredEdges(n *Node) {
	for i := range n.Edges {
		edge := &n.Edges[i]
		first := g.Of(edge.After)
		n.Needs = append(n.Needs, Need{On: first, Edge: edge})
		if !edge.Triggers() || n.Module == nil {
			continue
		}
		actions := n.Module.Info().Actions
		switch {
		case actions == nil && edge.Broad: // only those of a group that can react are meant
		case actions == nil:
			g.problems.Add(edge.Problem(fmt.Sprintf(
				"%s is a %s, which has nothing to do when triggered; for order alone use `requires` or `before`", n.ID, n.Kind)))
		case edge.Action != "" && !slices.Contains(actions, edge.Action):
			g.problems.Add(edge.Problem(fmt.Sprintf("%s cannot %q; its actions are %s", n.ID, edge.Action, strings.Join(actions, ", "))))
		default:
			first.Watchers = append(first.Watchers, Watcher{Node: n, Action: edge.Action})
		}
	}
}

// AddOutsideWatcher makes a change to a node trigger a resource that is not in the graph. It is left owing its reaction.
func (g *Graph) AddOutsideWatcher(cause *Node, id, key, action string) {
	outsider := g.register(&Node{Resource: &schema.Resource{ID: id, Late: true}, Key: key})
	cause.Watchers = append(cause.Watchers, Watcher{Node: outsider, Action: action})
}
