package oci

import (
	"context"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/trueup-dev/trueup/modules/lib/parallel"
)

// work is the step of every kind. It names content only by digest, so a source tag that moves cannot change it.
type work struct {
	Source place      `json:"source,omitempty"`
	Target place      `json:"target"`
	Images []transfer `json:"images,omitempty"`
	// Send holds the digests of the manifests and blobs that the target lacks, and Bytes is the size of those blobs.
	Send  map[string]bool `json:"send,omitempty"`
	Bytes int64           `json:"bytes,omitzero"`
	// Made holds, by digest, content that no source has: filtered indexes and merged signatures.
	Made     map[string][]byte `json:"made,omitempty"`
	Removals []removal         `json:"removals,omitempty"`
	// Refusal says why the tags that are to go cannot. The work ends with it.
	Refusal string `json:"refusal,omitempty"`
	// Spared holds what must survive the removals beside the other tags, and Doomed the tags that other resources remove.
	Spared []string `json:"spared,omitempty"`
	Doomed []string `json:"doomed,omitempty"`
}

// transfer is one image: its content, then what is attached to it, then its tags.
type transfer struct {
	Manifest v1.Descriptor `json:"manifest"`
	Attached []write       `json:"attached,omitempty"`
	Tags     []string      `json:"tags,omitempty"`
}

// names gives the image's tags and its digest, for a message.
func (t transfer) names() string {
	return strings.Join(append(slices.Clone(t.Tags), t.Manifest.Digest.String()), " ")
}

// write is a manifest to store, under a tag unless that is empty.
type write struct {
	Tag      string        `json:"tag,omitempty"`
	Manifest v1.Descriptor `json:"manifest"`
	// Indexes is set for an index of this subject's referrers, which only a target with no lists of them gets.
	Indexes *v1.Hash `json:"indexes,omitzero"`
}

// removal is a tag to remove, if it is still on the manifest.
type removal struct {
	write
	// Follows is set for a signature or the like, which goes only if its image does.
	Follows bool `json:"follows,omitzero"`
}

// workers keeps two registries busy. How much each one gets is up to its own limit.
const workers = 64

// each runs the steps of a loop in parallel, and stops them at the first error.
func each(ctx context.Context, n int, step func(ctx context.Context, i int) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	parallel.Each(n, workers, func(i int) {
		if ctx.Err() != nil {
			return
		}
		if err := step(ctx, i); err != nil {
			cancel(err)
		}
	})
	return context.Cause(ctx)
}

// together runs different jobs in parallel, and stops them at the first error.
func together(ctx context.Context, jobs ...func(context.Context) error) error {
	return each(ctx, len(jobs), func(ctx context.Context, i int) error { return jobs[i](ctx) })
}

// tasks does each key's job once.
type tasks struct{ parallel.Memo[struct{}] }

func (t *tasks) do(ctx context.Context, key string, job func() error) error {
	_, err := t.Get(ctx, key, func() (struct{}, error) { return struct{}{}, job() })
	return err
}
