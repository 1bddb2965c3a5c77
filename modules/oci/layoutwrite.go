package oci

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/progress"
	"github.com/trueup-dev/trueup/modules/lib/registry"
)

func blobName(digest v1.Hash) string { return filepath.Join("blobs", digest.Algorithm, digest.Hex) }

func (l *layout) PutBlob(ctx context.Context, blob registry.Content) error {
	lock := l.writeLock.blobs.Of(blob.Digest.String())
	lock.Lock()
	defer lock.Unlock()
	there, err := l.HasBlob(ctx, blob.Descriptor)
	if there || err != nil {
		return err
	}
	return blob.Consume(ctx, func(body io.Reader) error { return l.writeLock.write(blobName(blob.Digest), body) })
}

// PutManifest refuses, as a registry does, a manifest whose content is not all there.
func (l *layout) PutManifest(ctx context.Context, tag string, of v1.Descriptor, data []byte) error {
	m, err := parseManifest(of.Digest, data)
	if err != nil {
		return err
	}
	for _, part := range slices.Concat(m.blobs(), m.children()) {
		there, err := l.HasBlob(ctx, part)
		if err != nil {
			return err
		}
		if !there {
			return &modules.Failure{Stale: true, Message: fmt.Sprintf("%s lacks %s, which %s needs", l.dir, part.Digest, of.Digest)}
		}
	}
	entry := v1.Descriptor{
		MediaType:   of.MediaType,
		Size:        int64(len(data)),
		Digest:      of.Digest,
		Annotations: map[string]string{nameAnnotation: tag},
	}
	if err := l.PutBlob(ctx, registry.Bytes(entry, data)); err != nil || tag == "" {
		return err
	}
	l.stage(tag, &entry)
	return nil
}

func (l *layout) stage(tag string, entry *v1.Descriptor) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.staged[tag] = entry
}

func (l *layout) Untag(_ context.Context, tag string) (bool, error) {
	l.stage(tag, nil)
	return true, nil
}

// Delete is never needed, since Untag always works and commit frees the content.
func (l *layout) Delete(context.Context, v1.Hash) error { return errors.ErrUnsupported }

// commit writes index.json, after all that it refers to is durable. Then it deletes
// the content that only the removed tags led to, except that of the spared digests.
func (l *layout) commit(ctx context.Context, spared []string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.staged) == 0 {
		return nil
	}
	old, err := l.readIndexFile()
	if err != nil {
		return err
	}
	next, removed := old.with(l.staged)
	if err := l.writeLock.writeIndex(modules.JSON(next)); err != nil {
		return err
	}
	l.current = nil
	clear(l.staged)
	if removed == nil {
		return nil
	}
	kept := next.manifests
	for _, digest := range spared {
		found, err := l.Resolve(ctx, digest)
		if err != nil {
			return err
		}
		if found != nil {
			kept = append(kept, *found)
		}
	}
	return l.free(ctx, removed, kept)
}

// with gives the file after the staged changes, and the entries whose tags those remove. Other entries keep their text.
func (c *indexFile) with(staged map[string]*v1.Descriptor) (next *indexFile, removed []v1.Descriptor) {
	next = &indexFile{Rest: c.Rest, Entries: []jsontext.Value{}}
	for i, entry := range c.manifests {
		now, changes := staged[entry.Annotations[nameAnnotation]]
		switch {
		case !changes:
			next.Entries = append(next.Entries, c.Entries[i])
			next.manifests = append(next.manifests, entry)
		case now == nil:
			removed = append(removed, entry)
		}
	}
	for _, tag := range slices.Sorted(maps.Keys(staged)) {
		entry := staged[tag]
		if entry != nil {
			next.Entries = append(next.Entries, modules.JSON(entry))
			next.manifests = append(next.manifests, *entry)
		}
	}
	return next, removed
}

// free deletes manifests before what they refer to, so that one that is there is always whole.
func (l *layout) free(ctx context.Context, removed, kept []v1.Descriptor) error {
	progress.Report(ctx, "freeing unused blobs")
	seen := map[v1.Hash]bool{}
	if _, err := l.reach(ctx, kept, seen); err != nil {
		return fmt.Errorf("the tags are removed, but no blob is, since it is unknown which are in use: %w", err)
	}
	unused, err := l.reach(ctx, removed, seen)
	for _, digest := range slices.Backward(unused) {
		failure := l.writeLock.root.Remove(blobName(digest))
		if !errors.Is(failure, fs.ErrNotExist) {
			err = errors.Join(err, failure)
		}
	}
	return err
}

// reach lists what the manifests lead to and is not yet seen, each after all that it refers to.
func (l *layout) reach(ctx context.Context, manifests []v1.Descriptor, seen map[v1.Hash]bool) (found []v1.Hash, err error) {
	for _, of := range manifests {
		if seen[of.Digest] {
			continue
		}
		seen[of.Digest] = true
		if !isManifest(of) {
			found = append(found, of.Digest)
			continue
		}
		m, err := l.read(ctx, of)
		if errors.Is(err, fs.ErrNotExist) {
			continue // A layout may hold only some platforms of an index.
		}
		if err != nil {
			return nil, err
		}
		below, err := l.reach(ctx, m.Manifests, seen)
		if err != nil {
			return nil, err
		}
		for _, blob := range slices.Concat(m.Layers, m.blobs()) {
			if !seen[blob.Digest] {
				below = append(below, blob.Digest)
				seen[blob.Digest] = true
			}
		}
		found = append(append(found, below...), of.Digest)
	}
	return found, nil
}
