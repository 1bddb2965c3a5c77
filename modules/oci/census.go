package oci

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// census is what each tag of a repository names.
type census map[string]v1.Descriptor

func takeCensus(ctx context.Context, v *view) (census, error) {
	tags, err := v.tagsIfAny(ctx)
	if err != nil {
		return nil, err
	}
	found := make([]*v1.Descriptor, len(tags))
	err = each(ctx, len(tags), func(ctx context.Context, i int) (err error) {
		found[i], err = v.resolve(ctx, tags[i])
		return err
	})
	all := census{}
	for i, manifest := range found {
		if manifest != nil {
			all[tags[i]] = *manifest
		}
	}
	return all, err
}

// holders gives, for each manifest that a tag of the census leads to, one such tag; a digest only if there is no tag.
func (c census) holders(ctx context.Context, read reader) (map[v1.Hash]string, error) {
	tags := slices.Sorted(maps.Keys(c))
	trees := make([][]v1.Descriptor, len(tags))
	err := each(ctx, len(tags), func(ctx context.Context, i int) (err error) {
		trees[i], err = tree(ctx, read, c[tags[i]])
		return err
	})
	held := map[v1.Hash]string{}
	for i, manifests := range slices.Backward(trees) {
		for _, m := range manifests {
			if held[m.Digest] == "" || !isDigest(tags[i]) {
				held[m.Digest] = tags[i]
			}
		}
	}
	return held, err
}

// staying gives the census without the tags that go and with the digests that resources name, and its holders.
func (d *draft) staying(ctx context.Context, v *view, read reader, all census, going []removal) (census, map[v1.Hash]string, error) {
	rest := maps.Clone(all)
	for _, r := range going {
		delete(rest, r.Tag)
	}
	for _, tag := range d.work.Doomed {
		delete(rest, tag)
	}
	for _, digest := range d.work.Spared {
		if found, err := v.resolve(ctx, digest); err != nil {
			return nil, nil, err
		} else if found != nil {
			rest[digest] = *found
		}
	}
	held, err := rest.holders(ctx, read)
	return rest, held, err
}

// planRemovals plans to remove tags, and what is attached to the images that no other tag keeps.
// It comes after the copies have been planned.
func (d *draft) planRemovals(ctx context.Context, tags []string, declared declarations) error {
	if len(tags) == 0 {
		return nil
	}
	if d.target.place.neverDeletes() {
		return d.refuseRemovals(tags)
	}
	all, err := takeCensus(ctx, d.target)
	if err != nil {
		return err
	}
	d.work.Spared, d.work.Doomed = declared.digests, declared.absent
	var going []removal
	leaving := census{}
	for _, tag := range tags {
		if manifest, ok := all[tag]; ok {
			going, leaving[tag] = append(going, removal{write: write{Tag: tag, Manifest: manifest}}), manifest
		}
	}
	copied := map[v1.Hash]bool{}
	for _, image := range d.images {
		for _, tag := range image.Tags {
			all[tag], copied[image.Manifest.Digest] = image.Manifest, true
		}
	}
	read := func(ctx context.Context, of v1.Descriptor) (*manifest, error) {
		if copied[of.Digest] || d.work.Send[of.Digest.String()] {
			return d.read(ctx, of)
		}
		return d.target.outline(ctx, of)
	}
	// An attachment can have attachments, so this goes on until it finds no more.
	var held map[v1.Hash]string
	for count := -1; count != len(going); {
		count = len(going)
		var rest census
		if rest, held, err = d.staying(ctx, d.target, read, all, going); err != nil {
			return err
		}
		lost, err := leaving.holders(ctx, read)
		if err != nil {
			return err
		}
		for _, tag := range slices.Sorted(maps.Keys(rest)) {
			if subject, ok := subjectOf(tag); ok && lost[subject] != "" && held[subject] == "" && !declared.spares(tag) {
				going, leaving[tag] = append(going, removal{write{Tag: tag, Manifest: rest[tag]}, true}), rest[tag]
			}
		}
	}
	for _, r := range going {
		d.move(r.Tag, &r.Manifest, nil)
		if holder := held[r.Manifest.Digest]; holder != "" && !d.target.place.local() {
			d.notice("%s shares its image with %s, so it can go only if the registry deletes single tags", r.Tag, holder)
		}
	}
	d.work.Removals = going
	return nil
}

// refuseRemovals fails the plan of removals that the registry cannot make. If there are copies too, it leaves the failure to their end.
func (d *draft) refuseRemovals(tags []string) error {
	what := tags[0]
	if len(tags) > 1 {
		what += fmt.Sprintf(" and %d more", len(tags)-1)
	}
	refusal := fmt.Sprintf("%s cannot be removed: GHCR answers 405 to every delete; delete the version in the package's settings on GitHub, or with GitHub's REST API",
		spell(d.target.place, what))
	if len(d.changes) == 0 {
		return errors.New(refusal)
	}
	d.work.Refusal = refusal
	d.notice("it will fail once its copies are done, since %s", refusal)
	return nil
}
