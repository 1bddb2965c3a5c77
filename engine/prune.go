package engine

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/engine/graph"
	"github.com/trueup-dev/trueup/engine/journal"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/schema"
)

// pruner deals with the orphans: what the state has created and no longer declares.
type pruner struct {
	*run
	resolver  *resolver
	ownership *ownership
	uses      *uses
	kept      []keptOrphan
}

// keptOrphan is one that no prune takes, with the note that says why.
type keptOrphan struct{ key, note string }

// open notes each orphan that stays. With --prune, the others become removals at the end of the sequence.
func (p *pruner) open() error {
	orphans, err := p.ownership.loadManaged()
	if err != nil || len(orphans) == 0 {
		return err
	}
	judge, err := p.newOrphanJudge(orphans)
	if err != nil {
		return err
	}
	var doomed []*journal.Created
	for _, c := range orphans {
		if judge.stillDeclared(c) {
			continue
		}
		reason := judge.whyKept(c)
		if reason == "" {
			doomed = append(doomed, c)
			continue
		}
		_, name, _ := strings.Cut(c.Key, ":")
		p.kept = append(p.kept, keptOrphan{key: c.Key, note: fmt.Sprintf("%s (%s, once %s) %s", name, c.Kind, c.ID, reason)})
	}
	return p.addRemovals(doomed)
}

// notes tells of the orphans that are left after the walk, in which a purge may have taken some.
func (p *pruner) notes() []string {
	if p.kept == nil {
		return nil
	}
	gone := map[string]bool{}
	for n := range p.each(p.state.Nodes) {
		if n.outcome.status != report.Changed && !n.isPending() {
			continue
		}
		for _, key := range n.outcome.removes {
			gone[key] = true
		}
	}
	var notes []string
	for _, orphan := range p.kept {
		if !gone[orphan.key] {
			notes = append(notes, orphan.note)
		}
	}
	return notes
}

// addRemovals appends a node for each orphan, in the reverse of the order that made them.
func (p *pruner) addRemovals(doomed []*journal.Created) error {
	slices.SortStableFunc(doomed, func(a, b *journal.Created) int { return b.Position - a.Position })
	var removals []graph.Removal
	for _, c := range doomed {
		n, err := p.removal(c)
		if err != nil {
			return fmt.Errorf("--prune refuses, and nothing was done: %s (once %s): %w", modules.NameOf(c.Key), c.ID, err)
		}
		removals = append(removals, graph.Removal{Node: n, After: c.After, Watchers: p.watchersOf(c)})
	}
	p.state.AddRemovals(removals)
	p.adoptNodes()
	return nil
}

func (p *pruner) removal(c *journal.Created) (*graph.Node, error) {
	if !p.job.PruneAnyVars {
		if err := p.ownership.checkVariables(c); err != nil {
			return nil, err
		}
	}
	id := c.ID
	if _, taken := p.doc.Members(id); taken {
		id += " (was " + modules.NameOf(c.Key) + ")"
	}
	registry := p.state.Registry
	r := p.doc.Append(schema.Synthetic{ID: id, Kind: c.Kind, Spec: c.Identity, Dir: p.doc.Dir, Origin: "--prune"})
	if err := p.doc.Connect(r, registry.Catalog); err != nil {
		return nil, err
	}
	n := &graph.Node{Resource: r, Module: registry.Kinds[c.Kind], Key: c.Key, Selected: true, Pruned: true, Filled: c.Filled}
	n.Checked = new(n.Check(&r.Values))
	if len(n.Checked.Problems) > 0 {
		return nil, &n.Checked.Problems[0]
	}
	if n.Checked.Object != c.Key || n.Checked.Endpoint != c.Endpoints {
		return nil, errors.New("it was made on another server than the one that this run would reach")
	}
	return n, nil
}

// watchersOf lists those of an orphan's watchers that are still declared, and can react.
func (p *pruner) watchersOf(c *journal.Created) []graph.Watcher {
	var watchers []graph.Watcher
	for _, w := range c.Watchers {
		n := p.state.Named(w.ID)
		if n != nil && n.Module.Info().Actions != nil {
			watchers = append(watchers, graph.Watcher{Node: n, Action: w.Action})
		}
	}
	return watchers
}

// disown forgets an orphan that has become a part of something declared.
func (p *pruner) disown(n *node) { p.ownership.managed.Drop(n.Key) }

// prunePlan adjusts the plan of an orphan. One that holds data is only named, with what to write to remove it.
func prunePlan(n *node, plan modules.Plan) modules.Plan {
	holdsData := n.Module.Info().Prune == modules.PruneNames
	switch {
	case plan.Error != nil:
	case plan.Action.Works() && holdsData:
		notice := fmt.Sprintf("it is no longer declared, and holds data, so it stays; to remove it, declare `%s: %s`", n.Kind, n.Spec)
		return modules.Plan{Action: modules.None, Notice: notice}
	case plan.Action.Works():
		plan.Reason = joinParts("; ", "this state created it, and no longer declares it", plan.Reason)
	case plan.Action == modules.None && plan.Notice == "":
		n.outcome.quiet = true
	}
	return plan
}
