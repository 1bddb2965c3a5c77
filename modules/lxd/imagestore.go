package lxd

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"sync"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lib/progress"
)

// store imports the image, and only then points each alias at it, in one write, so that no alias is ever missing.
func (step *imageStep) store(ctx context.Context, at site, spec *imageSpec) error {
	if err := step.Import.fetch(ctx, at); err != nil {
		return err
	}
	if step.Flags {
		var image api.Image
		etag, err := at.get(ctx, images.path(step.Fingerprint), &image)
		if spec.setFlags(&image); err == nil {
			err = at.send(ctx, lxdconn.Request{Method: http.MethodPut, Path: images.path(step.Fingerprint), Body: image.Writable(), ETag: etag})
		}
		if err != nil {
			return staleOnConflict(err, "the image")
		}
	}
	for _, a := range step.Aliases {
		request := lxdconn.Request{
			Method: http.MethodPost, Path: "images/aliases", ETag: a.ETag,
			Body: api.ImageAliasesEntry{Name: a.Name, Description: a.Description, Target: step.Fingerprint},
		}
		if a.ETag != "" {
			request.Method, request.Path = http.MethodPut, aliasPath(a.Name)
		}
		if err := at.send(ctx, request); err != nil {
			return staleOnConflict(err, "the alias "+a.Name)
		}
	}
	return nil
}

// staleOnConflict has a resource planned again, after writes that may have changed something.
func staleOnConflict(err error, what string) error {
	if !conflict(err) {
		return err
	}
	failure := modules.AsFailure(stale(what))
	failure.Untouched = false
	return failure
}

// importing holds a lock for each fingerprint, since LXD refuses an image that it is already importing.
var importing memo[*sync.Mutex]

// fetch brings an image to a site, unless it has just arrived for another resource.
func (o *offer) fetch(ctx context.Context, at site) error {
	if o == nil {
		return nil
	}
	lock, _ := importing.get(o.Fingerprint, func() (*sync.Mutex, error) { return new(sync.Mutex), nil })
	lock.Lock()
	defer lock.Unlock()
	if _, err := at.get(ctx, images.path(o.Fingerprint), &api.Image{}); !lxdconn.IsNotFound(err) {
		return err
	}
	server, err := at.open(ctx)
	if err != nil {
		return err
	}
	var op *api.Operation
	switch {
	case o.Pull != nil:
		op, err = server.Start(ctx, lxdconn.Request{Method: http.MethodPost, Path: images.collection, Body: api.ImagesPost{Source: o.Pull}})
	case o.Relay != nil:
		op, err = o.relay(ctx, at.through(o.Relay.Connection).in(o.Relay.Project), server)
	default:
		op, err = o.push(ctx, at, server)
	}
	if err == nil {
		op, err = server.Wait(ctx, op)
	}
	if err != nil {
		return fmt.Errorf("cannot import the image: %w", err)
	}
	if got, _ := op.Metadata["fingerprint"].(string); got != o.Fingerprint {
		return &modules.Failure{Message: fmt.Sprintf("the source was to hold the image %s, but gave %s", o.Fingerprint, got), Stale: true}
	}
	return nil
}

func (o *offer) relay(ctx context.Context, origin site, to *lxdconn.Server) (*api.Operation, error) {
	from, err := origin.open(ctx)
	if err != nil {
		return nil, err
	}
	// LXD exports an image in the form in which it imports one.
	exported, err := from.Stream(ctx, http.MethodGet, images.path(o.Fingerprint)+"/export", "", nil)
	if err != nil {
		return nil, err
	}
	defer exported.Body.Close()
	return upload(ctx, to, exported.Header.Get("Content-Type"), func(w io.Writer) error {
		_, err := progress.Copy(ctx, w, exported.Body, "copying", exported.ContentLength)
		return err
	})
}

func (o *offer) push(ctx context.Context, at site, to *lxdconn.Server) (*api.Operation, error) {
	opener := content.Opener{CacheDir: at.env.CacheDir}
	var files []*bufio.Reader
	for _, file := range o.Files {
		r, err := opener.Open(ctx, file)
		if err != nil {
			return nil, err
		}
		defer r.Close()
		files = append(files, bufio.NewReader(r))
	}
	send := func(w io.Writer, i int) error {
		_, err := progress.Copy(ctx, w, files[i], "uploading", o.Files[i].Size)
		return err
	}
	if len(files) == 1 {
		return upload(ctx, to, "application/octet-stream", func(w io.Writer) error { return send(w, 0) })
	}
	names := []string{"metadata", "rootfs"}
	if magic, _ := files[1].Peek(4); o.Type == virtualMachine || string(magic) == "QFI\xfb" {
		names[1] = "rootfs.img"
	}
	layout := multipart.NewWriter(nil)
	return upload(ctx, to, layout.FormDataContentType(), func(w io.Writer) error {
		form := multipart.NewWriter(w)
		err := form.SetBoundary(layout.Boundary())
		for i, name := range names {
			part, partErr := form.CreateFormFile(name, name)
			if err = cmp.Or(err, partErr); err == nil {
				err = send(part, i)
			}
		}
		return errors.Join(err, form.Close())
	})
}

// upload posts what write streams as an image.
func upload(ctx context.Context, to *lxdconn.Server, contentType string, write func(io.Writer) error) (*api.Operation, error) {
	r, w := io.Pipe()
	defer r.Close()
	go func() { w.CloseWithError(write(w)) }()
	response, err := to.Stream(ctx, http.MethodPost, images.collection, contentType, r)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var answer api.Response
	if err := json.UnmarshalRead(response.Body, &answer); err != nil {
		return nil, err
	}
	return answer.MetadataAsOperation()
}
