package oci

import (
	"context"
	"maps"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// tagIndex is what each tag of a repository names.
type tagIndex map[string]v1.Descriptor

func indexTags(ctx context.Context, v *view) (tagIndex, error) {
	tags, err := v.tagsIfAny(ctx)
	if err != nil {
		return nil, err
	}
	found := make([]*v1.Descriptor, len(tags))
	err = each(ctx, len(tags), func(ctx context.Context, i int) (err error) {
		found[i], err = v.resolve(ctx, tags[i])
		return err
	})
	if err != nil {
		return nil, err
	}
	all := tagIndex{}
	for i, manifest := range found {
		if manifest != nil {
			all[tags[i]] = *manifest
		}
	}
	return all, nil
}

// holders gives, for each manifest that a tag of the tag index leads to, one such tag; a digest only if there is no tag.
func (x tagIndex) holders(ctx context.Context, read reader) (map[v1.Hash]string, error) {
	tags := slices.Sorted(maps.Keys(x))
	trees := make([][]v1.Descriptor, len(tags))
	err := each(ctx, len(tags), func(ctx context.Context, i int) (err error) {
		trees[i], err = tree(ctx, read, x[tags[i]])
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

// staying gives the tag index without the tags that go and with the digests that resources name, and its holders.
func (d *draft) staying(ctx context.Context, v *view, read reader, all tagIndex, going []removal) (tagIndex, map[v1.Hash]string, error) {
	rest := maps.Clone(all)
	for _, r := range going {
		delete(rest, r.Tag)
	}
	for _, tag := range d.work.Doomed {
		delete(rest, tag)
	}
	for _, digest := range d.work.Spared {
		found, err := v.resolve(ctx, digest)
		if err != nil {
			return nil, nil, err
		}
		if found != nil {
			rest[digest] = *found
		}
	}
	held, err := rest.holders(ctx, read)
	return rest, held, err
}
