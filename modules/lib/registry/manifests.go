package registry

import (
	"bytes"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// MaxManifest is the size of the largest manifest that is read.
const MaxManifest = 16 << 20

// ErrNoRepository says that a repository does not exist, which a registry may also say of one that has no tags yet.
var ErrNoRepository = errors.New("the repository does not exist")

// Repository is one repository of a registry. Its methods may be called concurrently.
// Only a 404 is ever taken for absence.
type Repository struct {
	name   name.Repository
	host   *host
	noExec bool
}

func (r *Repository) String() string { return r.name.Name() }

func manifestCall(method, reference string, accept ...int) call {
	kinds := []string{
		string(types.OCIImageIndex), string(types.OCIManifestSchema1), string(types.DockerManifestList), string(types.DockerManifestSchema2),
	}
	return call{method: method, path: "manifests/" + reference, actions: "pull", header: http.Header{"Accept": {strings.Join(kinds, ", ")}}, accept: accept}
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

// Resolve describes the manifest that a tag or a digest names, or gives nil if there is none.
// It takes one HEAD request, which registries do not count as a pull.
func (r *Repository) Resolve(ctx context.Context, reference string) (found *v1.Descriptor, err error) {
	complete := true
	err = r.fetch(ctx, "look up "+reference, manifestCall(http.MethodHead, reference, http.StatusOK, http.StatusNotFound), func(response *http.Response) error {
		if response.StatusCode == http.StatusOK {
			digest, err := v1.NewHash(response.Header.Get("Docker-Content-Digest"))
			found, complete = &v1.Descriptor{MediaType: mediaType(response), Size: response.ContentLength, Digest: digest}, err == nil && response.ContentLength > 0
		}
		return nil
	})
	if err == nil && !complete {
		err = r.fetch(ctx, "read "+reference, manifestCall(http.MethodGet, reference, http.StatusOK), func(response *http.Response) error {
			data, err := readAll(response, MaxManifest)
			found = new(Describe(mediaType(response), data))
			return err
		})
	}
	if err != nil {
		return nil, err
	}
	return found, nil
}

// Manifest reads the manifest with a digest.
func (r *Repository) Manifest(ctx context.Context, digest v1.Hash) (data []byte, err error) {
	err = r.fetch(ctx, "read the manifest "+digest.String(), manifestCall(http.MethodGet, digest.String(), http.StatusOK), func(response *http.Response) error {
		if data, err = readAll(response, MaxManifest); err != nil {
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
		return r.once(ctx, call{
			method: http.MethodPut, path: "manifests/" + tag, actions: "pull,push", header: http.Header{"Content-Type": {string(manifest.MediaType)}},
			body: bytes.NewReader(data), size: int64(len(data)), accept: []int{http.StatusCreated, http.StatusOK, http.StatusAccepted},
		}, func(response *http.Response) error {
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
	if slices.Contains(refusals, Status(err)) {
		return false, nil
	}
	return err == nil, err
}

// Delete removes a manifest, and with it every tag that is on it.
func (r *Repository) Delete(ctx context.Context, digest v1.Hash) error {
	err := r.delete(ctx, digest.String())
	switch Status(err) {
	case http.StatusNotFound:
		return nil
	case http.StatusMethodNotAllowed:
		return fmt.Errorf("%w; deletion is turned off in the registry", err)
	}
	return err
}

func (r *Repository) delete(ctx context.Context, reference string) error {
	accept := []int{http.StatusAccepted, http.StatusOK, http.StatusNoContent}
	return r.fetch(ctx, "delete "+reference, call{method: http.MethodDelete, path: "manifests/" + reference, actions: "pull,push,delete", accept: accept}, nil)
}

// Tags lists the tags, sorted.
func (r *Repository) Tags(ctx context.Context) ([]string, error) {
	var tags []string
	found, err := r.list(ctx, "list the tags", fmt.Sprint("tags/list?n=", pageSize), func(p page) { tags = append(tags, p.Tags...) })
	if err == nil && !found {
		err = ErrNoRepository
	}
	slices.Sort(tags)
	return slices.Compact(tags), err
}

// Referrers lists the manifests whose subject is a digest, and reports whether the registry keeps such lists.
func (r *Repository) Referrers(ctx context.Context, subject v1.Hash) (all []v1.Descriptor, kept bool, err error) {
	kept, err = r.list(ctx, "list the referrers of "+subject.String(), "referrers/"+subject.String(), func(p page) { all = append(all, p.Manifests...) })
	if slices.Contains([]int{http.StatusBadRequest, http.StatusMethodNotAllowed, http.StatusNotAcceptable, http.StatusNotImplemented}, Status(err)) && !kept {
		return nil, false, nil
	}
	return all, kept, err
}

const pageSize = 1000

type page struct {
	Tags      []string        `json:"tags"`
	Manifests []v1.Descriptor `json:"manifests"`
}

// list reads every page of a listing, and reports whether it exists.
func (r *Repository) list(ctx context.Context, what, path string, add func(page)) (found bool, err error) {
	c := call{method: http.MethodGet, path: path, actions: "pull", accept: []int{http.StatusOK, http.StatusNotFound}}
	for seen := map[string]bool{}; ; {
		var next *url.URL
		err := r.fetch(ctx, what, c, func(response *http.Response) error {
			if response.StatusCode == http.StatusNotFound {
				return nil
			}
			data, err := readAll(response, 64<<20)
			if err != nil {
				return err
			}
			var p page
			if err := json.Unmarshal(data, &p); err != nil {
				return fmt.Errorf("%w: %w", ErrCorrupt, err)
			}
			if next, err = nextPage(response); next != nil && seen[next.String()] {
				return errors.New("its pages go in a circle")
			}
			// A registry need not link to the next page. One that ignores the request for it repeats the page, which ends the listing.
			if next == nil && len(p.Tags) == pageSize {
				after := *response.Request.URL
				if after.RawQuery = fmt.Sprintf("n=%d&last=%s", pageSize, url.QueryEscape(p.Tags[pageSize-1])); !seen[after.String()] {
					next = &after
				}
			}
			add(p)
			found = true
			return err
		})
		if err != nil || next == nil {
			return found, err
		}
		// A later page that is missing would make the listing short, not empty.
		c.url, c.accept, seen[next.String()] = next, []int{http.StatusOK}, true
	}
}

func nextPage(response *http.Response) (*url.URL, error) {
	for _, link := range strings.Split(strings.Join(response.Header.Values("Link"), ","), "<")[1:] {
		if address, parameters, _ := strings.Cut(link, ">"); strings.Contains(parameters, "next") {
			return response.Request.URL.Parse(address)
		}
	}
	return nil, nil
}
