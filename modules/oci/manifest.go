package oci

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// manifest is an image's manifest or an index.
type manifest struct {
	SchemaVersion int               `json:"schemaVersion"`
	MediaType     types.MediaType   `json:"mediaType,omitempty"`
	ArtifactType  string            `json:"artifactType,omitempty"`
	Config        *v1.Descriptor    `json:"config,omitzero"`
	Layers        []v1.Descriptor   `json:"layers,omitzero"`
	Manifests     []v1.Descriptor   `json:"manifests,omitzero"`
	Subject       *v1.Descriptor    `json:"subject,omitzero"`
	Annotations   map[string]string `json:"annotations,omitempty"`

	raw []byte
}

// reader gives the manifest that a descriptor names.
type reader func(context.Context, v1.Descriptor) (*manifest, error)

var errOldSchema = errors.New("is not a manifest of schema version 2, so cannot be copied with its digest; push the image again with a current tool")

func parseManifest(digest v1.Hash, raw []byte) (*manifest, error) {
	m := &manifest{raw: raw}
	if err := json.Unmarshal(raw, m); err != nil {
		return nil, fmt.Errorf("%s is not a valid manifest: %w", digest, err)
	}
	if m.SchemaVersion != 2 {
		return nil, fmt.Errorf("%s %w", digest, errOldSchema)
	}
	lacksDigest := func(d v1.Descriptor) bool { return d.Digest.Hex == "" }
	if slices.ContainsFunc(slices.Concat(m.blobs(), m.Manifests), lacksDigest) {
		return nil, fmt.Errorf("the manifest %s has an entry with no digest", digest)
	}
	return m, nil
}

// isManifest tells a manifest from the other things that an index may list, as the layers in BuildKit's cache.
func isManifest(entry v1.Descriptor) bool {
	return entry.MediaType == "" || entry.MediaType.IsIndex() || strings.Contains(string(entry.MediaType), ".manifest.")
}

// children lists the manifests of an index.
func (m *manifest) children() []v1.Descriptor {
	return slices.DeleteFunc(slices.Clone(m.Manifests), func(entry v1.Descriptor) bool { return !isManifest(entry) })
}

// blobs lists what else must be stored beside the manifest, the configuration last. A foreign layer stays at its own address.
func (m *manifest) blobs() []v1.Descriptor {
	blobs := slices.DeleteFunc(slices.Clone(m.Layers), func(layer v1.Descriptor) bool {
		return len(layer.URLs) > 0 && !layer.MediaType.IsDistributable()
	})
	blobs = append(blobs, slices.DeleteFunc(slices.Clone(m.Manifests), isManifest)...)
	if m.Config != nil {
		blobs = append(blobs, *m.Config)
	}
	return blobs
}

// eachPart runs a step for each blob and each child, in parallel. An image's configuration, which
// names the layers, comes after them: so a registry that lacks a layer lacks the configuration too.
func (m *manifest) eachPart(ctx context.Context, blob, child func(context.Context, v1.Descriptor) error) error {
	blobs := m.blobs()
	children := m.children()
	first := len(blobs)
	if m.Config != nil && m.Config.MediaType.IsConfig() {
		first--
	}
	err := each(ctx, first+len(children), func(ctx context.Context, i int) error {
		if i < first {
			return blob(ctx, blobs[i])
		}
		return child(ctx, children[i-first])
	})
	if err == nil && first < len(blobs) {
		err = blob(ctx, *m.Config)
	}
	return err
}

// tree lists a manifest and all those below it, each once and parents first. It reads only indexes.
func tree(ctx context.Context, read reader, root v1.Descriptor) ([]v1.Descriptor, error) {
	all := []v1.Descriptor{root}
	seen := map[v1.Hash]bool{root.Digest: true}
	for i := 0; i < len(all); i++ {
		if !all[i].MediaType.IsIndex() {
			continue
		}
		index, err := read(ctx, all[i])
		if err != nil {
			return nil, err
		}
		for _, child := range index.children() {
			if !seen[child.Digest] {
				all = append(all, child)
				seen[child.Digest] = true
			}
		}
	}
	return all, nil
}
