package oci

import (
	"cmp"
	"context"
	"sync/atomic"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/trueup-dev/trueup/modules"
)

// need plans to send a manifest, and all of its content that the target lacks.
func (d *draft) need(ctx context.Context, of v1.Descriptor) error {
	return d.needed.do(ctx, of.Digest.String(), func() error {
		m, err := d.read(ctx, of)
		if err != nil {
			return err
		}
		var lacksLayer atomic.Bool
		needBlob := func(ctx context.Context, blob v1.Descriptor) error {
			return d.needBlob(ctx, blob, &lacksLayer)
		}
		if err := m.eachPart(ctx, needBlob, d.needChild); err != nil {
			return err
		}
		key := of.Digest.String()
		earlier, _, _ := d.source.planned(key)
		value := planned{
			Manifest: &v1.Descriptor{MediaType: of.MediaType, Size: of.Size, Digest: of.Digest},
			Raw:      m.raw,
			Origin:   cmp.Or(earlier.Origin, d.source.place),
		}
		d.locked(func() {
			d.work.Send[key] = true
			d.effects = append(d.effects, modules.Effect{Key: effectKey(d.target.place, key), Value: modules.JSON(value)})
		})
		return nil
	})
}

// needBlob plans to send a blob unless the target has it. The blobs of one manifest share lacksLayer.
func (d *draft) needBlob(ctx context.Context, blob v1.Descriptor, lacksLayer *atomic.Bool) error {
	if d.source == d.target {
		return nil
	}
	// A registry that lacks a layer lacks the configuration too, so it need not be asked.
	knownMissing := lacksLayer.Load() && blob.MediaType.IsConfig() && !d.target.place.local()
	if !knownMissing {
		there, err := d.target.hasBlob(ctx, blob)
		if err != nil || there {
			return err
		}
	}
	lacksLayer.Store(true)
	d.send(blob)
	return nil
}

// needChild is need for a manifest of an index, which the target may have already.
func (d *draft) needChild(ctx context.Context, child v1.Descriptor) error {
	whole, err := d.target.whole(ctx, child)
	if err != nil {
		return err
	}
	if whole {
		there, err := d.target.resolve(ctx, child.Digest.String())
		if err != nil || there != nil {
			return err
		}
	}
	return d.need(ctx, child)
}

// send plans to send a blob, and counts its size once.
func (d *draft) send(blob v1.Descriptor) {
	d.locked(func() {
		key := blob.Digest.String()
		if !d.work.Send[key] {
			d.work.Send[key] = true
			d.work.Bytes += blob.Size
		}
	})
}

// sends reports whether the target is to be sent a manifest or a blob.
func (d *draft) sends(digest v1.Hash) (is bool) {
	d.locked(func() { is = d.work.Send[digest.String()] })
	return is
}
