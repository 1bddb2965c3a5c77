package engine

import (
	"cmp"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/engine/graph"
	"github.com/trueup-dev/trueup/modules"
)

// This file finds what pending work comes before a node, and doubt.go what that does to its plan. In an apply nothing is pending.

// backlog is the pending work that comes before a node in its scopes. Each field is the latest of its sort.
type backlog struct {
	// unsettled is any change.
	unsettled *node
	// barrier may bring a prerequisite that is missing. unknowable is one that may do more than it has shown.
	barrier, unknowable *node
	// unbounded may change anything.
	unbounded *node
}

func (b *backlog) add(later backlog) {
	b.unsettled = cmp.Or(later.unsettled, b.unsettled)
	b.barrier = cmp.Or(later.barrier, b.barrier)
	b.unknowable = cmp.Or(later.unknowable, b.unknowable)
	b.unbounded = cmp.Or(later.unbounded, b.unbounded)
}

// deferral is what a dry run cannot see past on the way to a node.
type deferral struct {
	backlog
	// behind is the pending work within whose reach it is.
	behind *node
	// named is a pending barrier that it names in `requires` or `watch`, and whose known effects do not answer for it.
	named *node
	// unseen is a pending barrier on which its guards may well depend.
	unseen *node
	// suspect is pending work that may bring a missing prerequisite, though nothing says that it does.
	suspect *node
}

// cause is the work that a deferred node waits for, if any.
func (d deferral) cause() *node { return cmp.Or(d.behind, d.named, d.unseen, d.suspect) }

// blindsGuards reports whether a guard's answer would mean nothing. What is only to be restarted can be asked as it runs now.
func (d deferral) blindsGuards() bool {
	blinds := func(work *node) bool { return work != nil && !work.onlyRestarts() }
	return d.behind != nil || blinds(d.named) || blinds(d.unseen)
}

func (n *node) onlyRestarts() bool {
	return n.outcome.Action == modules.Run && n.Checked.Object != "" && !n.outcome.Provisional
}

// origin is the work that has put a node in doubt, or else the node itself.
func (n *node) origin() *node {
	if n == nil || n.Checked.Barrier != "" {
		return n
	}
	return cmp.Or(n.deferral.cause(), n)
}

// backlogIn is what a finished node leaves pending in a scope.
func (n *node) backlogIn(scope string) backlog {
	isBarrier := scope != "" && (n.Checked.Barrier == scope || n.NameUnknown)
	extent := n.outcome.affects
	switch {
	case !n.isPending():
		return backlog{}
	case !isBarrier:
		return backlog{unsettled: n}
	case extent == nil:
		return backlog{unsettled: n, barrier: n, unknowable: n, unbounded: n}
	case !extent.Complete:
		return backlog{unsettled: n, barrier: n, unknowable: n}
	}
	return backlog{unsettled: n, barrier: n}
}

// extendReach records what a node that is about to be pending may change. foreseen, if set, is its kind's word on that.
func (r *run) extendReach(n *node, foreseen *modules.Extent) {
	if r.job.Sight == modules.SeesNothing {
		return
	}
	if n.outcome.Action == modules.Deferred || n.outcome.Provisional {
		r.doubtObjects(n)
	}
	if n.Checked.Barrier == "" || n.NameUnknown {
		return
	}
	r.reach.addEffects(n, n.outcome.Effects)
	n.outcome.affects = cmp.Or(foreseen, n.Checked.Affects)
	if n.outcome.affects == nil {
		return
	}
	extent := *n.outcome.affects
	extent.Keys = r.withAliases(extent.Keys)
	r.reach.addExtent(n, &extent)
}

func (r *run) doubtObjects(n *node) {
	for _, key := range n.Objects() {
		if n.Checked.Tree {
			r.reach.addTree(n, key)
		} else {
			r.reach.addObject(n, key)
		}
	}
}

// withAliases adds to some keys those that they lead to.
func (r *run) withAliases(keys []string) []string {
	all := slices.Clip(keys)
	for _, key := range keys {
		for _, follow := range []bool{false, true} {
			real, _ := r.state.Registry.Paths.Resolve(r.env.Pending, key, follow)
			if real != key {
				all = append(all, real)
			}
		}
	}
	return all
}

// passGate carries what is pending in a scope across one of its gates.
func (p *planner) passGate(gate *node) {
	if gate.OnlyOrders() {
		return
	}
	for pred := range p.each(gate.Preds) {
		if pred.IsGate() {
			gate.deferral.add(pred.deferral.backlog)
		} else {
			gate.deferral.add(pred.backlogIn(gate.Scope))
		}
	}
}

