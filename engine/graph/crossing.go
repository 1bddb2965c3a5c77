package graph

import (
	"context"
	"encoding/json/jsontext"
	"slices"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/schema"
)

// crossingKind is the kind of a resource that only carries news between machines. It has no object, and the engine never calls it.
type crossingKind struct{}

func (crossingKind) Info() modules.Info { return modules.Info{Actions: []string{}} }

func (crossingKind) Check(resources []modules.Resource) []modules.Checked {
	return make([]modules.Checked, len(resources))
}

func (crossingKind) Plan(context.Context, modules.Env, []modules.Resource) []modules.Plan { return nil }

func (crossingKind) Apply(context.Context, modules.Env, []modules.Resource, []jsontext.Value) []modules.Result {
	return nil
}

func (crossingKind) Export(context.Context, modules.Env, modules.ExportRequest) ([]modules.Exported, error) {
	return nil, modules.ErrNoExport
}

func kindOf(r *schema.Resource, registry *modules.Registry) modules.Kind {
	if r.Crossing != nil {
		return crossingKind{}
	}
	return registry.Kinds[r.Kind]
}

// IsSerial reports whether the need is only that of an earlier wave. That selects nothing, and casts no doubt on a plan.
func (need Need) IsSerial() bool { return need.Edge != nil && need.Edge.Relation == schema.Serial }

// follow takes the resources in the order of some ids, as far as their needs allow. One that is not listed stays behind the one before it.
func (g *Graph) follow(ids []string) {
	places := make(map[string]int, len(ids))
	for i, id := range ids {
		places[id] = i
	}
	ranks := make([]int, len(g.all))
	rank := 0
	g.preferred = nil
	for _, n := range g.Sequence {
		if n.Crossing != nil {
			continue
		}
		if place, isListed := places[n.ID]; isListed {
			rank = place
		}
		ranks[n.Serial] = rank
		g.preferred = append(g.preferred, n)
	}
	slices.SortStableFunc(g.preferred, func(a, b *Node) int { return ranks[a.Serial] - ranks[b.Serial] })
	g.fixSequence()
}
