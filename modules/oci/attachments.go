package oci

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/trueup-dev/trueup/modules"
)

// Two conventions attach things to a manifest by the name of a tag. Cosign keeps its
// own under sha256-HEX.sig, .att and .sbom. Where a registry has no lists of referrers,
// sha256-HEX is an index of them. A longer digest is cut to the same length.
func attachmentTag(subject v1.Hash) string {
	return fmt.Sprintf("%s-%.64s", subject.Algorithm, subject.Hex)
}

// subjectOf gives the manifest that a tag is attached to, if it is.
func subjectOf(tag string) (v1.Hash, bool) {
	stem, _, _ := strings.Cut(tag, ".")
	hex, ok := strings.CutPrefix(stem, "sha256-")
	if !ok {
		return v1.Hash{}, false
	}
	subject, err := v1.NewHash("sha256:" + hex)
	return subject, err == nil
}

// IsAttachment reports whether a tag holds signatures or the like, so is no version of an image.
func IsAttachment(tag string) bool {
	_, is := subjectOf(strings.Replace(tag, "sha512-", "sha256-", 1))
	return is
}

// startingWith is the part of a sorted list that has a prefix.
func startingWith(sorted []string, prefix string) []string {
	first, _ := slices.BinarySearch(sorted, prefix)
	end, _ := slices.BinarySearch(sorted, prefix+"\xff")
	return sorted[first:end]
}

// attachment is what the source has attached to one manifest, and the writes that give the target the same.
type attachment struct {
	manifests []v1.Descriptor
	writes    []write
}

// attachments plans the copy of all that is attached to an image, to its platforms, and in turn to those attachments.
func (d *draft) attachments(ctx context.Context, image v1.Descriptor) ([]write, error) {
	if !d.follow || d.source == d.target {
		return nil, nil
	}
	const advice = "the listing shows which images are signed; `referrers: false` does without it"
	tags, err := d.source.tagsIfAny(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w (%s)", err, advice)
	}
	listed, err := d.source.listsReferrers(ctx, d.original(image))
	if err != nil {
		return nil, fmt.Errorf("%w (%s)", err, advice)
	}
	tagged := len(startingWith(tags, "sha256-")) > 0 || len(startingWith(tags, "sha512-")) > 0
	if !listed && !tagged && !d.source.changing(ctx) {
		return nil, nil
	}
	subjects, err := tree(ctx, d.read, image)
	if err != nil {
		return nil, err
	}
	var writes []write
	seen := map[v1.Hash]bool{}
	for len(subjects) > 0 {
		found := make([]attachment, len(subjects))
		err = each(ctx, len(subjects), func(ctx context.Context, i int) (err error) {
			subject := subjects[i].Digest
			found[i], err = d.attached.Get(ctx, subject.String(), func() (attachment, error) {
				return d.attach(ctx, subject, startingWith(tags, attachmentTag(subject)), listed)
			})
			return err
		})
		if err != nil {
			return nil, err
		}
		subjects = nil
		for _, a := range found {
			writes = append(writes, a.writes...)
			for _, m := range a.manifests {
				if !seen[m.Digest] {
					subjects = append(subjects, m)
					seen[m.Digest] = true
				}
			}
		}
	}
	return writes, nil
}

// original gives a digest that the source has: an image's own, or one from within an index that was filtered.
// Some registries answer for the referrers of any other as if they kept no lists.
func (d *draft) original(image v1.Descriptor) v1.Hash {
	data := d.made(image.Digest)
	if data == nil {
		return image.Digest
	}
	index, err := parseManifest(image.Digest, data)
	if err != nil {
		return image.Digest
	}
	return d.original(index.Manifests[0])
}

