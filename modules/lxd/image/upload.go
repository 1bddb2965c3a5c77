package image

import (
	"bufio"
	"context"
	"encoding/json/v2"
	"io"
	"mime/multipart"
	"net/http"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lib/progress"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// qcow2Magic starts the disk of a virtual machine.
const qcow2Magic = "QFI\xfb"

// part is one of an image's files.
type part struct {
	reader io.Reader
	size   int64
}

func (p part) copyTo(ctx context.Context, w io.Writer) error {
	_, err := progress.Copy(ctx, w, p.reader, "uploading", p.size)
	return err
}

func (p part) addTo(ctx context.Context, form *multipart.Writer, name string) error {
	field, err := form.CreateFormFile(name, name)
	if err != nil {
		return err
	}
	return p.copyTo(ctx, field)
}

// uploadParts uploads a whole image, or its metadata and its root file system.
func uploadParts(ctx context.Context, server *lxdconn.Server, imageType string, parts []part) (*api.Operation, error) {
	if len(parts) == 1 {
		return upload(ctx, server, "application/octet-stream", func(w io.Writer) error { return parts[0].copyTo(ctx, w) })
	}
	return uploadSplit(ctx, server, imageType, parts[0], parts[1])
}

// uploadSplit sends two files as a form. LXD tells the image's type by the name of the second.
func uploadSplit(ctx context.Context, server *lxdconn.Server, imageType string, metadata, rootfs part) (*api.Operation, error) {
	buffered := bufio.NewReader(rootfs.reader)
	rootfs.reader = buffered
	magic, _ := buffered.Peek(len(qcow2Magic)) // an error comes again when the file is copied
	rootfsName := "rootfs"
	if imageType == project.VirtualMachine || string(magic) == qcow2Magic {
		rootfsName = "rootfs.img"
	}
	// The request's header needs the boundary before there is a body to write to.
	layout := multipart.NewWriter(nil)
	return upload(ctx, server, layout.FormDataContentType(), func(w io.Writer) error {
		form := multipart.NewWriter(w)
		if err := form.SetBoundary(layout.Boundary()); err != nil {
			return err
		}
		if err := metadata.addTo(ctx, form, "metadata"); err != nil {
			return err
		}
		if err := rootfs.addTo(ctx, form, rootfsName); err != nil {
			return err
		}
		return form.Close()
	})
}

// upload posts what write streams as an image, and gives the operation that imports it.
func upload(ctx context.Context, server *lxdconn.Server, contentType string, write func(io.Writer) error) (*api.Operation, error) {
	reader, writer := io.Pipe()
	defer reader.CloseWithError(io.ErrClosedPipe)
	go func() { writer.CloseWithError(write(writer)) }()
	response, err := server.Stream(ctx, http.MethodPost, project.Images.Collection, contentType, reader)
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
