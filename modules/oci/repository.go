package oci

import (
	"context"
	"fmt"
	"slices"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/textlist"
)

type repositorySpec struct {
	copying
	Tags  selector      `json:"tags"`
	Purge bool          `json:"purge"`
	Keep  textlist.List `json:"keep"`
}

type repositoryItem = modules.Item[repositorySpec, work]

func checkRepository(it *repositoryItem) modules.Checked {
	spec := &it.Spec
	// Several mirrors, each with its own selection, may fill one repository.
	c := modules.Checked{Absent: spec.State.Absent(), Shared: true, Purges: spec.Purge || spec.State.Absent()}
	target, err := parsePlace(spec.Target, it.Dir)
	if err != nil {
		c.Refuse("target", "%v", err)
		return c
	}
	c.Object = target.mirrorsKey()
	c.Surveys = target.tagPrefix()
	target.writes(&c)
	if !c.Absent {
		mark := mirrorMark{ID: it.ID, Tags: spec.Tags, Keep: spec.Keep}
		if it.Waits("tags") {
			mark.Tags = selector{}
		}
		c.Spares = append(c.Spares, target.tagPrefix()+selectsMark+string(modules.JSON(mark)))
	}
	if spec.Purge {
		c.Prefers = append(c.Prefers, target.imagesKey())
	}
	_, badTags := spec.Tags.compile()
	_, badKeep := compile("keep", spec.Keep)
	for _, err := range []error{badTags, badKeep} {
		if err != nil {
			c.Problems = append(c.Problems, *modules.AsFailure(err))
		}
	}
	if c.Absent && spec.Tags.Latest > 0 {
		c.Refuse("tags.latest", "`latest` has no meaning for a removal; to keep the newest tags use `purge`")
	}
	if !spec.check(it.Resource, &c) {
		return c
	}
	source, err := parsePlace(spec.Source, it.Dir)
	switch {
	case err != nil:
		c.Refuse("source", "%v", err)
	case source == target:
		c.Refuse("source", "the repository would be copied onto itself")
	default:
		source.reads(&c, "")
	}
	return c
}

func planRepository(ctx context.Context, open opener, it *repositoryItem) (modules.Plan, error) {
	if len(it.Unknown) > 0 {
		return modules.Plan{Action: modules.Deferred}, nil
	}
	m, err := newMirror(open, it)
	if err != nil {
		return modules.Plan{}, err
	}
	if err := together(ctx, m.listTarget, m.listSource); err != nil {
		return modules.Plan{}, err
	}
	selected := m.selection.choose(m.offered)
	action := modules.Update
	if m.spec.State.Absent() {
		action = modules.Delete
	} else if len(m.have) == 0 {
		action = modules.Create
	}
	// A tag that another resource manages is that resource's alone.
	copies := slices.DeleteFunc(slices.Clone(selected), func(tag string) bool { return m.declared.owned[tag] })
	if err := m.copyTags(ctx, copies); err != nil {
		return modules.Plan{}, err
	}
	if len(m.digests) == 0 && len(copies) == len(selected) && action != modules.Delete {
		none := fmt.Sprintf("none of the %d tags of %s is selected", len(m.offered), m.source.place)
		if m.spec.Purge {
			return modules.Plan{}, &modules.Failure{
				Field:   "purge",
				Missing: "oci-selection:" + string(m.source.place),
				Message: none + ", and a purge would take all; check `tags` and `platforms`",
			}
		}
		m.notice("%s", none)
	}
	surplus, err := m.surplus(ctx, selected)
	if err != nil {
		return modules.Plan{}, err
	}
	if len(surplus) > 0 && it.Incomplete {
		return modules.Plan{Action: modules.Deferred, Reason: "what it must spare is not known yet"}, nil
	}
	if err := m.planRemovals(ctx, surplus, m.declared); err != nil {
		return modules.Plan{}, err
	}
	plan := m.finish(action, &it.Step)
	plan.Outputs = modules.Outputs{"digests": modules.JSON(m.digests)}
	return plan, nil
}
