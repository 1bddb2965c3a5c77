package openshift

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/trueup-dev/trueup/modules/lib/parallel"
	"github.com/trueup-dev/trueup/modules/lib/registry"
)

// sources asks registries directly, and with no login, whether an image has changed. The cluster would pull the
// manifest to tell, which Docker Hub counts against a limit, and a HEAD it does not. No fault here fails a plan:
// many a registry answers only to the cluster, which is then asked.
type sources struct {
	pool     registry.Pool
	cacheDir string

	heads parallel.Memo[*v1.Descriptor]
	// down holds the registries that are not asked again.
	down sync.Map
}

// askLimit is how long a registry has for an answer.
const askLimit = 5 * time.Second

func newSources(cacheDir string) *sources {
	return &sources{pool: registry.Pool{Backoff: 20 * time.Millisecond, RateLimitWait: time.Second}, cacheDir: cacheDir}
}

// ask puts a question to a repository, within the time limit.
func (s *sources) ask(ctx context.Context, of name.Repository, insecure bool, question func(context.Context, *registry.Repository) error) error {
	host := of.RegistryStr()
	outage, is := s.down.Load(host)
	if is {
		return outage.(error)
	}
	connection := registry.Connection{Host: host, Insecure: insecure}
	repository, err := s.pool.Open(of, registry.Access{Anonymous: true, Connections: []registry.Connection{connection}})
	if err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	err = question(limited, repository)
	if registry.Down(err) && ctx.Err() == nil {
		s.down.Store(host, err)
	}
	return err
}

// tags lists a repository, or gives nothing.
func (s *sources) tags(ctx context.Context, of settings) []string {
	repository, err := name.NewRepository(of.From.Name)
	if err != nil {
		return nil
	}
	var tags []string
	err = s.ask(ctx, repository, of.Import.Insecure, func(ctx context.Context, r *registry.Repository) (err error) {
		tags, err = r.Tags(ctx)
		return err
	})
	if err != nil {
		return nil
	}
	return tags
}

// stillGives reports whether a tag's source is known to give the image with a digest.
func (s *sources) stillGives(ctx context.Context, tag tagRef, digest string) bool {
	ref, err := name.ParseReference(tag.From.Name)
	if err != nil {
		return false
	}
	head, err := s.head(ctx, ref, tag.Import.Insecure)
	if err != nil || head == nil {
		return false
	}
	if !head.MediaType.IsIndex() || tag.Import.Mode == modes["preserve_original"] {
		return head.Digest.String() == digest
	}
	platforms, err := s.platforms(ctx, ref.Context(), head.Digest, tag.Import.Insecure)
	if err != nil {
		return false
	}
	return slices.ContainsFunc(platforms, func(image v1.Descriptor) bool {
		return image.Digest.String() == digest && tag.mayPrefer(image.Platform)
	})
}

func (s *sources) head(ctx context.Context, ref name.Reference, insecure bool) (*v1.Descriptor, error) {
	return s.heads.Get(ctx, fmt.Sprint(insecure, ref.Name()), func() (found *v1.Descriptor, err error) {
		err = s.ask(ctx, ref.Context(), insecure, func(ctx context.Context, r *registry.Repository) error {
			found, err = r.Resolve(ctx, ref.Identifier())
			return err
		})
		return found, err
	})
}

// platforms lists the images of an index, which is read once for each digest.
func (s *sources) platforms(ctx context.Context, of name.Repository, index v1.Hash, insecure bool) ([]v1.Descriptor, error) {
	data, err := registry.Cached(s.cacheDir, index, func() (data []byte, err error) {
		err = s.ask(ctx, of, insecure, func(ctx context.Context, r *registry.Repository) error {
			data, err = r.Manifest(ctx, index)
			return err
		})
		return data, err
	})
	if err != nil {
		return nil, err
	}
	var manifest v1.IndexManifest
	err = json.Unmarshal(data, &manifest)
	return manifest.Manifests, err
}

// mayPrefer reports whether a platform agrees with those annotations of a tag that choose one. Without them the server takes its own.
func (t tagRef) mayPrefer(platform *v1.Platform) bool {
	if platform == nil {
		return false
	}
	architecture := t.Annotations["importer.image.openshift.io/prefer-arch"]
	system := t.Annotations["importer.image.openshift.io/prefer-os"]
	architectureFits := architecture == "" || architecture == platform.Architecture
	systemFits := system == "" || system == platform.OS
	return architectureFits && systemFits
}
