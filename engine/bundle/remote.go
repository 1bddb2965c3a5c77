package bundle

import (
	"context"
	"crypto/ecdsa"
	"crypto/sha256"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/registry"
)

const (
	scheme = "oci://"

	configType types.MediaType = "application/vnd.trueup.bundle.config.v1+json"
	layerType  types.MediaType = "application/vnd.trueup.bundle.v1.tar+gzip"
)

// Is reports whether an argument names a bundle.
func Is(argument string) bool { return strings.HasPrefix(argument, scheme) }

// Remote is a bundle's place in a registry, and how that is reached.
type Remote struct {
	ref name.Reference
	// Insecure allows plain HTTP and unverified TLS. NoExec forbids credential helpers.
	Insecure, NoExec bool
}

// Parse reads oci://HOST/REPOSITORY, with :TAG or @DIGEST. The default tag is latest, and there is no default host.
func Parse(argument string) (*Remote, error) {
	ref, err := name.ParseReference(strings.TrimPrefix(argument, scheme), name.WithDefaultRegistry(""))
	if err != nil || !Is(argument) || ref.Context().RegistryStr() == "" {
		return nil, fmt.Errorf("%q names no bundle; write oci://HOST/REPOSITORY:TAG or oci://HOST/REPOSITORY@sha256:DIGEST, with REPOSITORY in lower case", argument)
	}
	return &Remote{ref: ref}, nil
}

func (r *Remote) String() string { return scheme + r.ref.Name() }

// Repository is the reference without its version.
func (r *Remote) Repository() string { return scheme + r.ref.Context().Name() }

// Pinned reports whether the reference is a digest.
func (r *Remote) Pinned() bool {
	_, pinned := r.ref.(name.Digest)
	return pinned
}

// folder is the repository's own, in the cache or in the state directory.
func (r *Remote) folder(top string) string {
	return filepath.Join(top, "bundles", r.shortName())
}

// shortName stands for the repository in a file's name.
func (r *Remote) shortName() string {
	repository := r.ref.Context().Name()
	return fmt.Sprintf("%.40s-%.8x", path.Base(repository), sha256.Sum256([]byte(repository)))
}

// open waits less than a mirror would, since a host has its last good bundle to go on with. registry.Pool describes the wait for a rate limit.
func (r *Remote) open(maxWait time.Duration) (*registry.Repository, error) {
	pool := &registry.Pool{Backoff: 50 * time.Millisecond, Stall: 30 * time.Second, RateLimitWait: maxWait}
	connection := registry.Connection{Host: r.ref.Context().RegistryStr(), Insecure: r.Insecure}
	return pool.Open(r.ref.Context(), registry.Access{Connections: []registry.Connection{connection}, NoExec: r.NoExec})
}

// Push stores an archive under the tag, and gives the bundle's digest. It sends nothing that the tag has already.
// The tag moves last, when each of the keys has signed the bundle.
func (r *Remote) Push(ctx context.Context, archive string, keys ...*ecdsa.PrivateKey) (string, error) {
	if strings.HasPrefix(r.ref.Identifier(), logPrefix) {
		return "", fmt.Errorf("a tag that starts with %s holds the log of another; choose another name", logPrefix)
	}
	f, err := os.Open(archive)
	if err != nil {
		return "", err
	}
	defer f.Close()
	sum, size, err := content.Hash(ctx, f)
	if err != nil {
		return "", err
	}
	layer := registry.Content{
		Descriptor: v1.Descriptor{MediaType: layerType, Size: size, Digest: v1.Hash{Algorithm: "sha256", Hex: sum}},
		Open:       func(context.Context) (io.ReadCloser, error) { return os.Open(archive) },
	}
	// The archive states its own format. This stays as it is, or a new release would give the same files another digest.
	settings := []byte(`{"trueup_bundle":1}`)
	config := registry.Bytes(registry.Describe(configType, settings), settings)
	data := fmt.Appendf(nil, `{"schemaVersion":2,"mediaType":%q,"config":%s,"layers":[%s]}`,
		types.OCIManifestSchema1, spell(config), spell(layer))
	manifest := registry.Describe(types.OCIManifestSchema1, data)
	repository, err := r.open(0)
	if err != nil {
		return "", err
	}
	if err := r.upload(ctx, repository, data, config, layer); err != nil {
		return "", err
	}
	for _, key := range keys {
		if err := r.sign(ctx, repository, manifest.Digest, key); err != nil {
			return "", err
		}
	}
	log, err := readLog(ctx, repository, r.ref.Identifier())
	if err != nil {
		return "", err
	}
	return manifest.Digest.String(), log.move(ctx, data, Pushed)
}

// upload stores a manifest and its blobs under no tag, unless the tag has them.
func (r *Remote) upload(ctx context.Context, repository *registry.Repository, manifest []byte, blobs ...registry.Content) error {
	// Some registries refuse to read a repository that the first push is still to create.
	now, err := repository.Resolve(ctx, r.ref.Identifier())
	refused := slices.Contains([]int{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound}, registry.Status(err))
	if err != nil && !refused {
		return err
	}
	if now != nil && registry.Check(now.Digest, manifest) == nil {
		return nil
	}
	for _, blob := range blobs {
		if err := repository.PutBlob(ctx, blob); err != nil {
			return err
		}
	}
	return putManifest(ctx, repository, "", manifest)
}

// spell fixes a descriptor's text, which the bundle's digest depends on. v1.Descriptor has its fields in another order.
func spell(c registry.Content) string {
	return fmt.Sprintf(`{"mediaType":%s,"digest":"%s","size":%d}`, modules.JSON(c.MediaType), c.Digest, c.Size)
}

// layerOf finds the archive in a manifest.
func layerOf(data []byte) (v1.Descriptor, error) {
	var manifest v1.Manifest
	err := json.Unmarshal(data, &manifest)
	switch {
	case err != nil || !strings.HasPrefix(string(manifest.Config.MediaType), "application/vnd.trueup.bundle."):
		return v1.Descriptor{}, errors.New("it is no bundle; `trueup bundle push` makes one")
	case len(manifest.Layers) != 1 || manifest.Layers[0].MediaType != layerType:
		return v1.Descriptor{}, errors.New("its format is from a newer trueup; upgrade this one")
	case manifest.Layers[0].Size > maxBytes:
		return v1.Descriptor{}, fmt.Errorf("it is larger than %d GiB, which is the limit", maxBytes>>30)
	}
	return manifest.Layers[0], nil
}
