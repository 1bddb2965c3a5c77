package main

import (
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"

	"github.com/trueup-dev/trueup/modules/lib/registry"
)

// blob is content with its descriptor.
type blob struct {
	v1.Descriptor
	data []byte
}

// contents is all that an index is made of.
type contents struct {
	// blobs holds the layers and the configurations.
	blobs     []blob
	manifests []blob
	index     blob
}

func contentsOf(index v1.ImageIndex) (*contents, error) {
	listing, err := index.IndexManifest()
	if err != nil {
		return nil, err
	}
	c := &contents{}
	for _, entry := range listing.Manifests {
		image, err := index.Image(entry.Digest)
		if err != nil {
			return nil, err
		}
		if err := c.add(entry, image); err != nil {
			return nil, err
		}
	}
	data, err := index.RawManifest()
	if err != nil {
		return nil, err
	}
	c.index = blob{registry.Describe(listing.MediaType, data), data}
	return c, nil
}

func (c *contents) add(entry v1.Descriptor, image v1.Image) error {
	layers, err := image.Layers()
	if err != nil {
		return err
	}
	config, err := partial.ConfigLayer(image)
	if err != nil {
		return err
	}
	for _, part := range append(layers, config) {
		b, err := readBlob(part)
		if err != nil {
			return err
		}
		c.blobs = append(c.blobs, b)
	}
	manifest, err := image.RawManifest()
	if err != nil {
		return err
	}
	c.manifests = append(c.manifests, blob{entry, manifest})
	return nil
}

func readBlob(layer v1.Layer) (blob, error) {
	descriptor, err := partial.Descriptor(layer)
	if err != nil {
		return blob{}, err
	}
	body, err := layer.Compressed()
	if err != nil {
		return blob{}, err
	}
	defer body.Close()
	data, err := io.ReadAll(body)
	return blob{*descriptor, data}, err
}
