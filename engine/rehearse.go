package engine

import (
	"context"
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
	var cast []*node
	var resources []modules.Resource
	for _, n := range g.members {
		if !n.finished && n.conflict == "" && r.resolvedEarly(n) {
			resource := r.request(n)
			resource.NoExec, resource.Triggers = true, nil
			cast, resources = append(cast, n), append(resources, resource)
		}
	}
	return task{1, func(ctx context.Context) func() {
		stage := &rehearsal{env: r.env, cast: cast, resources: resources}
		stage.env.Pending = stage.env.Pending.Layer()
		fights := stage.play(ctx)
		return func() {
			for i, n := range cast {
				if others := fights[i]; others != nil && !n.finished {
					n.conflict = "it and " + listed(others) + " would undo each other on every run; declare the content or the mode in one place"
				} else if i < len(stage.settled) && r.journal.Owed(n.key) == nil && !n.fresh {
					n.plan = &stage.settled[i]
				}
			}
			g.passed, r.ready, g.waiting = true, append(r.ready, g.waiting...), nil
		}
	}}
}

type rehearsal struct {
	env       modules.Env
	cast      []*node
	resources []modules.Resource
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
		p := plan(ctx, n.kind, s.env, s.resources[i:i+1])[0]
		if turns[i].failed = p.Error != nil; first && len(s.settled) == i && !turns[i].failed && !p.Action.Works() {
			s.settled = append(s.settled, p)
		}
		if p.Error == nil && p.Action.Works() {
			s.env.Pending.Add(p.Effects)
			for _, effect := range p.Effects {
				turns[i].writes = append(turns[i].writes, effect.Key)
			}
		}
	}
	return turns
}

// play gives, for each member that fights, the ids of those that it fights with.
func (s *rehearsal) play(ctx context.Context) map[int][]string {
	first := s.round(ctx, true)
	if !slices.ContainsFunc(first, func(t turn) bool { return t.writes != nil }) {
		return nil
	}
	second := s.round(ctx, false)
	if ctx.Err() != nil {
		return nil
	}
	fights := map[int][]string{}
	oppose := func(i int, keys []string, writers map[string][]int, after int) {
		for _, key := range keys {
			for _, other := range writers[key] {
				if other != i && other > after && len(fights[i]) < 100 {
					fights[i], fights[other] = appendNew(fights[i], s.cast[other].ID), appendNew(fights[other], s.cast[i].ID)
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
