package engine

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/trueup-dev/trueup/engine/graph"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lists"
)

// simulator finds the resources that would undo each other. It plans each group twice, every member
// on top of the one before. What still has work in the second round would have it on every run.
type simulator struct {
	*run
	scheduler *scheduler
	reader    *reader
	groups    map[*graph.Group]*groupState
}

type groupState struct {
	// waiting holds the members whose turn has come while the group is being simulated.
	waiting []*node
	done    bool
}

// cleared reports whether a node's groups have been simulated. If not, it gets another turn when one more has been.
func (s *simulator) cleared(n *node) bool {
	for _, group := range n.Groups {
		state := s.groups[group]
		if state == nil {
			state = &groupState{}
			s.groups[group] = state
			s.scheduler.queue(s.task(group, state))
		}
		if !state.done {
			state.waiting = append(state.waiting, n)
			return false
		}
	}
	return true
}

func (s *simulator) task(group *graph.Group, state *groupState) task {
	sim := s.newSimulation(group)
	work := func(ctx context.Context) func() {
		sim.run(ctx)
		return func() {
			for _, p := range sim.participants {
				s.conclude(p)
			}
			state.done = true
			s.scheduler.release(state.waiting...)
			state.waiting = nil
		}
	}
	return task{size: 1, work: work}
}

func (s *simulator) newSimulation(group *graph.Group) *simulation {
	sim := &simulation{env: s.env}
	sim.env.Pending = sim.env.Pending.Layer()
	isMember := map[*graph.Node]bool{}
	for _, member := range group.Members {
		isMember[member] = true
	}
	for _, n := range s.withPrerequisites(group) {
		if !n.Selected || !s.reader.resolver.resolveEarly(n) {
			continue
		}
		request := s.reader.request(n)
		request.NoExec = true
		request.Triggers = nil
		sim.participants = append(sim.participants, &participant{
			node:     n,
			request:  request,
			position: len(sim.participants),
			isMember: isMember[n.Node],
		})
	}
	return sim
}

// withPrerequisites lists a group's unfinished members, and the unfinished links and folders that they stand on, in sequence.
func (s *simulator) withPrerequisites(group *graph.Group) []*node {
	var all []*node
	seen := map[*node]bool{}
	var add func(nodes []*graph.Node)
	add = func(nodes []*graph.Node) {
		for n := range s.each(nodes) {
			if seen[n] || n.turn.finished || n.IsGate() || n.Checked.RunsPrograms() {
				continue
			}
			seen[n] = true
			all = append(all, n)
			add(n.Preds)
		}
	}
	add(group.Members)
	return graph.InSequence(all)
}

// conclude tells a node what the simulation has found.
func (s *simulator) conclude(p *participant) {
	n := p.node
	opponents := p.declaredOpponents()
	switch {
	case n.Pruned && p.opponents != nil:
		n.yields = true
	case opponents != nil:
		n.conflict = cmp.Or(n.conflict, fmt.Sprintf("it and %s would undo each other on every run, in %s; declare that in one place",
			listed(opponents), modules.NameOf(p.contested)))
	case p.settled != nil && p.isMember:
		unread := !n.read.fresh && !n.turn.finished
		if unread && s.journal.Owed(n.Key) == nil {
			n.read.plan = p.settled
		}
	}
}

// simulation runs beside the loop, so of a node it reads only what the graph has fixed.
type simulation struct {
	env          modules.Env
	participants []*participant
}

type participant struct {
	node     *node
	request  modules.Resource
	position int
	// isMember is set if it is judged, and not just stood on.
	isMember bool

	first, second round
	// settled is its first plan, if that has no work and nor has any before it. It is then an ordinary read.
	settled *modules.Plan
	// opponents are those that it fights with, and contested is a key that it fights over.
	opponents []*participant
	contested string
}

// round is what a participant did once.
type round struct {
	writes []string
	failed bool
}

