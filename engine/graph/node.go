package graph

import (
	"slices"
	"time"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/privacy"
	"github.com/trueup-dev/trueup/schema"
)

// Node is a resource, or a gate: the point where a scope waits for all that came before.
type Node struct {
	// Resource is nil for a gate, which has a Scope.
	*schema.Resource
	Scope string
	// Module implements its kind.
	Module modules.Kind
	// Checked is replaced, and never changed.
	Checked *modules.Checked
	modules.Location
	// Key is what the journal knows it by.
	Key string
	// Serial is its place in Graph.All, and Order in Graph.Sequence.
	Serial, Order int
	Selected      bool
	// Conflict is why it must fail, if it needs what another resource removes, or the reverse.
	Conflict string

	Needs    []Need
	Watchers []Watcher
	// Preds are all that must finish first, also those that only order it, and Next is their inverse. Schedule sets them, Groups and Joint.
	Preds, Next []*Node
	Groups      []*Group
	Joint       *Joint

	// Pruned is set if it is a removal that --prune has added.
	Pruned bool
	// Filled is as in modules.Resource.
	Filled bool
	// Rerun is set if it is another turn of a resource, after the prune.
	Rerun *Rerun
}

// Need is a prerequisite. If it fails, the resource is skipped.
type Need struct {
	On *Node
	// Edge is the entry that declared it. Without one it is automatic, and Key is what is needed.
	Edge *schema.Edge
	Key  string
	// A weak need gives way where it would make a cycle.
	weak bool
}

// UsesOutput reports whether the need is that of an output.
func (need Need) UsesOutput() bool {
	return need.Edge != nil && need.Edge.Relation == schema.UsesOutput
}

// Triggers reports whether the need is that of a watcher.
func (need Need) Triggers() bool { return need.Edge != nil && need.Edge.Triggers() }

// Watcher is a resource that a change triggers, and the action that it is asked for.
type Watcher struct {
	*Node
	Action string
}

// IsGate reports whether the node is no resource.
func (n *Node) IsGate() bool { return n.Resource == nil }

// Objects lists the keys of a node's object.
func (n *Node) Objects() []string {
	if n.Checked.Object == "" {
		return nil
	}
	return slices.Concat([]string{n.Checked.Object}, n.Checked.Also, n.Aliases)
}

// Request is what a kind is told of a node that has some values, before what only a run knows.
func (n *Node) Request(values *schema.Values) modules.Resource {
	joint := ""
	if n.Joint != nil {
		joint = n.Joint.Members[0].ID
	}
	return modules.Resource{
		Joint:       joint,
		ID:          n.ID,
		Spec:        values.Spec,
		Unknown:     values.Unknown,
		Blank:       values.Blank,
		Dir:         n.Dir(),
		Connections: values.Connections,
		Secret:      values.Privacy.Level >= privacy.Private,
		Sensitive:   n.Hidden(),
		Pruned:      n.Pruned,
		Filled:      n.Filled,
		Watches:     n.Watches,
		Wanted:      n.Wanted,
		Timeout:     modules.Duration(n.Timeout),
	}
}

// Check asks a node's kind about it alone.
func (n *Node) Check(values *schema.Values) modules.Checked {
	return n.Module.Check([]modules.Resource{n.Request(values)})[0]
}

// Faults lists the problems that a kind has found, and refuses a purge or a recursive removal that an empty value has widened.
func (n *Node) Faults(c *modules.Checked, values *schema.Values) []modules.Failure {
	failures := slices.Clip(c.Problems)
	for _, field := range values.Blank {
		widens := c.Purges || (c.RemovesTree() && n.Identifies(field))
		if widens {
			failures = append(failures, *modules.Fail(field, "an expression in the %s is empty, so this would remove more of what is in %s; "+
				"if that is meant, write the %[1]s without it", field, modules.NameOf(c.Object)))
		}
	}
	return failures
}

// DeclaredAfter reports whether the files put a node after another in so many words, directly or through others.
func (n *Node) DeclaredAfter(other *Node) bool {
	seen := map[*Node]bool{}
	var leadsThere func(from *Node) bool
	leadsThere = func(from *Node) bool {
		if seen[from] {
			return false
		}
		seen[from] = true
		return slices.ContainsFunc(from.Needs, func(need Need) bool {
			return need.Edge != nil && (need.On == other || leadsThere(need.On))
		})
	}
	return leadsThere(n)
}

// Holder is a Node, or a type that embeds one.
type Holder interface{ node() *Node }

func (n *Node) node() *Node { return n }

// InSequence sorts nodes by their Order, in place.
func InSequence[N Holder](nodes []N) []N {
	slices.SortStableFunc(nodes, func(a, b N) int { return a.node().Order - b.node().Order })
	return nodes
}

// MaxBatch bounds the resources of one call, and so its memory.
const MaxBatch = 4096

// Batches groups nodes that one call can serve, keeping their order. It never parts the members of a Joint.
func Batches[N Holder](nodes []N) [][]N {
	type class struct {
		kind    string
		timeout time.Duration
	}
	var all [][]N
	// booked counts, for each batch, its nodes and those that are still to come with their joints.
	var booked []int
	open := map[class]int{}
	ofJoint := map[*Joint]int{}
	for _, holder := range nodes {
		n := holder.node()
		if i, isBooked := ofJoint[n.Joint]; isBooked {
			all[i] = append(all[i], holder)
			continue
		}
		size := 1
		if n.Joint != nil {
			size = len(n.Joint.Members)
		}
		c := class{kind: n.Kind, timeout: n.Timeout}
		i, started := open[c]
		if !started || booked[i]+size > MaxBatch {
			i = len(all)
			open[c] = i
			all = append(all, nil)
			booked = append(booked, 0)
		}
		all[i] = append(all[i], holder)
		booked[i] += size
		if n.Joint != nil {
			ofJoint[n.Joint] = i
		}
	}
	return all
}
