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
	"os"

	client "github.com/canonical/lxd/client"
	"github.com/canonical/lxd/shared/api"
	"github.com/canonical/lxd/shared/ioprogress"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lib/parallel"
	"github.com/trueup-dev/trueup/modules/lib/progress"
)

func applyImage(ctx context.Context, at site, spec *imageSpec, step *imageStep) (modules.Outputs, error) {
	for _, name := range step.Unalias {
		if err := at.do(ctx, http.MethodDelete, aliasPath(name), nil); err != nil {
			return nil, err
		}
	}
	for _, fingerprint := range step.Delete {
		if err := at.do(ctx, http.MethodDelete, images.path(fingerprint), nil); err != nil {
			return nil, err
		}
	}
	return nil, step.store(ctx, at, spec)
}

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
			return staleOnConflict(err, "the image", false)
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
			return staleOnConflict(err, "the alias "+a.Name, false)
		}
	}
	return nil
}

// importing holds a lock for each fingerprint, since LXD refuses an image that it is already importing.
var importing parallel.Locks

// fetch brings an image to a site, unless it has just arrived for another resource.
func (o *offer) fetch(ctx context.Context, at site) error {
	if o == nil {
		return nil
	}
	lock := importing.Of(o.Fingerprint)
	lock.Lock()
	defer lock.Unlock()
	if _, err := at.get(ctx, images.path(o.Fingerprint), &api.Image{}); !lxdconn.IsNotFound(err) {
		return err
	}
	server, err := at.open(ctx)
	if err != nil {
		return err
	}
	switch {
	case o.Relay != nil:
		return o.await(ctx, server)(o.relay(ctx, at.through(o.Relay.Connection).in(o.Relay.Project), server))
	case o.Pull == nil:
		return o.await(ctx, server)(o.push(ctx, at, server))
	case o.Carried:
		return o.await(ctx, server)(o.carry(ctx, at, server))
	}
	err = o.await(ctx, server)(server.Start(ctx, lxdconn.Request{Method: http.MethodPost, Path: images.collection, Body: api.ImagesPost{Source: o.Pull}}))
	if err == nil || ctx.Err() != nil {
		return err
	}
	// LXD remembers a stream's index for an hour, and so cannot get an image that is newer.
	return o.await(ctx, server)(o.carry(ctx, at, server))
}

// await gives what waits for an import that has been started, and checks that it brought this image.
func (o *offer) await(ctx context.Context, server *lxdconn.Server) func(*api.Operation, error) error {
	return func(op *api.Operation, err error) error {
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
}

// carry downloads an image that the server could not pull, and uploads it.
func (o *offer) carry(ctx context.Context, at site, to *lxdconn.Server) (*api.Operation, error) {
	from, err := lxdconn.ImageServer(ctx, o.Pull.Server, o.Pull.Protocol, o.Pull.Certificate) //nolint:staticcheck // LXD 5 knows no other way
	if err = cmp.Or(err, os.MkdirAll(at.env.CacheDir, 0o700)); err != nil {
		return nil, err
	}
	var files [2]*os.File
	for i := range files {
		if files[i], err = os.CreateTemp(at.env.CacheDir, "lxd-image-"); err != nil {
			return nil, err
		}
		defer files[i].Close()
		if err := os.Remove(files[i].Name()); err != nil { // so that not even a kill leaves it behind
			return nil, err
		}
	}
	got, err := from.GetImageFile(o.Fingerprint, client.ImageFileRequest{
		MetaFile: files[0], RootfsFile: files[1], ProgressHandler: func(data ioprogress.ProgressData) { progress.Report(ctx, data.Text) },
	})
	if err != nil {
		return nil, err
	}
	parts := []part{{io.NewSectionReader(files[0], 0, got.MetaSize), got.MetaSize}}
	if got.RootfsSize > 0 {
		parts = append(parts, part{io.NewSectionReader(files[1], 0, got.RootfsSize), got.RootfsSize})
	}
	return o.send(ctx, to, parts)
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

// part is one of an image's files.
type part struct {
	io.Reader
	size int64
}

func (o *offer) push(ctx context.Context, at site, to *lxdconn.Server) (*api.Operation, error) {
	opener := content.Opener{CacheDir: at.env.CacheDir}
	var parts []part
	for _, file := range o.Files {
		r, err := opener.Open(ctx, file)
		if err != nil {
			return nil, err
		}
		defer r.Close()
		parts = append(parts, part{r, file.Size})
	}
	return o.send(ctx, to, parts)
}

// send uploads a whole image, or its metadata and its root file system.
func (o *offer) send(ctx context.Context, to *lxdconn.Server, parts []part) (*api.Operation, error) {
	send := func(w io.Writer, i int) error {
		_, err := progress.Copy(ctx, w, parts[i], "uploading", parts[i].size)
		return err
	}
	if len(parts) == 1 {
		return upload(ctx, to, "application/octet-stream", func(w io.Writer) error { return send(w, 0) })
	}
	names, rootfs := []string{"metadata", "rootfs"}, bufio.NewReader(parts[1].Reader)
	parts[1].Reader = rootfs
	if magic, _ := rootfs.Peek(4); o.Type == virtualMachine || string(magic) == "QFI\xfb" { // a qcow2 disk
		names[1] = "rootfs.img"
	}
	layout := multipart.NewWriter(nil)
	return upload(ctx, to, layout.FormDataContentType(), func(w io.Writer) error {
		form := multipart.NewWriter(w)
		err := form.SetBoundary(layout.Boundary())
		for i, name := range names {
			field, fieldErr := form.CreateFormFile(name, name)
			if err = cmp.Or(err, fieldErr); err == nil {
				err = send(field, i)
			}
		}
		return errors.Join(err, form.Close())
	})
}

// upload posts what write streams as an image.
func upload(ctx context.Context, to *lxdconn.Server, contentType string, write func(io.Writer) error) (*api.Operation, error) {
	r, w := io.Pipe()
	defer r.CloseWithError(io.ErrClosedPipe)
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
