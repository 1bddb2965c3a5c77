package lxd

import (
	"context"
	"maps"
	"net/http"
	"slices"

	"github.com/trueup-dev/trueup/modules"
)

type objectStep struct {
	Create *object `json:"create,omitzero"`
	Edit   *edit   `json:"edit,omitzero"`
	Delete bool    `json:"delete,omitzero"`
	// Member is the member of a cluster that holds a volume.
	Member string `json:"member,omitempty"`
	// Spread is set for an object that is created on every member of a cluster.
	Spread bool `json:"spread,omitzero"`
	// PerMember holds the keys that each member of a cluster is to be given.
	PerMember map[string]keys `json:"per_member,omitempty"`
}

func (c *class) apply(ctx context.Context, at site, spec *objectSpec, step *objectStep) (modules.Outputs, error) {
	collection, _ := c.collectionOf(spec.fullName())
	path := onMember(c.path(spec.fullName()), step.Member)
	if step.Delete {
		return nil, at.do(ctx, http.MethodDelete, path, nil)
	}
	if step.Edit != nil {
		if err := step.Edit.write(ctx, at, path); err != nil {
			return nil, err
		}
	}
	if err := c.applyMembers(ctx, at, spec.Name, step); err != nil || step.Create == nil {
		return nil, err
	}
	err := at.do(ctx, http.MethodPost, onMember(collection, step.Member), step.Create)
	// LXD fills in keys that are declared null, and a cluster drops the description of a new network.
	unsets := slices.Contains(slices.Collect(maps.Values(spec.Config)), "")
	if err != nil || c != networks && c != projects || !unsets && (step.Create.Description == "" || !step.Spread) {
		return nil, err
	}
	return nil, at.rewrite(ctx, path, func(now *object) error {
		maps.DeleteFunc(now.Config, func(key, _ string) bool {
			value, declared := spec.Config[key]
			return declared && value == ""
		})
		now.Description = step.Create.Description
		return nil
	})
}
