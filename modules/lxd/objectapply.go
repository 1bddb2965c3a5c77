package lxd

import (
	"context"
	"errors"
	"net/http"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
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
		err := step.Edit.write(ctx, at, path)
		if err != nil && !errors.Is(err, lxdconn.ErrNeedsRestart) {
			return nil, err
		}
	}
	if err := c.applyMembers(ctx, at, spec.Name, step); err != nil || step.Create == nil {
		return nil, err
	}
	if err := at.do(ctx, http.MethodPost, onMember(collection, step.Member), step.Create); err != nil {
		return nil, err
	}
	if c == profiles { // LXD stores one as it is given
		return nil, nil
	}
	return nil, c.correct(ctx, at, spec, path)
}
