package oci

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/trueup-dev/trueup/modules"
)

// copying is the fields that oci.image and oci.repository share.
type copying struct {
	Source    string        `json:"source,omitempty"`
	Target    string        `json:"target"`
	Platforms list          `json:"platforms,omitempty"`
	Update    string        `json:"update,omitempty"`
	Referrers *bool         `json:"referrers,omitzero"`
	State     modules.State `json:"state,omitempty"`
}

// check refuses what is wrong with the shared fields, and reports whether there is a source to look at.
func (s copying) check(r *modules.Resource, c *modules.Checked) bool {
	if _, err := parsePlatforms(s.Platforms); err != nil && !r.Waits("platforms") {
		c.Refuse("platforms", "%v", err)
	}
	if s.Source == "" && !c.Absent && !r.Waits("source") {
		c.Refuse("target", `"source" is required`)
	}
	return s.Source != "" && !c.Absent
}

func (s copying) follows() bool { return s.Referrers == nil || *s.Referrers }

func (s copying) target(dir string) place {
	ref, _ := parseReference(s.Target, dir) // Check reports its faults
	return ref.place
}

type imageItem = modules.Item[copying, work]

func imageTarget(it *imageItem) (reference, error) {
	target, err := parseReference(it.Spec.Target, it.Dir)
	if err == nil && target.digest != "" {
		err = errors.New("a target takes a tag, not a digest; the digest is the source's")
	}
	target.tag = cmp.Or(target.tag, "latest")
	return target, err
}

func checkImage(it *imageItem) modules.Checked {
	c := modules.Checked{Absent: it.Spec.State.Absent()}
	target, err := imageTarget(it)
	if err != nil {
		c.Refuse("target", "%v", err)
		return c
	}
	c.Object = target.key()
	if target.place.writes(&c); !c.Absent {
		c.Provides = append(c.Provides, target.place.imagesKey())
	}
	if !it.Spec.check(it.Resource, &c) {
		return c
	}
	source, err := parseReference(it.Spec.Source, it.Dir)
	switch read := cmp.Or(source.digest, source.tag, "latest"); {
	case err != nil:
		c.Refuse("source", "%v", err)
	case source.place == target.place && read == target.tag:
		c.Refuse("source", "the image would be copied onto itself")
	default:
		source.place.reads(&c, read)
	}
	return c
}

func planImage(ctx context.Context, open opener, it *imageItem) (modules.Plan, error) {
	target, err := imageTarget(it)
	if err != nil {
		return modules.Plan{}, err
	}
	var source reference
	if it.Spec.Source != "" && !it.Spec.State.Absent() {
		if source, err = parseReference(it.Spec.Source, it.Dir); err != nil {
			return modules.Plan{}, err
		}
	}
	one := single{Resource: it.Resource, step: &it.Step, target: target, source: source.place, absent: it.Spec.State.Absent(), pinned: it.Spec.Update == "never"}
	return one.plan(ctx, open, func(d *draft) (v1.Descriptor, error) {
		d.follow = it.Spec.follows()
		wanted, err := parsePlatforms(it.Spec.Platforms)
		if err != nil {
			return v1.Descriptor{}, err
		}
		name := cmp.Or(source.digest, source.tag)
		if folder, ok := d.source.store.(*layout); ok && name == "" {
			if name, err = folder.only(); err != nil {
				return v1.Descriptor{}, err
			}
		}
		image, err := d.source.require(ctx, "source", cmp.Or(name, "latest"))
		if err != nil {
			return image, err
		}
		if image, err = d.narrow(ctx, image, wanted); errors.Is(err, errNoPlatform) {
			err = modules.Fail("platforms", "%s %v", it.Spec.Source, err)
		}
		return image, err
	})
}

func exportImage(tag reference, digest string) copying {
	return copying{Source: spell(tag.place, digest), Target: tag.String()}
}

// single is a resource that manages one tag.
type single struct {
	*modules.Resource
	step   *work
	source place
	target reference
	// pinned is set if a tag that exists is never moved.
	absent, pinned bool
}

// plan plans that the tag names the image that find gives.
func (s single) plan(ctx context.Context, open opener, find func(*draft) (v1.Descriptor, error)) (modules.Plan, error) {
	d, err := newDraft(open, s.source, s.target.place)
	if err != nil {
		return modules.Plan{}, err
	}
	d.own, d.pinned = s.target.tag, s.pinned
	current, err := d.target.resolve(ctx, s.target.tag)
	if err != nil || s.absent && current == nil {
		return modules.Plan{}, err
	}
	if s.absent {
		declared, err := declarationsOf(s.Resource, s.target.place)
		if err == nil && s.Pruned && declared.wants(s.target.tag) {
			return modules.Plan{Notice: "it is no longer declared, and stays because another resource reads or selects it"}, nil
		} else if err == nil {
			err = d.planRemovals(ctx, []string{s.target.tag}, declared)
		}
		return d.finish(modules.Delete, s.step), err
	}
	var image v1.Descriptor
	kept, err := d.keeps(ctx, current)
	switch {
	case err != nil:
	case kept:
		image = *current
	case len(s.Unknown) > 0:
		err = fmt.Errorf("%s: %w", s.target, errNotKnown)
	default:
		if image, err = find(d); err == nil {
			err = d.put(ctx, s.target.tag, current, image)
		}
	}
	action := modules.Update
	if current == nil {
		action = modules.Create
	}
	if errors.Is(err, errNotKnown) && current == nil {
		return modules.Plan{
			Action: action, Changes: []modules.Change{modules.Added("digest", modules.KnownAfterApply)},
			Effects: []modules.Effect{{Key: effectKey(s.target.place, s.target.tag), Value: modules.JSON(planned{})}},
		}, nil
	} else if err != nil {
		return modules.Plan{}, err
	}
	plan := d.finish(action, s.step)
	plan.Outputs = modules.Outputs{"digest": modules.JSON(image.Digest), "ref": modules.JSON(spell(s.target.place, image.Digest.String()))}
	return plan, nil
}