// lookBack finds a node's deferral, as far as that can be known before it is read.
func (p *planner) lookBack(n *node) {
	d := &n.deferral
	if !p.reach.isEmpty() {
		d.behind = cmp.Or(d.behind, p.reach.first(n, p.groundsOf(n)).origin())
	}
	if p.disturbed && !p.job.Apply {
		p.lookAtProbes(n)
	}
	for pred := range p.each(n.Preds) {
		switch {
		case pred.IsGate():
			d.add(pred.deferral.backlog)
		case pred.Crossing != nil:
			// It touches nothing on this machine.
		case pred.isDeferred() && p.job.Sight == modules.SeesNothing:
			d.behind = cmp.Or(d.behind, pred.origin())
		case pred.isDeferred():
			// It touches something of the node's, and may make a folder above that.
			d.barrier = cmp.Or(d.barrier, pred.origin())
		}
	}
	d.behind = cmp.Or(d.behind, d.unbounded)
	if n.Checked.Verifies {
		d.behind = cmp.Or(d.behind, d.unsettled)
	}
	for _, need := range n.Needs {
		if !need.IsSerial() {
			p.lookAtNeed(n, need)
		}
	}
}

// lookAtProbes adds to a node's deferral the pending work on the paths that its guards name.
func (p *planner) lookAtProbes(n *node) {
	d := &n.deferral
	for _, key := range p.withAliases(n.Checked.Probes) {
		d.unseen = cmp.Or(d.unseen, p.reach.foreseen[key], p.reach.first(n, []string{key}).origin())
		// A guard's answer is at least shown, as provisional. A question's would be passed on.
		if n.Checked.Asks {
			d.unseen = cmp.Or(d.unseen, p.writing[key])
		}
	}
}

// groundsOf lists the keys on which a node's plan rests.
func (p *planner) groundsOf(n *node) []string {
	c := n.Checked
	keys := slices.Concat(n.Objects(), c.Claims, c.Provides, n.Via, p.withAliases(c.Reads))
	if c.Tree || c.Purges || c.RemovesWhole() {
		for _, key := range n.Objects() {
			keys = append(keys, key+"/")
		}
	}
	// That an account or a package is there is all that matters of one that is needed.
	for _, key := range slices.Concat(c.Needs, c.Prefers) {
		if modules.InTree(key) {
			keys = append(keys, key)
		}
	}
	return keys
}

// lookAtNeed adds to a node's deferral a prerequisite that is deferred, or is a pending barrier in whichever scope.
func (p *planner) lookAtNeed(n *node, need graph.Need) {
	d := &n.deferral
	on := p.own(need.On)
	if on.isDeferred() {
		d.behind = cmp.Or(d.behind, on.deferral.cause(), on)
	}
	if n.Checked.Asks && on.isPending() {
		d.unseen = cmp.Or(d.unseen, on)
	}
	left := on.backlogIn(on.Checked.Barrier)
	if left.barrier == nil {
		return
	}
	if d.unseen == nil || d.unseen.onlyRestarts() {
		d.unseen = on
	}
	switch {
	case left.unbounded != nil:
		d.behind = on
	case left.unknowable != nil && need.Edge != nil && !p.reach.answersFor(n.Checked.Object):
		d.named = on
	}
}

// lookAtPlan adds to a node's deferral what only its plan shows: the keys that it lacks, and those that it writes.
func (p *planner) lookAtPlan(n *node, plan *modules.Plan) {
	if p.reach.isEmpty() {
		return
	}
	d := &n.deferral
	if plan.Error != nil && plan.Error.Missing != "" {
		d.behind = cmp.Or(p.reach.first(n, []string{withBelow(plan.Error.Missing)}).origin(), d.behind)
	}
	for _, effect := range plan.Effects {
		key := effect.Key
		// Whatever makes something below a folder that is missing makes that too.
		if plan.Action == modules.Create {
			key = withBelow(key)
		}
		d.behind = cmp.Or(d.behind, p.reach.first(n, []string{key}).origin())
	}
}

// withBelow has the key of a place in a tree also stand for all that is below it.
func withBelow(key string) string {
	if modules.InTree(key) {
		return strings.TrimSuffix(key, "/") + "/"
	}
	return key
}

// doubtfulInput finds a resource whose outputs a node uses, and that pending work may yet change.
func (p *planner) doubtfulInput(n *node) *node {
	for _, need := range n.Needs {
		on := p.own(need.On)
		if need.UsesOutput() && on.outcome.Provisional {
			return on
		}
	}
	return nil
}
