package oci

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/textlist"
)

var errNoPlatform = errors.New("has none of the platforms")

// platforms is a filter. If it is empty, everything passes.
type platforms []v1.Platform

func parsePlatforms(names textlist.List) (platforms, error) {
	var all platforms
	for _, text := range names {
		p, err := v1.ParsePlatform(text)
		if err != nil || p.OS == "" || p.Architecture == "" {
			return nil, fmt.Errorf("%q is not a platform such as linux/amd64 or linux/arm/v7", text)
		}
		all = append(all, *p)
	}
	return all, nil
}

// defaultVariants holds what an architecture means if it names no variant.
var defaultVariants = map[string]string{"amd64": "v1", "arm64": "v8", "arm": "v7"}

func (ps platforms) admit(p v1.Platform) bool {
	if p.Variant == "" {
		p.Variant = defaultVariants[p.Architecture]
	}
	return slices.ContainsFunc(ps, p.Satisfies)
}

// narrow gives an image with only the wanted platforms. The result depends on nothing
// but the image and the set of platforms, and is the image itself if it loses nothing.
func (d *draft) narrow(ctx context.Context, image v1.Descriptor, wanted platforms) (v1.Descriptor, error) {
	if len(wanted) == 0 {
		return image, nil
	}
	m, err := d.source.manifest(ctx, image)
	if err != nil {
		return image, err
	}
	if len(m.children()) < len(m.Manifests) {
		return image, nil // An index with blobs is an artifact.
	}
	if m.Config != nil {
		return image, d.checkPlatform(ctx, image, *m.Config, wanted)
	}
	kept := map[string]v1.Descriptor{}
	has := []string{}
	for _, child := range m.Manifests {
		switch {
		case attests(child) != "":
			// It stays or goes with the image that it describes.
		case child.Platform != nil && !child.MediaType.IsIndex():
			has = append(has, child.Platform.String())
			if wanted.admit(*child.Platform) {
				kept[child.Digest.String()] = child
			}
		default:
			narrowed, err := d.narrow(ctx, child, wanted)
			if errors.Is(err, errNoPlatform) {
				continue
			}
			if err != nil {
				return image, err
			}
			kept[child.Digest.String()] = narrowed
		}
	}
	if len(kept) == 0 {
		return image, fmt.Errorf("%w; it has %s", errNoPlatform, strings.Join(has, ", "))
	}
	return d.rewrite(image, m, kept)
}

// attests gives the digest of the image that an entry of an index describes, if it is one of BuildKit's attestations.
func attests(entry v1.Descriptor) string { return entry.Annotations["vnd.docker.reference.digest"] }

// rewrite gives an index with only the kept entries and their attestations. It leaves fields that it does not know as they are.
func (d *draft) rewrite(image v1.Descriptor, m *manifest, kept map[string]v1.Descriptor) (v1.Descriptor, error) {
	var index struct {
		Manifests []map[string]jsontext.Value `json:"manifests"`
		Rest      map[string]jsontext.Value   `json:",embed"`
	}
	if err := json.Unmarshal(m.raw, &index); err != nil {
		return image, err
	}
	entries := index.Manifests
	same := true
	index.Manifests = nil
	for i, child := range m.Manifests {
		now, stays := kept[child.Digest.String()]
		if _, attested := kept[attests(child)]; !stays && !attested {
			same = false
			continue
		}
		if stays && now.Digest != child.Digest {
			entries[i]["digest"] = modules.JSON(now.Digest)
			entries[i]["size"] = modules.JSON(now.Size)
			same = false
			delete(entries[i], "data")
		}
		index.Manifests = append(index.Manifests, entries[i])
	}
	if same {
		return image, nil
	}
	// The canonical form of RFC 8785 keeps the digest the same from one release to the next.
	data := modules.JSON(index)
	if err := data.Canonicalize(); err != nil {
		return image, err
	}
	return d.invent(image.MediaType, data), nil
}

// checkPlatform fails if a single image is for a platform that is not wanted. An artifact is for all.
func (d *draft) checkPlatform(ctx context.Context, image, config v1.Descriptor, wanted platforms) error {
	if !config.MediaType.IsConfig() {
		return nil
	}
	data, err := d.source.config(ctx, image, config)
	if err != nil {
		return err
	}
	var p v1.Platform
	if err := json.Unmarshal(data, &p); err != nil {
		return fmt.Errorf("the configuration of %s is not valid: %w", image.Digest, err)
	}
	if p.OS != "" && !wanted.admit(p) {
		return fmt.Errorf("%w; it has %s", errNoPlatform, p)
	}
	return nil
}
