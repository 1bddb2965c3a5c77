package oci

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/registry"
)

func byDigest(d v1.Descriptor) string { return d.Digest.String() }

// copyReferrers plans the referrers of a subject. The source's index of them may be nil.
func (d *draft) copyReferrers(ctx context.Context, a *attachment, subject v1.Hash, referrers []v1.Descriptor, index *v1.Descriptor) error {
	var copied []v1.Descriptor
	for _, referrer := range referrers {
		there, err := d.copyReferrer(ctx, a, subject, referrer)
		if err != nil {
			return err
		}
		if there {
			copied = append(copied, referrer)
		}
	}
	if copied == nil {
		return nil
	}
	a.manifests = append(a.manifests, copied...)
	return d.indexReferrers(ctx, a, subject, copied, index)
}

// copyReferrer plans one referrer, and reports whether the target will have it.
func (d *draft) copyReferrer(ctx context.Context, a *attachment, subject v1.Hash, referrer v1.Descriptor) (bool, error) {
	key := referrer.Digest.String()
	ours, err := d.target.resolve(ctx, key)
	if err != nil {
		return false, err
	}
	if ours != nil {
		whole, err := d.target.whole(ctx, *ours)
		if err != nil || whole {
			return whole, err
		}
	}
	// An index of referrers outlives those that were deleted.
	theirs, err := d.source.resolve(ctx, key)
	if err != nil || theirs == nil {
		return false, err
	}
	change := modules.Added("referrers."+key, cmp.Or(referrer.ArtifactType, string(referrer.MediaType)))
	d.record(change, modules.Effect{Key: referrerKey(d.target.place, subject, key), Value: modules.JSON(referrer)})
	a.writes = append(a.writes, write{Manifest: referrer})
	return true, d.need(ctx, referrer)
}

// isReferrerIndex judges what a subject's tag names. Some tools, and GitLab, put the subject itself there.
func isReferrerIndex(found v1.Descriptor, subject v1.Hash) bool {
	return found.MediaType.IsIndex() && found.Digest != subject
}

// indexReferrers plans that a target with no lists of referrers has these in its index of them, beside its own.
func (d *draft) indexReferrers(ctx context.Context, a *attachment, subject v1.Hash, referrers []v1.Descriptor, theirs *v1.Descriptor) error {
	var undecided bool
	if !d.target.place.local() {
		listed, err := d.target.askAboutReferrers(ctx, subject)
		undecided = errors.Is(err, registry.ErrUnknownSubject)
		if err != nil && !undecided {
			return err
		}
		if listed {
			return nil
		}
	}
	tag := attachmentTag(subject)
	ours, err := d.target.resolve(ctx, tag)
	if err != nil {
		return err
	}
	index, err := d.mergedIndex(ctx, subject, referrers, ours, theirs)
	if err != nil || index == nil {
		return err
	}
	fallback := write{Tag: tag, Manifest: *index, Indexes: &subject}
	// A registry that has the subject, and still does not know it, has no lists.
	if undecided && ours == nil && d.sends(subject) {
		d.notice("if the registry turns out to have no referrers API, the referrers also get a sha256-HEX tag")
		a.writes = append(a.writes, fallback)
		return d.need(ctx, *index)
	}
	writes, err := d.point(ctx, tag, ours, *index)
	if writes {
		a.writes = append(a.writes, fallback)
	}
	return err
}

// mergedIndex gives an index of the referrers and of those in the target's index, or nil if that one has them all.
// The target's index and the source's may each be nil.
func (d *draft) mergedIndex(ctx context.Context, subject v1.Hash, referrers []v1.Descriptor, ours, theirs *v1.Descriptor) (*v1.Descriptor, error) {
	have := &manifest{}
	if ours != nil {
		if !isReferrerIndex(*ours, subject) {
			return nil, fmt.Errorf("%s names an image, where an index of referrers belongs; remove that tag, or set `referrers: false`",
				spell(d.target.place, attachmentTag(subject)))
		}
		var err error
		have, err = d.target.outline(ctx, *ours)
		if err != nil {
			return nil, err
		}
	}
	if len(lacking(referrers, have.Manifests, byDigest)) == 0 {
		return nil, nil
	}
	merged := manifest{SchemaVersion: 2, MediaType: types.OCIImageIndex, Manifests: referrers}
	for _, own := range lacking(have.Manifests, referrers, byDigest) {
		there, err := d.target.resolve(ctx, own.Digest.String())
		if err != nil {
			return nil, err
		}
		if there != nil {
			merged.Manifests = append(merged.Manifests, own)
		}
	}
	if theirs != nil {
		source, err := d.source.manifest(ctx, *theirs)
		if err != nil {
			return nil, err
		}
		if len(source.Manifests) == len(merged.Manifests) && len(lacking(merged.Manifests, source.Manifests, byDigest)) == 0 {
			return theirs, nil
		}
	}
	return new(d.invent(merged.MediaType, modules.JSON(merged))), nil
}

// superfluous reports whether a write is an index of referrers for a registry that keeps its own lists.
// Many show that only once they have the subject, which a plan cannot wait for.
func (c *copier) superfluous(ctx context.Context, w write) (bool, error) {
	if w.Indexes == nil || c.target.place.local() {
		return false, nil
	}
	return c.target.listsReferrers(ctx, *w.Indexes)
}
