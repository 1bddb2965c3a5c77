package oci

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/trueup-dev/trueup/modules/lib/registry"
	"github.com/trueup-dev/trueup/modules/lib/regular"
)

// nameAnnotation holds the tag of an entry in index.json.
const nameAnnotation = "org.opencontainers.image.ref.name"

// maxIndexFile is the size of the largest index.json, which is room for some 250,000 tags.
const maxIndexFile = 64 << 20

// layout is a folder in the OCI image layout, as a store. Changes to its tags wait for commit.
type layout struct {
	dir string

	mu        sync.Mutex
	current   *indexFile
	writeLock *writeLock
	// staged holds the new manifest of each tag that changes; nil removes the tag.
	staged map[string]*v1.Descriptor
}

// indexFile is index.json, with all that other programs put there.
type indexFile struct {
	Entries []jsontext.Value          `json:"manifests"`
	Rest    map[string]jsontext.Value `json:",embed"`

	exists    bool
	manifests []v1.Descriptor
	tags      map[string]v1.Descriptor
	// ambiguous holds the tags that several entries have, which the format allows.
	ambiguous map[string]bool
	referrers func() (map[v1.Hash][]v1.Descriptor, error)
}

func (l *layout) blobPath(digest v1.Hash) string {
	return filepath.Join(l.dir, blobName(digest))
}

func (l *layout) indexFile() (c *indexFile, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current == nil {
		l.current, err = l.readIndexFile()
	}
	return l.current, err
}

func (l *layout) readIndexFile() (*indexFile, error) {
	c := &indexFile{tags: map[string]v1.Descriptor{}, ambiguous: map[string]bool{}}
	c.referrers = sync.OnceValues(func() (map[v1.Hash][]v1.Descriptor, error) { return l.findReferrers(c) })
	path := filepath.Join(l.dir, "index.json")
	data, err := regular.Read(path, maxIndexFile)
	if errors.Is(err, fs.ErrNotExist) {
		c.Rest = map[string]jsontext.Value{
			"schemaVersion": []byte("2"),
			"mediaType":     []byte(`"application/vnd.oci.image.index.v1+json"`),
		}
		return c, nil
	}
	if err != nil {
		return nil, err
	}
	var index manifest
	if err := errors.Join(json.Unmarshal(data, c), json.Unmarshal(data, &index)); err != nil {
		return nil, fmt.Errorf("%s is not the index of an OCI layout: %w", path, err)
	}
	if index.SchemaVersion != 2 {
		return nil, fmt.Errorf("%s is not the index of an OCI layout; use a folder of its own", path)
	}
	c.exists = true
	c.manifests = index.Manifests
	for _, entry := range c.manifests {
		tag := entry.Annotations[nameAnnotation]
		if !IsTag(tag) || !isManifest(entry) {
			continue
		}
		if other, twice := c.tags[tag]; twice && other.Digest != entry.Digest {
			c.ambiguous[tag] = true
		}
		c.tags[tag] = v1.Descriptor{MediaType: entry.MediaType, Size: entry.Size, Digest: entry.Digest}
	}
	return c, nil
}

// only gives the digest of the layout's image if it has just one, and otherwise "".
func (l *layout) only() (string, error) {
	c, err := l.indexFile()
	if err != nil {
		return "", err
	}
	images := slices.DeleteFunc(slices.Clone(c.manifests), func(entry v1.Descriptor) bool {
		return !isManifest(entry) || IsAttachment(entry.Annotations[nameAnnotation])
	})
	if _, latest := c.tags["latest"]; latest || len(images) != 1 {
		return "", nil
	}
	return images[0].Digest.String(), nil
}

func (l *layout) Tags(context.Context) ([]string, error) {
	c, err := l.indexFile()
	if err != nil {
		return nil, err
	}
	if !c.exists {
		return nil, registry.ErrNoRepository
	}
	return slices.Sorted(maps.Keys(c.tags)), nil
}