// attach plans what is attached to one manifest, given the source's tags that are named after it.
func (d *draft) attach(ctx context.Context, subject v1.Hash, tags []string, listed bool) (attachment, error) {
	var a attachment
	referrers, err := d.source.plannedReferrers(subject)
	if err != nil {
		return a, err
	}
	if listed {
		live, err := d.source.referrers(ctx, subject)
		if err != nil {
			return a, err
		}
		referrers = append(referrers, live...)
	}
	var index *v1.Descriptor
	for _, tag := range tags {
		found, err := d.source.resolve(ctx, tag)
		if err != nil {
			return a, err
		}
		if found == nil {
			continue
		}
		if tag == attachmentTag(subject) && isReferrerIndex(*found, subject) {
			m, err := d.source.manifest(ctx, *found)
			if err != nil {
				return a, err
			}
			index = found
			referrers = append(referrers, m.Manifests...)
			continue
		}
		a.manifests = append(a.manifests, *found)
		if err := d.copySignatures(ctx, &a, tag, *found); err != nil {
			return a, err
		}
	}
	slices.SortStableFunc(referrers, func(a, b v1.Descriptor) int { return cmp.Compare(a.Digest.Hex, b.Digest.Hex) })
	referrers = slices.CompactFunc(referrers, func(a, b v1.Descriptor) bool { return a.Digest == b.Digest })
	err = d.copyReferrers(ctx, &a, subject, referrers, index)
	return a, err
}

// retag plans that one of the target's attachment tags names a manifest.
func (d *draft) retag(ctx context.Context, a *attachment, tag string, from *v1.Descriptor, to v1.Descriptor) error {
	writes, err := d.point(ctx, tag, from, to)
	if writes {
		a.writes = append(a.writes, write{Tag: tag, Manifest: to})
	}
	return err
}

// copySignatures plans one of cosign's tags. Each layer of a .sig or .att is a signature, and those that only the target has stay.
func (d *draft) copySignatures(ctx context.Context, a *attachment, tag string, theirs v1.Descriptor) error {
	ours, err := d.target.resolve(ctx, tag)
	if err != nil {
		return err
	}
	mergeable := strings.HasSuffix(tag, ".sig") || strings.HasSuffix(tag, ".att")
	if ours == nil || ours.Digest == theirs.Digest || !mergeable {
		return d.retag(ctx, a, tag, ours, theirs)
	}
	source, err := d.source.manifest(ctx, theirs)
	if err != nil {
		return err
	}
	target, err := d.target.outline(ctx, *ours)
	if err != nil {
		return err
	}
	signature := func(layer v1.Descriptor) string { return string(modules.JSON(layer)) }
	arrivals := lacking(source.Layers, target.Layers, signature)
	if len(lacking(target.Layers, source.Layers, signature)) == 0 {
		return d.retag(ctx, a, tag, ours, theirs)
	}
	if len(arrivals) == 0 {
		return nil
	}
	return d.retag(ctx, a, tag, ours, d.inventSignatures(slices.Concat(target.Layers, arrivals)))
}

// inventSignatures makes a manifest of signatures, with the configuration that cosign expects.
func (d *draft) inventSignatures(layers []v1.Descriptor) v1.Descriptor {
	merged := manifest{SchemaVersion: 2, MediaType: types.OCIManifestSchema1, Layers: layers}
	rootfs := v1.RootFS{Type: "layers"}
	for _, layer := range merged.Layers {
		rootfs.DiffIDs = append(rootfs.DiffIDs, layer.Digest)
	}
	merged.Config = new(d.invent(types.OCIConfigJSON, modules.JSON(map[string]v1.RootFS{"rootfs": rootfs})))
	return d.invent(merged.MediaType, modules.JSON(merged))
}

// lacking lists those of all that are not in have.
func lacking(all, have []v1.Descriptor, identity func(v1.Descriptor) string) []v1.Descriptor {
	known := map[string]bool{}
	for _, d := range have {
		known[identity(d)] = true
	}
	return slices.DeleteFunc(slices.Clone(all), func(d v1.Descriptor) bool { return known[identity(d)] })
}