func (sim *simulation) run(ctx context.Context) {
	wroteFirst := writers{}
	allSettled := true
	for p, plan := range sim.plans(ctx, sim.participants) {
		p.first = wroteFirst.add(p, plan)
		allSettled = allSettled && plan.Error == nil && !plan.Action.Works()
		if allSettled {
			p.settled = plan
		}
	}
	if len(wroteFirst) == 0 {
		return
	}
	wroteAgain := writers{}
	members := slices.DeleteFunc(slices.Clone(sim.participants), func(p *participant) bool { return !p.isMember })
	for p, plan := range sim.plans(ctx, members) {
		p.second = wroteAgain.add(p, plan)
	}
	if ctx.Err() != nil {
		return
	}
	for _, p := range sim.participants {
		p.oppose(p.second.writes, wroteAgain, 0)
		// It may be upset by a later one that then stays content, or can no longer be read at all.
		upset := p.second.writes != nil || (p.second.failed && !p.first.failed)
		if upset && p.opponents == nil {
			own := slices.Concat(p.second.writes, p.first.writes, p.node.Aliases, []string{p.node.Checked.Object})
			p.oppose(own, wroteFirst, p.position)
		}
	}
}

// writers holds the members that wrote each key in one round.
type writers map[string][]*participant

// add notes what a participant's plan writes, and gives its round.
func (wrote writers) add(p *participant, plan *modules.Plan) round {
	r := round{failed: plan.Error != nil}
	if r.failed || !plan.Action.Works() || !p.isMember {
		return r
	}
	for _, effect := range plan.Effects {
		r.writes = append(r.writes, effect.Key)
	}
	if p.node.Joint != nil && r.writes == nil { // a later member has its effects
		r.writes = append(slices.Clone(p.node.Aliases), p.node.Checked.Object)
	}
	for _, key := range r.writes {
		wrote[key] = append(wrote[key], p)
	}
	return r
}

// plans gives each of some participants its turn, on top of those before it.
func (sim *simulation) plans(ctx context.Context, rest []*participant) iter.Seq2[*participant, *modules.Plan] {
	return func(yield func(*participant, *modules.Plan) bool) {
		for len(rest) > 0 {
			plans := callPlan(ctx, rest[0].node.Module, sim.env, firstRequests(rest))
			for i := range plans {
				plan := &plans[i]
				p := rest[0]
				rest = rest[1:]
				if !yield(p, plan) {
					return
				}
				// The others of its joint may not have seen these effects, and are planned again.
				if plan.Error == nil && plan.Action.Works() && plan.Effects != nil {
					sim.env.Pending.Add(plan.Effects)
					break
				}
			}
		}
	}
}

// firstRequests gives that of the first participant, and those of its joint that follow it.
func firstRequests(all []*participant) []modules.Resource {
	requests := []modules.Resource{all[0].request}
	for _, p := range all[1:] {
		if p.node.Joint == nil || p.node.Joint != all[0].node.Joint {
			break
		}
		requests = append(requests, p.request)
	}
	return requests
}

// oppose sets a participant against the others, from some position on, that wrote any of some keys.
func (p *participant) oppose(keys []string, wrote writers, from int) {
	const mostNamed = 100
	for _, key := range keys {
		for _, other := range wrote[key] {
			// An orphan must learn of every fight, to give way.
			worthNoting := len(p.opponents) < mostNamed || other.node.Pruned
			if other == p || other.position < from || !worthNoting {
				continue
			}
			p.contested = key
			p.opponents = lists.AppendNew(p.opponents, other)
			other.contested = key
			other.opponents = lists.AppendNew(other.opponents, p)
		}
	}
}

// declaredOpponents gives their ids. An orphan is none, since it gives way.
func (p *participant) declaredOpponents() []string {
	var ids []string
	for _, other := range p.opponents {
		if !other.node.Pruned {
			ids = append(ids, other.node.ID)
		}
	}
	return ids
}
