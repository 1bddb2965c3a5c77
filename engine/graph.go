// Package engine orders resources, and plans and applies them through their kinds.
//
// Build fixes one sequence and the edges that keep any parallel run equal to
// running that sequence one at a time. Run walks it, in one loop for plan and apply.
package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/engine/journal"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/schema"
)

// Graph is a validated state, in the order of its run.
type Graph struct {
	doc      *schema.Document
	registry *modules.Registry
	// narrowed is set if a selection applies, and prunes if --prune has added a removal.
	narrowed, prunes bool
	// notices go into the report.
	notices []string
	// shortfall, if set, is why the run cannot succeed even if all its resources do.
	shortfall error
	// nodes are in written order, and sequence in the order of the run.
	nodes, sequence []*node
	problems        *schema.Problems
	// providers holds, by key, the resources that provide it.
	providers map[string][]*node
	// claims holds, by key, the one resource that owns it.
	claims map[string]*node
	// missingDirs holds the keys of the folders that are above a declared path and do not exist yet.
	missingDirs map[string]bool
}

// node is a resource, or, if Resource is nil, a gate: the point where a scope waits for all that came before.
type node struct {
	*schema.Resource
	kind    modules.Kind
	checked modules.Checked
	// key is what the journal knows it by.
	key string
	// aliases are the other keys of its object, by way of links; via are the links, and the aliases of what it needs.
	aliases, via []string
	// inode is the key that its file shares with its other hard links, if it has any.
	inode string

	needs    []need
	watchers []watcher
	// preds are all that must finish first: needs, and those that are only ordered.
	preds, next []*node
	groups      []*group
	position    int
	selected    bool
	scope       string // of a gate
	// stray is set if it is a removal that --prune has added.
	stray *journal.Created
	// first is set if it is a second turn, after a prune, of that node. inputs are then the second turns whose outputs it uses.
	first  *node
	inputs []*node
	// onlyReacts is set if it is in an undo just for its reaction to a trigger.
	onlyReacts bool

	progress
}

// need is a prerequisite. If it fails, the resource is skipped.
type need struct {
	on *node
	// A weak need gives way where it would make a cycle.
	weak bool
	// edge is the entry that declared it; without one, it is automatic and key is what is needed.
	edge *schema.Edge
	key  string
}

func (need need) usesOutput() bool { return need.edge != nil && need.edge.Relation == "output" }

type watcher struct {
	*node
	action string
}

// Build checks a document against its kinds and orders it, adding to problems
// what it finds. With live it also follows this host's links, which a run needs
// and validation must not depend on.
func Build(doc *schema.Document, registry *modules.Registry, problems *schema.Problems, live bool) *Graph {
	g := &Graph{
		doc: doc, registry: registry, problems: problems, nodes: make([]*node, len(doc.Resources)),
		providers: make(map[string][]*node, len(doc.Resources)), claims: make(map[string]*node, len(doc.Resources)),
	}
	store := make([]node, len(doc.Resources))
	for i, r := range doc.Resources {
		store[i] = node{Resource: r, kind: registry.Kinds[r.Kind], selected: true, progress: progress{values: r.Values}}
		g.nodes[i] = &store[i]
	}
	g.check(live)
	if live && problems.Len() == 0 {
		g.followLinks()
	}
	for _, n := range g.nodes {
		g.declaredEdges(n)
	}
	g.automaticEdges()
	g.fixSequence()
	return g
}

// Name is the state's identity in the journal.
func (g *Graph) Name() string { return g.doc.Name }

// Named reports whether the state has a name of its own, and not just that of its path.
func (g *Graph) Named() bool { return g.doc.Named }

