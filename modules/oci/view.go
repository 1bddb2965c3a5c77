package oci

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/parallel"
	"github.com/trueup-dev/trueup/modules/lib/registry"
)

// store is a registry's repository or a layout folder. registry.Repository documents the methods.
type store interface {
	Tags(context.Context) ([]string, error)
	Resolve(ctx context.Context, reference string) (*v1.Descriptor, error)
	Manifest(context.Context, v1.Hash) ([]byte, error)
	Referrers(ctx context.Context, subject v1.Hash) (all []v1.Descriptor, kept bool, err error)
	HasBlob(context.Context, v1.Descriptor) (bool, error)
	OpenBlob(context.Context, v1.Descriptor) (io.ReadCloser, error)
	PutBlob(context.Context, registry.Content) error
	PutManifest(ctx context.Context, tag string, manifest v1.Descriptor, data []byte) error
	Untag(ctx context.Context, tag string) (bool, error)
	Delete(context.Context, v1.Hash) error
}

// view is a place as it will be once the pending work is done. It asks its store each question once.
type view struct {
	place   place
	store   store
	session *session
	open    opener

	listing  parallel.Memo[[]string]
	resolved parallel.Memo[*v1.Descriptor]
	blobs    parallel.Memo[bool]
	probe    parallel.Memo[bool]
	referred parallel.Memo[[]v1.Descriptor]
}

// tags lists the tags, sorted. It fails with registry.ErrNoRepository if there is none, nor will be.
func (v *view) tags(ctx context.Context) ([]string, error) {
	return v.listing.Get(ctx, "", func() ([]string, error) {
		tags, err := v.store.Tags(ctx)
		if err != nil && !errors.Is(err, registry.ErrNoRepository) {
			return nil, err
		}
		// Docker Hub has been known to list an empty name.
		tags = slices.DeleteFunc(tags, func(tag string) bool { return !IsTag(tag) })
		planned := plannedTags(v.session.Pending, v.place)
		if planned == nil {
			return tags, err
		}
		tags = append(tags, planned...)
		slices.Sort(tags)
		return slices.DeleteFunc(slices.Compact(tags), func(tag string) bool {
			effect, _ := v.session.Pending.Get(effectKey(v.place, tag))
			return effect.Gone
		}), nil
	})
}

// tagsIfAny is tags for a place that need not exist.
func (v *view) tagsIfAny(ctx context.Context) ([]string, error) {
	tags, err := v.tags(ctx)
	if errors.Is(err, registry.ErrNoRepository) {
		return nil, nil
	}
	return tags, err
}

// resolve describes what a tag or a digest names, or gives nil.
func (v *view) resolve(ctx context.Context, target string) (*v1.Descriptor, error) {
	p, ok, err := v.planned(target)
	if ok {
		return p.Manifest, err
	}
	return v.resolved.Get(ctx, target, func() (*v1.Descriptor, error) { return v.store.Resolve(ctx, target) })
}

// resolveAll looks tags up in parallel, for resolve to answer later.
func (v *view) resolveAll(ctx context.Context, tags []string) error {
	return each(ctx, len(tags), func(ctx context.Context, i int) error {
		_, err := v.resolve(ctx, tags[i])
		return err
	})
}

// require is resolve for something that a field of the spec says is there.
func (v *view) require(ctx context.Context, field, target string) (v1.Descriptor, error) {
	found, err := v.resolve(ctx, target)
	if err != nil {
		return v1.Descriptor{}, err
	}
	if found == nil {
		return v1.Descriptor{}, modules.Lacks(field, v.place.tagPrefix()+target, "the image "+spell(v.place, target))
	}
	return *found, nil
}

func (v *view) hasBlob(ctx context.Context, blob v1.Descriptor) (bool, error) {
	return v.blobs.Get(ctx, blob.Digest.String(), func() (bool, error) { return v.store.HasBlob(ctx, blob) })
}

