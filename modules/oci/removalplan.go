package oci

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// planRemovals plans to remove tags, and what is attached to the images that no other tag keeps.
// It comes after the copies have been planned.
func (d *draft) planRemovals(ctx context.Context, tags []string, declared declarations) error {
	if len(tags) == 0 {
		return nil
	}
	if d.target.place.neverDeletes() {
		return d.refuseRemovals(tags)
	}
	all, err := indexTags(ctx, d.target)
	if err != nil {
		return err
	}
	d.work.Spared = declared.digests
	d.work.Doomed = declared.absent
	var going []removal
	for _, tag := range tags {
		if manifest, ok := all[tag]; ok {
			going = append(going, removal{write: write{Tag: tag, Manifest: manifest}})
		}
	}
	copied := map[v1.Hash]bool{}
	for _, image := range d.images {
		for _, tag := range image.Tags {
			all[tag] = image.Manifest
			copied[image.Manifest.Digest] = true
		}
	}
	read := func(ctx context.Context, of v1.Descriptor) (*manifest, error) {
		if copied[of.Digest] || d.work.Send[of.Digest.String()] {
			return d.read(ctx, of)
		}
		return d.target.outline(ctx, of)
	}
	going, held, err := d.withAttachments(ctx, read, all, going, declared)
	if err != nil {
		return err
	}
	for _, r := range going {
		d.move(r.Tag, &r.Manifest, nil)
		holder := held[r.Manifest.Digest]
		if holder != "" && !d.target.place.local() {
			d.notice("%s shares its image with %s, so it can go only if the registry deletes single tags", r.Tag, holder)
		}
	}
	d.work.Removals = going
	return nil
}

// withAttachments adds to the removals what is attached to the images that they leave without a tag. An attachment
// can have attachments, so it goes on until it finds no more. It also gives the holders of the manifests that stay.
func (d *draft) withAttachments(ctx context.Context, read reader, all tagIndex, going []removal, declared declarations) ([]removal, map[v1.Hash]string, error) {
	for {
		rest, held, err := d.staying(ctx, d.target, read, all, going)
		if err != nil {
			return nil, nil, err
		}
		leaving := tagIndex{}
		for _, r := range going {
			leaving[r.Tag] = r.Manifest
		}
		lost, err := leaving.holders(ctx, read)
		if err != nil {
			return nil, nil, err
		}
		var following []removal
		for _, tag := range slices.Sorted(maps.Keys(rest)) {
			subject, attached := subjectOf(tag)
			losesSubject := attached && lost[subject] != "" && held[subject] == ""
			if losesSubject && !declared.spares(tag) {
				following = append(following, removal{write: write{Tag: tag, Manifest: rest[tag]}, Follows: true})
			}
		}
		if len(following) == 0 {
			return going, held, nil
		}
		going = append(going, following...)
	}
}

// refuseRemovals fails the plan of removals that the registry cannot make. If there are copies too, it leaves the failure to their end.
func (d *draft) refuseRemovals(tags []string) error {
	what := tags[0]
	if len(tags) > 1 {
		what += fmt.Sprintf(" and %d more", len(tags)-1)
	}
	refusal := spell(d.target.place, what) + " cannot be removed: GHCR answers 405 to every delete; " +
		"delete the version in the package's settings on GitHub, or with GitHub's REST API"
	if len(d.changes) == 0 {
		return errors.New(refusal)
	}
	d.work.Refusal = refusal
	d.notice("it will fail once its copies are done, since %s", refusal)
	return nil
}
