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