// whole reports whether no part of an image has gone missing. A registry sees to that; in a folder, anybody may delete a file.
func (v *view) whole(ctx context.Context, image v1.Descriptor) (bool, error) {
	folder, local := v.store.(*layout)
	_, pending, _ := v.planned(image.Digest.String())
	if !local || pending {
		return true, nil
	}
	return v.probe.Get(ctx, image.Digest.String(), func() (bool, error) { return folder.whole(ctx, image) })
}

// outline is manifest for those who ask what it leads to. One that is gone, or of schema 1, is empty.
func (v *view) outline(ctx context.Context, d v1.Descriptor) (*manifest, error) {
	m, err := v.manifest(ctx, d)
	fileGone := v.place.local() && errors.Is(err, fs.ErrNotExist)
	if fileGone || registry.Status(err) == http.StatusNotFound || errors.Is(err, errOldSchema) {
		return &manifest{}, nil
	}
	return m, err
}

func (v *view) manifest(ctx context.Context, d v1.Descriptor) (*manifest, error) {
	// Such a manifest is signed, and would fail the check of its digest first.
	if d.MediaType.IsSchema1() {
		return nil, fmt.Errorf("%s %w", d.Digest, errOldSchema)
	}
	return v.session.manifests.Get(ctx, spell(v.place, d.Digest.String()), func() (*manifest, error) {
		p, _, err := v.planned(d.Digest.String())
		if err != nil {
			return nil, err
		}
		if p.Raw != nil {
			return parseManifest(d.Digest, p.Raw)
		}
		raw, err := v.cached(d.Digest, func() ([]byte, error) { return v.store.Manifest(ctx, d.Digest) })
		if err != nil {
			return nil, err
		}
		return parseManifest(d.Digest, raw)
	})
}

// config reads the configuration of an image.
func (v *view) config(ctx context.Context, image, config v1.Descriptor) ([]byte, error) {
	// An image that is only planned here still has its blobs at its origin.
	from := v
	p, _, _ := v.planned(image.Digest.String())
	if p.Origin != "" {
		origin, err := v.open(p.Origin)
		if err != nil {
			return nil, err
		}
		from = origin
	}
	if config.Size > registry.MaxManifest {
		return nil, fmt.Errorf("the configuration of %s is too large to read", image.Digest)
	}
	return from.cached(config.Digest, func() (data []byte, err error) {
		err = from.content(config).Consume(ctx, func(body io.Reader) error {
			data, err = io.ReadAll(body)
			return err
		})
		return data, err
	})
}

func (v *view) content(blob v1.Descriptor) registry.Content {
	from, _ := v.store.(*registry.Repository)
	return registry.Content{
		Descriptor: blob,
		From:       from,
		Open:       func(ctx context.Context) (io.ReadCloser, error) { return v.store.OpenBlob(ctx, blob) },
	}
}

// cached keeps what a registry gives under a digest.
func (v *view) cached(digest v1.Hash, fetch func() ([]byte, error)) ([]byte, error) {
	if v.place.local() {
		return fetch()
	}
	return registry.Cached(v.session.CacheDir, digest, fetch)
}

// askAboutReferrers reports whether the store has lists of referrers. It asks once, about any manifest.
// It fails with registry.ErrUnknownSubject if the answer leaves that open.
func (v *view) askAboutReferrers(ctx context.Context, sample v1.Hash) (bool, error) {
	return v.probe.Get(ctx, "", func() (bool, error) {
		_, kept, err := v.store.Referrers(ctx, sample)
		return kept, err
	})
}

// listsReferrers reports whether the store is known to have lists of referrers.
func (v *view) listsReferrers(ctx context.Context, sample v1.Hash) (bool, error) {
	kept, err := v.askAboutReferrers(ctx, sample)
	if errors.Is(err, registry.ErrUnknownSubject) {
		return false, nil
	}
	return kept, err
}

// referrers is the store's list for a subject.
func (v *view) referrers(ctx context.Context, subject v1.Hash) ([]v1.Descriptor, error) {
	return v.referred.Get(ctx, subject.String(), func() ([]v1.Descriptor, error) {
		all, _, err := v.store.Referrers(ctx, subject)
		if errors.Is(err, registry.ErrUnknownSubject) {
			return nil, nil
		}
		return all, err
	})
}
