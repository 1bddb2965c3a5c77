package registry

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// MaxManifest is the size of the largest manifest that is read.
const MaxManifest = 16 << 20

// Repository is one repository of a registry. Its methods may be called concurrently.
// Only a 404 is ever taken for absence.
type Repository struct {
	name   name.Repository
	host   *host
	access Access
	// readsAsWriter is set once a read has needed the right to push.
	readsAsWriter atomic.Bool
}

func (r *Repository) String() string { return r.name.Name() }

func manifestCall(method, reference string, accept ...int) call {
	kinds := []string{
		string(types.OCIImageIndex), string(types.OCIManifestSchema1), string(types.DockerManifestList), string(types.DockerManifestSchema2),
	}
	return call{
		method:  method,
		path:    "manifests/" + reference,
		actions: pull,
		header:  http.Header{"Accept": {strings.Join(kinds, ", ")}},
		accept:  accept,
	}
}

func mediaType(response *http.Response) types.MediaType {
	kind, _, _ := strings.Cut(response.Header.Get("Content-Type"), ";")
	return types.MediaType(strings.TrimSpace(kind))
}

func readAll(response *http.Response, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(response.Body, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("the answer is larger than %d MiB", limit>>20)
	}
	return data, err
}

// KindOf gives the media type of a manifest. An OCI one need not state it.
func KindOf(data []byte) types.MediaType {
	var m struct {
		MediaType types.MediaType `json:"mediaType"`
		Config    *struct{}       `json:"config"`
	}
	_ = json.Unmarshal(data, &m) // Whoever reads the manifest reports its faults.
	if m.Config == nil {
		return cmp.Or(m.MediaType, types.OCIImageIndex)
	}
	return cmp.Or(m.MediaType, types.OCIManifestSchema1)
}

// Resolve describes the manifest that a tag or a digest names, or gives nil if there is none. It takes one HEAD
// request, which registries do not count as a pull, and reads the manifest only if the headers do not describe it.
func (r *Repository) Resolve(ctx context.Context, reference string) (*v1.Descriptor, error) {
	found, err := r.describeByHeaders(ctx, reference)
	if found == nil || err != nil {
		return nil, err
	}
	knownKind := found.MediaType.IsImage() || found.MediaType.IsIndex() || found.MediaType.IsSchema1()
	if found.Digest.Hex == "" || found.Size <= 0 || !knownKind {
		found, err = r.describeByContent(ctx, reference)
		if err != nil {
			return nil, err
		}
	}
	// The header may name another digest than the one that was asked for, but a pinned image must stay that image.
	asked, err := v1.NewHash(reference)
	if err == nil {
		found.Digest = asked
	}
	return found, nil
}

// describeByHeaders gives nil if there is no such manifest. Any field of the descriptor may be missing.
func (r *Repository) describeByHeaders(ctx context.Context, reference string) (found *v1.Descriptor, err error) {
	c := manifestCall(http.MethodHead, reference, http.StatusOK, http.StatusNotFound)
	err = r.fetch(ctx, "look up "+reference, c, func(response *http.Response) error {
		if response.StatusCode == http.StatusOK {
			digest, _ := v1.NewHash(response.Header.Get("Docker-Content-Digest")) // Older registries send none.
			found = &v1.Descriptor{MediaType: mediaType(response), Size: response.ContentLength, Digest: digest}
		}
		return nil
	})
	return found, err
}

func (r *Repository) describeByContent(ctx context.Context, reference string) (found *v1.Descriptor, err error) {
	c := manifestCall(http.MethodGet, reference, http.StatusOK)
	err = r.fetch(ctx, "read "+reference, c, func(response *http.Response) error {
		data, err := readAll(response, MaxManifest)
		if err != nil {
			return err
		}
		// A page that announces maintenance may well come with 200.
		if !jsontext.Value(data).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) {
			return fmt.Errorf("%w: the answer is no manifest", ErrCorrupt)
		}
		found = new(Describe(KindOf(data), data))
		return nil
	})
	return found, err
}

// Manifest reads the manifest with a digest.
func (r *Repository) Manifest(ctx context.Context, digest v1.Hash) (data []byte, err error) {
	c := manifestCall(http.MethodGet, digest.String(), http.StatusOK)
	err = r.fetch(ctx, "read the manifest "+digest.String(), c, func(response *http.Response) error {
		data, err = readAll(response, MaxManifest)
		if err != nil {
			return err
		}
		return Check(digest, data)
	})
	return data, err
}

// PutManifest stores a manifest, under a tag unless that is empty. All that it refers to must be there.
func (r *Repository) PutManifest(ctx context.Context, tag string, manifest v1.Descriptor, data []byte) error {
	if tag == "" {
		tag = manifest.Digest.String()
	}
	return r.retry(ctx, "write "+tag, func() error {
		c := call{
			method:  http.MethodPut,
			path:    "manifests/" + tag,
			actions: pullAndPush,
			header:  http.Header{"Content-Type": {string(manifest.MediaType)}},
			body:    bytes.NewReader(data),
			size:    int64(len(data)),
			accept:  []int{http.StatusCreated, http.StatusOK, http.StatusAccepted},
		}
		return r.once(ctx, c, func(response *http.Response) error {
			stored, err := v1.NewHash(response.Header.Get("Docker-Content-Digest"))
			if err == nil && stored.Algorithm == manifest.Digest.Algorithm && stored != manifest.Digest {
				return fmt.Errorf("%w: %s was stored as %s", ErrCorrupt, manifest.Digest, stored)
			}
			return nil
		})
	})
}

// Untag removes one tag and nothing else. It reports false if the registry has no way to.
func (r *Repository) Untag(ctx context.Context, tag string) (bool, error) {
	err := r.delete(ctx, tag)
	refusals := []int{http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented}
	if slices.Contains(refusals, refusal(err)) {
		return false, nil
	}
	return err == nil, err
}

// Delete removes a manifest, and with it every tag that is on it.
func (r *Repository) Delete(ctx context.Context, digest v1.Hash) error {
	err := r.delete(ctx, digest.String())
	switch refusal(err) {
	case http.StatusNotFound:
		return nil
	case http.StatusBadRequest, http.StatusMethodNotAllowed:
		return fmt.Errorf("%w; deletion is turned off in the registry, or it has none: GHCR, for one, answers 405 to every delete", err)
	}
	return err
}

func (r *Repository) delete(ctx context.Context, reference string) error {
	c := call{
		method:  http.MethodDelete,
		path:    "manifests/" + reference,
		actions: "pull,push,delete",
		accept:  []int{http.StatusAccepted, http.StatusOK, http.StatusNoContent},
	}
	err := r.fetch(ctx, "delete "+reference, c, nil)
	if errors.Is(err, errNoToken) && Status(err) == http.StatusBadRequest {
		// Quay knows no such action, and lets those delete who may push.
		c.actions = pullAndPush
		err = r.fetch(ctx, "delete "+reference, c, nil)
	}
	return err
}
