package registry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// Content is a blob that can be read more than once.
type Content struct {
	v1.Descriptor
	// Open starts a read from the first byte.
	Open func(context.Context) (io.ReadCloser, error)
	// From, if set, is a repository that has the blob. Within one registry it is then linked, not sent.
	From *Repository
}

// Bytes is content that is in memory.
func Bytes(blob v1.Descriptor, data []byte) Content {
	open := func(context.Context) (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(data)), nil
	}
	return Content{Descriptor: blob, Open: open}
}

// HasBlob reports whether the repository has a blob.
func (r *Repository) HasBlob(ctx context.Context, blob v1.Descriptor) (has bool, err error) {
	c := call{
		method:  http.MethodHead,
		path:    "blobs/" + blob.Digest.String(),
		actions: pull,
		accept:  []int{http.StatusOK, http.StatusNotFound},
	}
	err = r.fetch(ctx, "look up the blob "+blob.Digest.String(), c, func(response *http.Response) error {
		has = response.StatusCode == http.StatusOK
		return nil
	})
	return has, err
}

// OpenBlob streams a blob as Verified does. A download that is cut goes on where it stopped.
func (r *Repository) OpenBlob(ctx context.Context, blob v1.Descriptor) (io.ReadCloser, error) {
	if err := r.host.gate.enter(ctx, downloads); err != nil {
		return nil, fmt.Errorf("%s: %w", r, err)
	}
	ctx, cancel := context.WithCancel(ctx)
	d := &download{
		open: func(offset int64) (io.ReadCloser, error) { return r.openBlobAt(ctx, blob.Digest, offset) },
		close: sync.OnceFunc(func() {
			cancel()
			r.host.gate.leave(downloads)
		}),
	}
	body, err := d.open(0)
	if err != nil {
		d.close()
		return nil, err
	}
	d.body = body
	return Verified(d, blob), nil
}

// openBlobAt gives a blob's bytes from an offset on. The request ends with its context.
func (r *Repository) openBlobAt(ctx context.Context, digest v1.Hash, offset int64) (io.ReadCloser, error) {
	c := call{
		method:  http.MethodGet,
		path:    "blobs/" + digest.String(),
		actions: pull,
		accept:  []int{http.StatusOK, http.StatusPartialContent},
	}
	if offset > 0 {
		c.header = http.Header{"Range": {fmt.Sprintf("bytes=%d-", offset)}}
	}
	var body io.ReadCloser
	err := r.retry(ctx, "read the blob "+digest.String(), func() error {
		response, err := r.send(ctx, c) //nolint:bodyclose // the download ends the request by its context
		if err != nil {
			return err
		}
		body = response.Body
		if response.StatusCode == http.StatusPartialContent {
			return nil
		}
		// A registry that knows no ranges sends the blob from its start.
		_, err = io.CopyN(io.Discard, body, offset)
		return err
	})
	return body, err
}

// download is a body that is asked for again, from where it broke, for as long as each request brings something.
type download struct {
	open  func(offset int64) (io.ReadCloser, error)
	close func()
	body  io.ReadCloser
	// start is where the current request began, and offset how much of the blob has been read.
	start, offset int64
}

func (d *download) Read(p []byte) (int, error) {
	n, err := d.body.Read(p)
	d.offset += int64(n)
	if err == nil || errors.Is(err, io.EOF) {
		return n, err
	}
	progressed := d.offset > d.start
	if !progressed || !transient(err) {
		return n, err
	}
	body, err := d.open(d.offset)
	if err != nil {
		return n, err
	}
	d.body = body
	d.start = d.offset
	return n, nil
}

// Close ends the request, and with it the body. An upload may call it during a Read.
func (d *download) Close() error {
	d.close()
	return nil
}

// Consume hands the blob's stream to use. If that comes from a registry and fails in a way that may pass, it does so again.
func (c Content) Consume(ctx context.Context, use func(io.Reader) error) error {
	if c.From == nil {
		return c.stream(ctx, use)
	}
	return c.From.retry(ctx, "copy the blob "+c.Digest.String(), func() error { return c.stream(ctx, use) })
}

func (c Content) stream(ctx context.Context, use func(io.Reader) error) error {
	body, err := c.Open(ctx)
	if err != nil {
		return err
	}
	defer body.Close()
	return use(body)
}

// PutBlob stores a blob, as a stream. A failed upload starts again.
func (r *Repository) PutBlob(ctx context.Context, blob Content) error {
	if err := r.host.gate.enter(ctx, uploads); err != nil {
		return fmt.Errorf("%s: %w", r, err)
	}
	defer r.host.gate.leave(uploads)
	mount := blob.From != nil && blob.From.host == r.host
	return r.retry(ctx, "store the blob "+blob.Digest.String(), func() error {
		session, err := r.startUpload(ctx, blob, mount)
		if err != nil && mount && !transient(err) && Status(err) != http.StatusTooManyRequests {
			// Linking needs rights that sending does not.
			session, err = r.startUpload(ctx, blob, false)
		}
		if err != nil || session == nil {
			return err
		}
		if session.RawQuery != "" {
			session.RawQuery += "&"
		}
		session.RawQuery += "digest=" + url.QueryEscape(blob.Digest.String())
		return r.upload(ctx, session, blob)
	})
}

// upload follows redirects itself, since each takes the stream from its start.
func (r *Repository) upload(ctx context.Context, address *url.URL, blob Content) error {
	c := call{
		method:  http.MethodPut,
		url:     address,
		actions: pullAndPush,
		header:  http.Header{"Content-Type": {"application/octet-stream"}},
		size:    blob.Size,
		accept:  []int{http.StatusCreated, http.StatusNoContent, http.StatusTemporaryRedirect, http.StatusPermanentRedirect},
	}
	for range maxRedirects {
		var redirect *url.URL
		err := blob.stream(ctx, func(body io.Reader) error {
			c.body = body
			if blob.Size == 0 {
				c.body = http.NoBody
			}
			return r.once(ctx, c, func(response *http.Response) (err error) {
				if response.StatusCode >= http.StatusMultipleChoices {
					redirect, err = response.Location()
				}
				return err
			})
		})
		if err != nil || redirect == nil {
			return err
		}
		c.url = redirect
	}
	return errRedirects
}

// startUpload gives the address to send a blob to, or nil if it was linked.
func (r *Repository) startUpload(ctx context.Context, blob Content, mount bool) (session *url.URL, err error) {
	c := call{method: http.MethodPost, path: "blobs/uploads/", actions: pullAndPush, accept: []int{http.StatusAccepted}}
	if mount {
		c.mountFrom = blob.From.name.RepositoryStr()
		c.accept = append(c.accept, http.StatusCreated)
		c.path += "?" + url.Values{"mount": {blob.Digest.String()}, "from": {c.mountFrom}}.Encode()
	}
	err = r.once(ctx, c, func(response *http.Response) (err error) {
		if response.StatusCode == http.StatusAccepted {
			session, err = response.Location()
		}
		return err
	})
	return session, err
}
