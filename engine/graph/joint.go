package graph

import "slices"

// Joint is resources that edit one object one after another, and take their turn together so that it is written once.
type Joint struct {
	Members []*Node
	// end is the gate at which all that follows one of them waits for the others.
	end *Node
}

// jointScope is that of the gate at the end of a Joint. It only orders.
const jointScope = "--joint"

// formJoints lets each edit that waits for nothing more than the edit before it does go together with that.
func (g *Graph) formJoints() {
	for _, n := range g.Sequence {
		previous := n.previousEdit()
		if previous != nil {
			g.join(previous, n)
			continue
		}
		for _, pred := range slices.Clone(n.Preds) {
			if pred.Joint != nil {
				order(pred.Joint.end, n)
			}
		}
	}
}

// mayJoin reports whether nothing but its kind decides what becomes of a node at its turn.
func (n *Node) mayJoin() bool {
	return n.Checked.Joins != "" && n.Selected && !n.Late && n.Attempts <= 1 && n.Conflict == ""
}

// previousEdit gives the node that n can join, or nil.
func (n *Node) previousEdit() *Node {
	if !n.mayJoin() {
		return nil
	}
	i := slices.IndexFunc(n.Preds, n.isLike)
	if i < 0 {
		return nil
	}
	previous := n.Preds[i]
	first := previous
	if previous.Joint != nil {
		members := previous.Joint.Members
		first = members[0]
		if previous != members[len(members)-1] || len(members) == MaxBatch {
			return nil
		}
	}
	// If a prerequisite fails, the resource is skipped, so it cannot be tried at the same time.
	needsPrevious := slices.ContainsFunc(n.Needs, func(need Need) bool { return need.On == previous })
	isNew := func(pred *Node) bool { return pred != previous && !slices.Contains(first.Preds, pred) }
	if needsPrevious || slices.ContainsFunc(n.Preds, isNew) {
		return nil
	}
	return previous
}

func (n *Node) isLike(other *Node) bool {
	if other.IsGate() || !other.mayJoin() {
		return false
	}
	sameEdit := other.Checked.Object == n.Checked.Object && other.Checked.Joins == n.Checked.Joins
	return sameEdit && other.Kind == n.Kind && other.Timeout == n.Timeout
}

// join has a node wait for what the first of a joint waits for, in place of the member before it.
func (g *Graph) join(previous, n *Node) {
	if previous.Joint == nil {
		previous.Joint = &Joint{Members: []*Node{previous}, end: g.register(&Node{Scope: jointScope, Order: n.Order})}
		order(previous, previous.Joint.end)
	}
	n.Joint = previous.Joint
	n.Joint.Members = append(n.Joint.Members, n)
	order(n, n.Joint.end)

	previous.Next = slices.DeleteFunc(previous.Next, func(next *Node) bool { return next == n })
	n.Preds = slices.DeleteFunc(n.Preds, func(pred *Node) bool { return pred == previous })
	for _, pred := range n.Joint.Members[0].Preds {
		if !slices.Contains(n.Preds, pred) {
			order(pred, n)
		}
	}
}
