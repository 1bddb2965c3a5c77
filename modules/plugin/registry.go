package plugin

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"fmt"
	"io"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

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

// layer describes the archive of a version for a platform, if there is one.
func (o registryOrigin) layer(ctx context.Context, version, platform string) (layer *v1.Descriptor, serves string, err error) {
	repository, err := o.open()
	if err != nil {
		return nil, "", err
	}
	found, err := repository.Resolve(ctx, version)
	if found == nil && err == nil {
		found, err = repository.Resolve(ctx, "v"+version)
	}
	if found == nil {
		return nil, "", cmp.Or(err, fmt.Errorf("%s has no tag %s", o.name, version))
	}
	for serves = anyPlatform; found != nil; serves = platform {
		var manifest struct {
			Manifests []v1.Descriptor `json:"manifests"`
			Layers    []v1.Descriptor `json:"layers"`
		}
		data, err := repository.Manifest(ctx, found.Digest)
		if err == nil {
			err = json.Unmarshal(data, &manifest)
		}
		if err != nil || manifest.Manifests == nil && (len(manifest.Layers) != 1 || manifest.Layers[0].Digest.Algorithm != "sha256") {
			return nil, "", cmp.Or(err, fmt.Errorf("%s:%s must have one layer, the plugin's archive", o.name, version))
		}
		if manifest.Manifests == nil {
			return &manifest.Layers[0], serves, nil
		}
		found = nil
		for _, child := range manifest.Manifests {
			if child.Platform != nil && child.Platform.OS+"_"+child.Platform.Architecture == platform {
				found = &child
			}
		}
	}
	return nil, "", nil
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
		if layer == nil {
			return nil, 0, 0, cmp.Or(err, fmt.Errorf("it has no archive for %s", strings.Replace(platform, "_", "/", 1)))
		}
		repository, _ := o.open() // it has just been used
		body, err := repository.OpenBlob(ctx, *layer)
		return body, 0, layer.Size, err
	}
}
