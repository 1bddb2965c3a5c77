package lxd

import (
	"context"
	"errors"
	"net/http"

	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// objectStep has one of Create, Edit and Delete, or only PerMember.
type objectStep struct {
	Create *project.Object `json:"create,omitzero"`
	Edit   *project.Edit   `json:"edit,omitzero"`
	Delete bool            `json:"delete,omitzero"`
	// Copy is set if Create is the copy of a volume.
	Copy *project.VolumeCopy `json:"copy,omitzero"`
	// Member is the member of a cluster that holds a volume.
	Member string `json:"member,omitempty"`
	// PerMember holds the keys that each member of a cluster is to be given.
	PerMember map[string]project.Keys `json:"per_member,omitempty"`
	// First and Then are sent before and after all that.
	First []sideWrite `json:"first,omitempty"`
	Then  []sideWrite `json:"then,omitempty"`
}

func (k objectKind) applyObject(ctx context.Context, client project.Client, spec *objectSpec, step *objectStep) error {
	path := project.OnMember(k.class.Path(spec.fullName()), step.Member)
	switch {
	case step.Delete:
		return client.Do(ctx, http.MethodDelete, path, nil)
	case step.Copy != nil:
		if err := step.Copy.Create(ctx, client, step.Create); err != nil {
			return err
		}
		return k.correctNew(ctx, client, spec, path)
	case step.Create != nil:
		return k.create(ctx, client, spec, step, path)
	case step.Edit != nil:
		err := step.Edit.Write(ctx, client, path)
		if err != nil && !errors.Is(err, lxdconn.ErrNeedsRestart) { // the plan has said which changes wait for a restart
			return err
		}
	}
	return k.updateOnMembers(ctx, client, spec.Name, step.PerMember)
}

func (k objectKind) create(ctx context.Context, client project.Client, spec *objectSpec, step *objectStep, path string) error {
	if err := k.createOnMembers(ctx, client, step.Create, step.PerMember); err != nil {
		return err
	}
	collection, _ := k.class.CollectionOf(spec.fullName())
	if err := client.Do(ctx, http.MethodPost, project.OnMember(collection, step.Member), step.Create); err != nil {
		return err
	}
	if k.class == project.Profiles { // LXD stores one as it is given
		return nil
	}
	return k.correctNew(ctx, client, spec, path)
}

// correctNew undoes what LXD did to a new object against its spec. LXD fills in keys that are declared null, passes a
// pool's defaults on to a volume that is to be exclusive, takes values from existing storage, and in a cluster drops a
// network's description.
func (k objectKind) correctNew(ctx context.Context, client project.Client, spec *objectSpec, path string) error {
	made := &project.Object{}
	if _, err := client.Get(ctx, path, made); err != nil {
		return err
	}
	want := spec.ApplyTo(k.class, made)
	for _, key := range k.class.PerMember { // a cluster does not show these, and most cannot change
		project.SetKey(want.Config, key, made.Config[key])
	}
	if project.Diff(made, want) == nil {
		return nil
	}
	edit := &project.Edit{From: made, To: want}
	return edit.Write(ctx, client, path)
}
