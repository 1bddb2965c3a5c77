package registry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// Get reads the manifest with a digest, for go-containerregistry to present as an image or an index.
// The result leads to other manifests only. Blobs are read with OpenBlob, which resumes.
func (r *Repository) Get(ctx context.Context, digest v1.Hash) (*remote.Descriptor, error) {
	// The library adds no retries and no login of its own to a transport that it has wrapped already.
	wrapped, err := transport.NewWithContext(ctx, r.name.Registry, authn.Anonymous, roundTripper(r.serveLibrary), nil)
	if err != nil {
		return nil, err
	}
	found, err := remote.Get(r.name.Digest(digest.String()), remote.WithContext(ctx), remote.WithTransport(wrapped))
	failure, ok := errors.AsType[*url.Error](err)
	if ok {
		return nil, failure.Err
	}
	return found, err
}

// serveLibrary is the transport of the library's client. Its reads get the pool's logins, limits and retries.
func (r *Repository) serveLibrary(request *http.Request) (*http.Response, error) {
	response := &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: http.NoBody, Request: request}
	if request.URL.Path == "/v2/" {
		// The pool pings each host once, so the library's own ping is not sent.
		return response, nil
	}
	digest, err := v1.NewHash(strings.TrimPrefix(request.URL.Path, "/v2/"+r.name.RepositoryStr()+"/manifests/"))
	if err != nil || request.Method != http.MethodGet {
		return nil, fmt.Errorf("%s %s: %w", request.Method, request.URL.Path, errors.ErrUnsupported)
	}
	data, err := r.Manifest(request.Context(), digest)
	if err != nil {
		return nil, err
	}
	response.Header.Set("Content-Type", string(KindOf(data)))
	response.Body = io.NopCloser(bytes.NewReader(data))
	return response, nil
}
