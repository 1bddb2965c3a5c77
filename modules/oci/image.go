package oci

import (
	"cmp"
	"context"
	"errors"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/textlist"
)

// copying is the fields that oci.image and oci.repository share.
type copying struct {
	Source    string        `json:"source,omitempty"`
	Target    string        `json:"target"`
	Platforms textlist.List `json:"platforms,omitempty"`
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
	target.place.writes(&c)
	if !c.Absent {
		c.Provides = append(c.Provides, target.place.imagesKey())
	}
	if !it.Spec.check(it.Resource, &c) {
		return c
	}
	source, err := parseReference(it.Spec.Source, it.Dir)
	read := cmp.Or(source.digest, source.tag, "latest")
	switch {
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
		source, err = parseReference(it.Spec.Source, it.Dir)
		if err != nil {
			return modules.Plan{}, err
		}
	}
	one := single{
		Resource: it.Resource,
		step:     &it.Step,
		target:   target,
		source:   source.place,
		absent:   it.Spec.State.Absent(),
		pinned:   it.Spec.Update == "never",
	}
	return one.plan(ctx, open, func(d *draft) (v1.Descriptor, error) {
		d.follow = it.Spec.follows()
		return d.sourceImage(ctx, it.Spec, source)
	})
}

// sourceImage finds the image that an oci.image copies, with only the wanted platforms.
func (d *draft) sourceImage(ctx context.Context, spec copying, source reference) (v1.Descriptor, error) {
	wanted, err := parsePlatforms(spec.Platforms)
	if err != nil {
		return v1.Descriptor{}, err
	}
	name := cmp.Or(source.digest, source.tag)
	if folder, ok := d.source.store.(*layout); ok && name == "" {
		name, err = folder.only()
		if err != nil {
			return v1.Descriptor{}, err
		}
	}
	image, err := d.source.require(ctx, "source", cmp.Or(name, "latest"))
	if err != nil {
		return image, err
	}
	image, err = d.narrow(ctx, image, wanted)
	if errors.Is(err, errNoPlatform) {
		return image, modules.Fail("platforms", "%s %v", spec.Source, err)
	}
	return image, err
}

func exportImage(tag reference, digest string) copying {
	return copying{Source: spell(tag.place, digest), Target: tag.String()}
}
