package oci

import (
	"cmp"
	"context"
	"fmt"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/trueup-dev/trueup/modules"
)

func byDigest(d v1.Descriptor) string { return d.Digest.String() }

// copyReferrers plans the referrers of a subject. The source's index of them may be nil.
func (d *draft) copyReferrers(ctx context.Context, a *attachment, subject v1.Hash, referrers []v1.Descriptor, index *v1.Descriptor) error {
	var copied []v1.Descriptor
	for _, referrer := range referrers {
		key := referrer.Digest.String()
		there, err := d.target.resolve(ctx, key)
		var whole bool
		if there != nil {
			whole, err = d.target.whole(ctx, *there)
		}
		if err == nil && !whole {
			// An index of referrers outlives those that were deleted.
			if there, err = d.source.resolve(ctx, key); there != nil {
				d.locked(func() {
					d.changes["referrers."+key] = modules.Added("referrers."+key, cmp.Or(referrer.ArtifactType, string(referrer.MediaType)))
					d.effects = append(d.effects, modules.Effect{Key: referrerKey(d.target.place, subject, key), Value: modules.JSON(referrer)})
				})
				a.writes, err = append(a.writes, write{Manifest: referrer}), d.need(ctx, referrer)
			}
		}
		if err != nil {
			return err
		}
		if there != nil {
			copied = append(copied, referrer)
		}
	}
	if a.manifests = append(a.manifests, copied...); copied == nil {
		return nil
	}
	if !d.target.place.local() {
		if listed, err := d.target.listsReferrers(ctx, subject); err != nil || listed {
			return err
		}
	}
	return d.indexReferrers(ctx, a, subject, copied, index)
}

// isReferrerIndex judges what a subject's tag names. Some tools, and GitLab, put the subject itself there.
func isReferrerIndex(found v1.Descriptor, subject v1.Hash) bool {
	return found.MediaType.IsIndex() && found.Digest != subject
}

// indexReferrers plans that the target's index of referrers has these beside its own.
func (d *draft) indexReferrers(ctx context.Context, a *attachment, subject v1.Hash, referrers []v1.Descriptor, theirs *v1.Descriptor) error {
	tag := attachmentTag(subject)
	ours, err := d.target.resolve(ctx, tag)
	have := &manifest{}
	if err == nil && ours != nil {
		if !isReferrerIndex(*ours, subject) {
			return fmt.Errorf("%s names an image, where an index of referrers belongs; remove that tag, or set `referrers: false`", spell(d.target.place, tag))
		}
		have, err = d.target.outline(ctx, *ours)
	}
	if err != nil || len(lacking(referrers, have.Manifests, byDigest)) == 0 {
		return err
	}
	merged := manifest{SchemaVersion: 2, MediaType: types.OCIImageIndex, Manifests: referrers}
	for _, own := range lacking(have.Manifests, referrers, byDigest) {
		if there, err := d.target.resolve(ctx, own.Digest.String()); err != nil {
			return err
		} else if there != nil {
			merged.Manifests = append(merged.Manifests, own)
		}
	}
	if theirs != nil {
		source, err := d.source.manifest(ctx, *theirs)
		if err != nil {
			return err
		}
		if len(source.Manifests) == len(merged.Manifests) && len(lacking(merged.Manifests, source.Manifests, byDigest)) == 0 {
			return d.retag(ctx, a, tag, ours, *theirs)
		}
	}
	return d.retag(ctx, a, tag, ours, d.invent(merged.MediaType, modules.JSON(merged)))
}