// check asks each kind about its specs, and records who provides what.
func (g *Graph) check(live bool) {
	var checkable []*node
	for _, n := range g.nodes {
		if !n.Broken && !n.Unlocated {
			checkable = append(checkable, n)
		}
	}
	for _, batch := range batches(checkable) {
		resources := make([]modules.Resource, len(batch))
		for i, n := range batch {
			resources[i] = n.resource()
		}
		for i, checked := range batch[0].kind.Check(resources) {
			batch[i].checked = checked
		}
	}
	for _, n := range g.nodes {
		if n.key = n.checked.Object; n.key == "" {
			n.key = "resource:" + g.doc.Name + ":" + n.ID
		}
		if failure := n.checked.Unavailable; failure != nil && !live {
			g.problems.Add(n.Problem("", failure.Message))
		}
		for _, failure := range g.admit(n) {
			g.problems.Add(n.Problem(failure.Field, failure.Message))
		}
	}
}

// maxParts bounds the resources that share one object. Each reads and writes the whole of it, so their cost is quadratic.
const maxParts = 5000

// admit registers a checked resource, and lists what is wrong with it.
func (g *Graph) admit(n *node) []modules.Failure {
	c := &n.checked
	failures := c.Problems
	if c.NeedsTrigger != "" && !n.Watches && !g.doc.Partial {
		failures = append(failures, modules.Failure{Message: c.NeedsTrigger})
	}
	provide := func(key string, claim bool) {
		g.providers[key] = append(g.providers[key], n)
		// Resources that only the run can choose between may claim one object.
		if first := g.claims[key]; first == nil && claim {
			g.claims[key] = n
		} else if claim && first != n && (!first.Conditional() || !n.Conditional()) {
			failures = append(failures, *modules.Fail("", "%s is also declared by %s, at %s", nameOf(key), first.ID, first.Position()))
		}
	}
	if c.Object != "" {
		if provide(c.Object, !c.Shared); c.Shared && len(g.providers[c.Object]) == maxParts+1 {
			failures = append(failures, *modules.Fail("", "more than 5,000 resources manage parts of %s, which is the limit; "+
				"put the parts in one resource, such as a `block`", nameOf(c.Object)))
		}
	}
	for _, key := range c.Claims {
		provide(key, true)
	}
	for _, key := range c.Provides {
		provide(key, false)
	}
	return failures
}

// nameOf words a key for a person: "user app", or just the path.
func nameOf(key string) string {
	return strings.TrimPrefix(strings.Replace(key, ":", " ", 1), "path ")
}

// resource is what a kind is told of a node, before what only the run knows.
func (n *node) resource() modules.Resource {
	return modules.Resource{
		ID: n.ID, Spec: n.values.Spec, Unknown: n.values.Unknown, Blank: n.values.Blank, Dir: n.Dir(), Connections: n.values.Connections,
		Secret: n.values.Secret, Pruned: n.stray != nil, Watches: n.Watches, Wanted: n.Wanted, Timeout: modules.Duration(n.Timeout),
	}
}

// batches groups nodes that one call can serve, keeping their order.
func batches(nodes []*node) [][]*node {
	type class struct {
		kind    string
		timeout int64
	}
	var all [][]*node
	index := map[class]int{}
	for _, n := range nodes {
		c := class{n.Kind, int64(n.Timeout)}
		i, ok := index[c]
		if !ok || len(all[i]) == maxBatch {
			i, index[c], all = len(all), len(all), append(all, nil)
		}
		all[i] = append(all[i], n)
	}
	return all
}

// declaredEdges adds what requires, before, watch, notify and outputs say.
func (g *Graph) declaredEdges(n *node) {
	for i := range n.Edges {
		edge := &n.Edges[i]
		first := g.nodes[edge.After.Index]
		n.needs = append(n.needs, need{on: first, edge: edge})
		if !edge.Triggers() || n.kind == nil {
			continue
		}
		switch actions := n.kind.Info().Actions; {
		case actions == nil && edge.Broad:
		case actions == nil:
			g.problems.Add(edge.Problem(fmt.Sprintf("%s is a %s, which has nothing to do when triggered; for order alone use `requires` or `before`", n.ID, n.Kind)))
		case edge.Action != "" && !slices.Contains(actions, edge.Action):
			g.problems.Add(edge.Problem(fmt.Sprintf("%s cannot %q; its actions are %s", n.ID, edge.Action, strings.Join(actions, ", "))))
		default:
			first.watchers = append(first.watchers, watcher{n, edge.Action})
		}
	}
}
