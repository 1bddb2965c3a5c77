package oci

import (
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

// mirror is the draft of an oci.repository.
type mirror struct {
	*draft
	spec      *repositorySpec
	selection selection
	platforms platforms
	declared  declarations
	// have lists the target's tags, and offered the source's.
	have, offered []string
	// digests holds those of the selected tags after the apply.
	digests map[string]string
}

func newMirror(open opener, it *repositoryItem) (*mirror, error) {
	spec := &it.Spec
	target, err := parsePlace(spec.Target, it.Dir)
	if err != nil {
		return nil, err
	}
	var source place
	if spec.Source != "" && !spec.State.Absent() {
		source, err = parsePlace(spec.Source, it.Dir)
		if err != nil {
			return nil, err
		}
	}
	d, err := newDraft(open, source, target)
	if err != nil {
		return nil, err
	}
	d.follow = spec.follows()
	d.pinned = spec.Update == "never"
	selection, err := spec.Tags.compile()
	if err != nil {
		return nil, err
	}
	platforms, err := parsePlatforms(spec.Platforms)
	if err != nil {
		return nil, err
	}
	declared, err := declarationsOf(it.Resource, target)
	if err != nil {
		return nil, err
	}
	keep, err := compile("keep", spec.Keep)
	if err != nil {
		return nil, err
	}
	declared.keep = append(declared.keep, keep...)
	return &mirror{
		draft:     d,
		spec:      spec,
		selection: selection,
		platforms: platforms,
		declared:  declared,
		digests:   map[string]string{},
	}, nil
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

func (m *mirror) listTarget(ctx context.Context) (err error) {
	m.have, err = m.target.tagsIfAny(ctx)
	return err
}

func (m *mirror) listSource(ctx context.Context) (err error) {
	if m.spec.State.Absent() {
		return nil
	}
	m.offered, err = m.source.tags(ctx)
	if errors.Is(err, registry.ErrNoRepository) {
		return modules.Lacks("source", m.source.place.writersKey(), "the repository "+string(m.source.place))
	}
	return err
}

// copyTags plans the tags. Meanwhile it looks them up on each side at that side's own pace, so that neither registry waits for the other.
func (m *mirror) copyTags(ctx context.Context, tags []string) error {
	present := slices.DeleteFunc(slices.Clone(tags), func(tag string) bool { return !m.has(tag) })
	plan := func(ctx context.Context) error {
		return each(ctx, len(tags), func(ctx context.Context, i int) error { return m.copyTag(ctx, tags[i]) })
	}
	prefetchTarget := func(ctx context.Context) error { return m.target.resolveAll(ctx, present) }
	prefetchSource := func(ctx context.Context) error { return m.source.resolveAll(ctx, tags) }
	if m.pinned {
		// The source is not asked about a tag that the target keeps.
		return together(ctx, plan, prefetchTarget)
	}
	return together(ctx, plan, prefetchTarget, prefetchSource)
}

func (m *mirror) has(tag string) bool {
	_, listed := slices.BinarySearch(m.have, tag)
	return listed
}

func (m *mirror) copyTag(ctx context.Context, tag string) (err error) {
	var current *v1.Descriptor
	if m.has(tag) {
		current, err = m.target.resolve(ctx, tag)
		if err != nil {
			return err
		}
	}
	kept, err := m.keeps(ctx, current)
	if err != nil {
		return err
	}
	image := current
	if !kept {
		image, err = m.copyFromSource(ctx, tag, current)
		if err != nil || image == nil {
			return err
		}
	}
	m.locked(func() { m.digests[tag] = image.Digest.String() })
	return nil
}

// copyFromSource plans that a tag names the source's image, and gives that. It gives nil for a tag that is left out.
func (m *mirror) copyFromSource(ctx context.Context, tag string, current *v1.Descriptor) (*v1.Descriptor, error) {
	image, err := m.source.resolve(ctx, tag)
	switch {
	case err != nil:
		return nil, err
	case image == nil:
		m.notice("%s is left out: the source lists it, but has no such image", tag)
		return nil, nil
	case image.MediaType.IsSchema1():
		m.notice("%s is left out: it %v", tag, errOldSchema)
		return nil, nil
	}
	narrowed, err := m.narrow(ctx, *image, m.platforms)
	if errors.Is(err, errNoPlatform) {
		m.notice("%s is left out: it %v", tag, err)
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("the tag %s: %w", tag, err)
	}
	if err := m.put(ctx, tag, current, narrowed); err != nil {
		return nil, fmt.Errorf("the tag %s: %w", tag, err)
	}
	return &narrowed, nil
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
			purged := !absent && !IsAttachment(tag)
			goes[i] = purged || m.selection.admits(tag)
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
