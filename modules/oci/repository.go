package oci

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/registry"
)

type repositorySpec struct {
	copying
	Tags  selector `json:"tags"`
	Purge bool     `json:"purge"`
	Keep  list     `json:"keep"`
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
	c.Object, c.Surveys = target.mirrorsKey(), target.tagPrefix()
	if target.writes(&c); !c.Absent {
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
	if source, err := parsePlace(spec.Source, it.Dir); err != nil {
		c.Refuse("source", "%v", err)
	} else if source == target {
		c.Refuse("source", "the repository would be copied onto itself")
	} else {
		source.reads(&c, "")
	}
	return c
}

// mirror is the draft of an oci.repository.
type mirror struct {
	*draft
	spec      *repositorySpec
	selection selection
	platforms platforms
	declared  declarations
	// have lists the target's tags, and digests holds those of the selected ones after the apply.
	have    []string
	digests map[string]string
}

func newMirror(open opener, it *repositoryItem) (*mirror, error) {
	m := &mirror{spec: &it.Spec, digests: map[string]string{}}
	target, err := parsePlace(m.spec.Target, it.Dir)
	var source place
	if err == nil && m.spec.Source != "" && !m.spec.State.Absent() {
		source, err = parsePlace(m.spec.Source, it.Dir)
	}
	if err != nil {
		return nil, err
	}
	var faults [5]error
	var keep patterns
	m.draft, faults[0] = newDraft(open, source, target)
	m.selection, faults[1] = m.spec.Tags.compile()
	m.platforms, faults[2] = parsePlatforms(m.spec.Platforms)
	m.declared, faults[3] = declarationsOf(it.Resource, target)
	keep, faults[4] = compile("keep", m.spec.Keep)
	m.follow, m.pinned, m.declared.keep = m.spec.follows(), m.spec.Update == "never", append(m.declared.keep, keep...)
	return m, cmp.Or(faults[:]...)
}

func planRepository(ctx context.Context, open opener, it *repositoryItem) (modules.Plan, error) {
	if len(it.Unknown) > 0 {
		return modules.Plan{Action: modules.Deferred}, nil
	}
	m, err := newMirror(open, it)
	if err != nil {
		return modules.Plan{}, err
	}
	var offered []string
	err = each(ctx, 2, func(ctx context.Context, side int) (err error) {
		if side == 0 {
			m.have, err = m.target.tagsIfAny(ctx)
		} else if !m.spec.State.Absent() {
			if offered, err = m.source.tags(ctx); errors.Is(err, registry.ErrNoRepository) {
				err = modules.Lacks("source", m.source.place.writersKey(), "the repository "+string(m.source.place))
			}
		}
		return err
	})
	if err != nil {
		return modules.Plan{}, err
	}
	action, selected := modules.Update, m.selection.choose(offered)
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
		none := fmt.Sprintf("none of the %d tags of %s is selected", len(offered), m.source.place)
		if m.spec.Purge {
			return modules.Plan{}, &modules.Failure{
				Field: "purge", Missing: "oci-selection:" + string(m.source.place), Message: none + ", and a purge would take all; check `tags` and `platforms`",
			}
		}
		m.notice("%s", none)
	}
	surplus, err := m.surplus(ctx, selected)
	if err == nil && len(surplus) > 0 && it.Incomplete {
		return modules.Plan{Action: modules.Deferred, Reason: "what it must spare is not known yet"}, nil
	} else if err == nil {
		err = m.planRemovals(ctx, surplus, m.declared)
	}
	plan := m.finish(action, &it.Step)
	plan.Outputs = modules.Outputs{"digests": modules.JSON(m.digests)}
	return plan, err
}

// copyTags plans the tags. Meanwhile it looks them up on each side at that side's own pace, so that neither registry waits for the other.
func (m *mirror) copyTags(ctx context.Context, tags []string) error {
	present := slices.DeleteFunc(slices.Clone(tags), func(tag string) bool { return !m.has(tag) })
	return each(ctx, 3, func(ctx context.Context, job int) error {
		switch {
		case job == 0:
			return each(ctx, len(tags), func(ctx context.Context, i int) error { return m.copyTag(ctx, tags[i]) })
		case job == 1:
			return m.target.resolveAll(ctx, present)
		case !m.pinned:
			return m.source.resolveAll(ctx, tags)
		}
		return nil
	})
}

func (m *mirror) has(tag string) bool {
	_, listed := slices.BinarySearch(m.have, tag)
	return listed
}

func (m *mirror) copyTag(ctx context.Context, tag string) (err error) {
	var current *v1.Descriptor
	if m.has(tag) {
		if current, err = m.target.resolve(ctx, tag); err != nil {
			return err
		}
	}
	image := current
	if kept, err := m.keeps(ctx, current); err != nil {
		return err
	} else if !kept {
		if image, err = m.source.resolve(ctx, tag); err != nil {
			return err
		} else if image == nil {
			m.notice("%s is left out: the source lists it, but has no such image", tag)
			return nil
		} else if image.MediaType.IsSchema1() {
			m.notice("%s is left out: it %v", tag, errOldSchema)
			return nil
		}
		narrowed, err := m.narrow(ctx, *image, m.platforms)
		if errors.Is(err, errNoPlatform) {
			m.notice("%s is left out: it %v", tag, err)
			return nil
		} else if image = &narrowed; err == nil {
			err = m.put(ctx, tag, current, narrowed)
		}
		if err != nil {
			return fmt.Errorf("the tag %s: %w", tag, err)
		}
	}
	m.locked(func() { m.digests[tag] = image.Digest.String() })
	return nil
}

// surplus lists the target's tags that are to go, other than the attachments that go with them.
func (m *mirror) surplus(ctx context.Context, selected []string) ([]string, error) {
	absent := m.spec.State.Absent()
	if !m.spec.Purge && !absent {
		return nil, nil
	}
	m.declared.keep = append(m.declared.keep, m.selection.exclude...)
	kept := map[string]bool{}
	for _, digest := range m.digests {
		kept[digest] = true
	}
	goes := make([]bool, len(m.have))
	err := each(ctx, len(m.have), func(ctx context.Context, i int) error {
		tag := m.have[i]
		_, stays := slices.BinarySearch(selected, tag)
		subject, attached := subjectOf(tag)
		switch {
		case stays || !m.selection.covers(tag) || m.declared.spares(tag):
		case !attached:
			// An attachment stays if its name is too short to tell its image.
			goes[i] = !absent && !IsAttachment(tag) || m.selection.admits(tag)
		case !kept[subject.String()] && !m.work.Send[subject.String()]:
			// An attachment whose image is gone is what an interrupted purge leaves.
			there, err := m.target.resolve(ctx, subject.String())
			goes[i] = there == nil
			return err
		}
		return nil
	})
	var tags []string
	for i, tag := range m.have {
		if goes[i] {
			tags = append(tags, tag)
		}
	}
	return tags, err
}