func (l *layout) Resolve(ctx context.Context, reference string) (*v1.Descriptor, error) {
	if !isDigest(reference) {
		return l.resolveTag(reference)
	}
	digest, err := v1.NewHash(reference)
	if err != nil {
		return nil, err
	}
	m, err := l.read(ctx, v1.Descriptor{Digest: digest})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return &v1.Descriptor{MediaType: registry.KindOf(m.raw), Size: int64(len(m.raw)), Digest: digest}, nil
}

func (l *layout) resolveTag(tag string) (*v1.Descriptor, error) {
	c, err := l.indexFile()
	if err != nil {
		return nil, err
	}
	found := c.tags[tag]
	if found.Digest.Hex == "" {
		return nil, nil
	}
	if c.ambiguous[tag] {
		return nil, fmt.Errorf("several images in %s have the name %s; put them in one index, or name one by its digest", l.dir, tag)
	}
	return &found, nil
}

func (l *layout) Manifest(_ context.Context, digest v1.Hash) ([]byte, error) {
	f, err := regular.Open(l.blobPath(digest))
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, registry.MaxManifest))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.Name(), err)
	}
	if err := registry.Check(digest, data); err != nil {
		return nil, fmt.Errorf("%s: %w", f.Name(), err)
	}
	return data, nil
}

func (l *layout) read(ctx context.Context, of v1.Descriptor) (*manifest, error) {
	data, err := l.Manifest(ctx, of.Digest)
	if err != nil {
		return nil, err
	}
	return parseManifest(of.Digest, data)
}

// Referrers finds those that are entries of index.json with no tag, as some programs write them.
func (l *layout) Referrers(_ context.Context, subject v1.Hash) ([]v1.Descriptor, bool, error) {
	c, err := l.indexFile()
	if err != nil {
		return nil, false, err
	}
	all, err := c.referrers()
	return all[subject], len(all) > 0, err
}

func (l *layout) findReferrers(c *indexFile) (map[v1.Hash][]v1.Descriptor, error) {
	all := map[v1.Hash][]v1.Descriptor{}
	for _, entry := range c.manifests {
		if entry.Annotations[nameAnnotation] != "" || !isManifest(entry) {
			continue
		}
		m, err := l.read(context.Background(), entry)
		if err != nil {
			return nil, err
		}
		entry.ArtifactType = m.ArtifactType
		entry.Annotations = m.Annotations
		if m.ArtifactType == "" && m.Config != nil {
			entry.ArtifactType = string(m.Config.MediaType)
		}
		if m.Subject != nil {
			all[m.Subject.Digest] = append(all[m.Subject.Digest], entry)
		}
	}
	return all, nil
}

// HasBlob takes a file of another size for one that a copy of the folder cut short.
func (l *layout) HasBlob(_ context.Context, blob v1.Descriptor) (bool, error) {
	info, err := os.Stat(l.blobPath(blob.Digest))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return info.Mode().IsRegular() && info.Size() == blob.Size, nil
}

// whole reports whether the folder has a file for a manifest and for all that it leads to.
func (l *layout) whole(ctx context.Context, of v1.Descriptor) (bool, error) {
	there, err := l.HasBlob(ctx, of)
	if !there {
		return false, err
	}
	m, err := l.read(ctx, of)
	if err != nil {
		return false, err
	}
	for _, blob := range m.blobs() {
		there, err := l.HasBlob(ctx, blob)
		if !there {
			return false, err
		}
	}
	for _, child := range m.children() {
		whole, err := l.whole(ctx, child)
		if !whole {
			return false, err
		}
	}
	return true, nil
}

func (l *layout) OpenBlob(_ context.Context, blob v1.Descriptor) (io.ReadCloser, error) {
	f, err := regular.Open(l.blobPath(blob.Digest))
	if err != nil {
		return nil, err
	}
	return registry.Verified(f, blob), nil
}
