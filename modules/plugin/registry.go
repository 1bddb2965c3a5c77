package plugin

import (
	"context"
	"fmt"
	"io"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/trueup-dev/trueup/modules/lib/download"
	"github.com/trueup-dev/trueup/modules/lib/registry"
)

// registryOrigin is a repository whose tags are versions. A tag is an index with
// a manifest for each platform, or one manifest for all; a manifest's one layer is the archive.
type registryOrigin struct {
	name string
	open func() (*registry.Repository, error)
}

func (o registryOrigin) versions(ctx context.Context) ([]string, error) {
	repository, err := o.open()
	if err != nil {
		return nil, err
	}
	return repository.Tags(ctx)
}

// layer describes the archive of a version for a platform, or gives nil. The archive serves that platform, or anyPlatform.
func (o registryOrigin) layer(ctx context.Context, version, platform string) (layer *v1.Descriptor, serves string, err error) {
	repository, err := o.open()
	if err != nil {
		return nil, "", err
	}
	tagged, err := o.resolve(ctx, repository, version)
	if err != nil {
		return nil, "", err
	}
	image, err := imageFor(ctx, repository, tagged, platform)
	if image == nil {
		return nil, "", err
	}
	manifest, err := image.Manifest()
	if err != nil {
		return nil, "", err
	}
	if len(manifest.Layers) != 1 || manifest.Layers[0].Digest.Algorithm != "sha256" {
		return nil, "", fmt.Errorf("%s:%s must have one layer, the plugin's archive", o.name, version)
	}
	if tagged.MediaType.IsIndex() {
		return &manifest.Layers[0], platform, nil
	}
	return &manifest.Layers[0], anyPlatform, nil
}

// resolve reads the manifest of a version, whose tag may start with a v.
func (o registryOrigin) resolve(ctx context.Context, repository *registry.Repository, version string) (*remote.Descriptor, error) {
	for _, tag := range []string{version, "v" + version} {
		found, err := repository.Resolve(ctx, tag)
		if err != nil {
			return nil, err
		}
		if found != nil {
			return repository.Get(ctx, found.Digest)
		}
	}
	return nil, fmt.Errorf("%s has no tag %s", o.name, version)
}

// imageFor descends through indexes to the image of a platform, and gives nil if one of them has no entry for it.
func imageFor(ctx context.Context, repository *registry.Repository, at *remote.Descriptor, platform string) (v1.Image, error) {
	if !at.MediaType.IsIndex() {
		return at.Image()
	}
	index, err := at.ImageIndex()
	if err != nil {
		return nil, err
	}
	entries, err := partial.FindManifests(index, func(entry v1.Descriptor) bool {
		return entry.Platform != nil && entry.Platform.OS+"_"+entry.Platform.Architecture == platform
	})
	if err != nil || len(entries) == 0 {
		return nil, err
	}
	// Of several entries for one platform, lock files hold the checksum of the last.
	child, err := repository.Get(ctx, entries[len(entries)-1].Digest)
	if err != nil {
		return nil, err
	}
	return imageFor(ctx, repository, child, platform)
}

func (o registryOrigin) checksum(ctx context.Context, _, version, platform string) (sum, serves string, err error) {
	layer, serves, err := o.layer(ctx, version, platform)
	if layer == nil {
		return "", "", err
	}
	return layer.Digest.Hex, serves, nil
}

// archive's source always starts afresh: the registry client resumes a cut stream by itself.
func (o registryOrigin) archive(version, platform string) (string, download.Source) {
	return "oci://" + o.name + ":" + version, func(ctx context.Context, _ int64) (io.ReadCloser, int64, int64, error) {
		layer, _, err := o.layer(ctx, version, platform)
		if err != nil {
			return nil, 0, 0, err
		}
		if layer == nil {
			return nil, 0, 0, fmt.Errorf("it has no archive for %s", strings.Replace(platform, "_", "/", 1))
		}
		repository, err := o.open()
		if err != nil {
			return nil, 0, 0, err
		}
		body, err := repository.OpenBlob(ctx, *layer)
		return body, 0, layer.Size, err
	}
}
