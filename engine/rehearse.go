package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/trueup-dev/trueup/modules"
)

// rehearsed reports whether a node's groups are known not to fight. If that is
// still to be found out, the node comes back when it has been.
func (r *run) rehearsed(n *node) bool {
	for _, g := range n.groups {
		if g.passed {
			continue
		}
		if g.waiting = append(g.waiting, n); !g.running {
			g.running = true
			r.tasks = append(r.tasks, r.rehearse(g))
		}
		return false
	}
	return true
}

// rehearse plans a group twice, each member on top of the one before. What
// still has work in the second round would have it on every run.
func (r *run) rehearse(g *group) task {
	stage := &rehearsal{env: r.env, members: map[*node]bool{}, over: map[int]string{}}
	stage.env.Pending = stage.env.Pending.Layer()
	for _, n := range g.members {
		stage.members[n] = true
	}
	for _, n := range g.withGround() {
		if n.selected && r.resolvedEarly(n) {
			resource := r.request(n)
			resource.NoExec, resource.Triggers = true, nil
			stage.cast, stage.resources = append(stage.cast, n), append(stage.resources, resource)
		}
	}
	return task{1, func(ctx context.Context) func() {
		fights := stage.play(ctx)
		return func() {
			for i, n := range stage.cast {
				opponents := stage.opponents(fights[i])
				if n.stray != nil && fights[i] != nil {
					n.yields = true
				} else if opponents != nil {
					n.conflict = cmp.Or(n.conflict, fmt.Sprintf("it and %s would undo each other on every run, in %s; declare that in one place", listed(opponents), nameOf(stage.over[i])))
				} else if i < len(stage.settled) && stage.members[n] && r.journal.Owed(n.key) == nil && !n.fresh && !n.finished {
					n.plan = &stage.settled[i]
				}
			}
			g.passed, r.ready, g.waiting = true, append(r.ready, g.waiting...), nil
		}
	}}
}

// withGround lists a group's unfinished members, and the unfinished links and
// folders that they stand on, in sequence.
func (g *group) withGround() []*node {
	var all []*node
	seen := map[*node]bool{}
	var add func(n *node)
	add = func(n *node) {
		if seen[n] || n.finished || n.Resource == nil || n.checked.Barrier != "" {
			return
		}
		seen[n], all = true, append(all, n)
		for _, pred := range n.preds {
			add(pred)
		}
	}
	for _, n := range g.members {
		add(n)
	}
	return inSequence(all)
}

type rehearsal struct {
	// members are those of the cast that are judged.
	members   map[*node]bool
	env       modules.Env
	cast      []*node
	resources []modules.Resource
	// over holds, for each member that fights, a key that it fights over.
	over map[int]string
	// settled holds the plans from before the first that had work. They are ordinary reads.
	settled []modules.Plan
}

// turn is what a member did in one round.
type turn struct {
	writes []string
	failed bool
}

func (s *rehearsal) round(ctx context.Context, first bool) []turn {
	turns := make([]turn, len(s.cast))
	for i, n := range s.cast {
		if !first && !s.members[n] {
			continue
		}
		p := plan(ctx, n.kind, s.env, s.resources[i:i+1])[0]
		if turns[i].failed = p.Error != nil; first && len(s.settled) == i && !turns[i].failed && !p.Action.Works() {
			s.settled = append(s.settled, p)
		}
		if p.Error == nil && p.Action.Works() {
			s.env.Pending.Add(p.Effects)
			for j := 0; s.members[n] && j < len(p.Effects); j++ {
				turns[i].writes = append(turns[i].writes, p.Effects[j].Key)
			}
		}
	}
	return turns
}

// opponents gives the ids of some of the cast. A stray is none, since it gives way.
func (s *rehearsal) opponents(indexes []int) []string {
	var ids []string
	for _, i := range indexes {
		if s.cast[i].stray == nil {
			ids = append(ids, s.cast[i].ID)
		}
	}
	return ids
}

// play gives, for each member that fights, those that it fights with.
func (s *rehearsal) play(ctx context.Context) map[int][]int {
	first := s.round(ctx, true)
	if !slices.ContainsFunc(first, func(t turn) bool { return t.writes != nil }) {
		return nil
	}
	second := s.round(ctx, false)
	if ctx.Err() != nil {
		return nil
	}
	fights := map[int][]int{}
	oppose := func(i int, keys []string, writers map[string][]int, after int) {
		for _, key := range keys {
			for _, other := range writers[key] {
				if other != i && other > after && (len(fights[i]) < 100 || s.cast[other].stray != nil) {
					s.over[i], s.over[other] = key, key
					fights[i], fights[other] = appendNew(fights[i], other), appendNew(fights[other], i)
				}
			}
		}
	}
	wroteFirst, wroteAgain := writers(first), writers(second)
	for i, t := range second {
		oppose(i, t.writes, wroteAgain, -1)
		// A member that is upset by one that then stays content, or that can no longer be read at all.
		if fights[i] == nil && (t.writes != nil || t.failed && !first[i].failed) {
			n := s.cast[i]
			oppose(i, slices.Concat(t.writes, first[i].writes, n.aliases, []string{n.checked.Object}), wroteFirst, i)
		}
	}
	return fights
}

func writers(turns []turn) map[string][]int {
	byKey := map[string][]int{}
	for i, t := range turns {
		for _, key := range t.writes {
			byKey[key] = append(byKey[key], i)
		}
	}
	return byKey
}
