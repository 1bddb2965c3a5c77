package oci

import (
	"context"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/trueup-dev/trueup/modules"
)

type tagSpec struct {
	Repository string        `json:"repository"`
	Tag        string        `json:"tag"`
	PointsTo   string        `json:"points_to,omitempty"`
	State      modules.State `json:"state,omitempty"`
}

func (s tagSpec) target(dir string) place {
	p, _ := parsePlace(s.Repository, dir) // Check reports its faults
	return p
}

type tagItem = modules.Item[tagSpec, work]

func checkTag(it *tagItem) modules.Checked {
	spec := &it.Spec
	c := modules.Checked{Absent: spec.State.Absent()}
	p, err := parsePlace(spec.Repository, it.Dir)
	if err != nil {
		c.Refuse("repository", "%v", err)
		return c
	}
	if !IsTag(spec.Tag) {
		c.Refuse("tag", "%v", notATag(spec.Tag))
	}
	c.Object = reference{place: p, tag: spec.Tag}.key()
	p.writes(&c)
	if c.Absent || it.Waits("points_to") {
		return c
	}
	_, notDigest := v1.NewHash(spec.PointsTo)
	switch {
	case spec.PointsTo == "":
		c.Refuse("tag", `"points_to" is required`)
	case spec.PointsTo == spec.Tag:
		c.Refuse("points_to", "the tag would point to itself")
	case notDigest != nil && !IsTag(spec.PointsTo):
		c.Refuse("points_to", "%q is neither a tag nor a digest; to copy from another repository use oci.image", spec.PointsTo)
	default:
		p.reads(&c, spec.PointsTo)
	}
	return c
}

func planTag(ctx context.Context, open opener, it *tagItem) (modules.Plan, error) {
	p, err := parsePlace(it.Spec.Repository, it.Dir)
	if err != nil {
		return modules.Plan{}, err
	}
	one := single{
		Resource: it.Resource,
		step:     &it.Step,
		source:   p,
		target:   reference{place: p, tag: it.Spec.Tag},
		absent:   it.Spec.State.Absent(),
	}
	return one.plan(ctx, open, func(d *draft) (v1.Descriptor, error) {
		return d.source.require(ctx, "points_to", it.Spec.PointsTo)
	})
}

func exportTag(tag reference, digest string) tagSpec {
	return tagSpec{Repository: string(tag.place), Tag: tag.tag, PointsTo: digest}
}
