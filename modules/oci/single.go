package oci

import (
	"context"
	"errors"
	"fmt"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/trueup-dev/trueup/modules"
)

// single is a resource that manages one tag.
type single struct {
	*modules.Resource
	step   *work
	source place
	target reference
	absent bool
	// pinned is set if a tag that exists is never moved.
	pinned bool
}

// plan plans that the tag names the image that find gives.
func (s single) plan(ctx context.Context, open opener, find func(*draft) (v1.Descriptor, error)) (modules.Plan, error) {
	d, err := newDraft(open, s.source, s.target.place)
	if err != nil {
		return modules.Plan{}, err
	}
	d.own = s.target.tag
	d.pinned = s.pinned
	current, err := d.target.resolve(ctx, s.target.tag)
	switch {
	case err != nil:
		return modules.Plan{}, err
	case s.absent && current == nil:
		return modules.Plan{}, nil
	case s.absent:
		return s.planRemoval(ctx, d)
	}
	image, err := s.planImage(ctx, d, current, find)
	if errors.Is(err, errNotKnown) && current == nil {
		return modules.Plan{
			Action:  modules.Create,
			Changes: []modules.Change{modules.Added("digest", modules.KnownAfterApply)},
			Effects: []modules.Effect{{Key: effectKey(s.target.place, s.target.tag), Value: modules.JSON(planned{})}},
		}, nil
	}
	if err != nil {
		return modules.Plan{}, err
	}
	action := modules.Update
	if current == nil {
		action = modules.Create
	}
	plan := d.finish(action, s.step)
	plan.Outputs = modules.Outputs{
		"digest": modules.JSON(image.Digest),
		"ref":    modules.JSON(spell(s.target.place, image.Digest.String())),
	}
	return plan, nil
}

// planImage gives the image that the tag is to name, and plans to put it there.
func (s single) planImage(ctx context.Context, d *draft, current *v1.Descriptor, find func(*draft) (v1.Descriptor, error)) (v1.Descriptor, error) {
	kept, err := d.keeps(ctx, current)
	switch {
	case err != nil:
		return v1.Descriptor{}, err
	case kept:
		return *current, nil
	case len(s.Unknown) > 0:
		return v1.Descriptor{}, fmt.Errorf("%s: %w", s.target, errNotKnown)
	}
	image, err := find(d)
	if err != nil {
		return v1.Descriptor{}, err
	}
	return image, d.put(ctx, s.target.tag, current, image)
}

// planRemoval plans to remove the tag, which exists.
func (s single) planRemoval(ctx context.Context, d *draft) (modules.Plan, error) {
	declared, err := declarationsOf(s.Resource, s.target.place)
	if err != nil {
		return modules.Plan{}, err
	}
	if s.Pruned && declared.wants(s.target.tag) {
		return modules.Plan{Notice: "it is no longer declared, and stays because another resource reads or selects it"}, nil
	}
	if err := d.planRemovals(ctx, []string{s.target.tag}, declared); err != nil {
		return modules.Plan{}, err
	}
	return d.finish(modules.Delete, s.step), nil
}
