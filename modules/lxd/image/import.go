package image

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"

	lxdclient "github.com/canonical/lxd/client"
	"github.com/canonical/lxd/shared"
	"github.com/canonical/lxd/shared/api"
	"github.com/canonical/lxd/shared/ioprogress"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lib/parallel"
	"github.com/trueup-dev/trueup/modules/lib/progress"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// Import is an image that a source holds, and the way to get it. One of Files, Pull and CopyFrom is set.
type Import struct {
	Fingerprint string `json:"fingerprint"`
	Type        string `json:"type,omitempty"`
	// Files are uploaded: a whole image, or its metadata and its root file system.
	Files []*content.Content `json:"files,omitempty"`
	Pull  *Pull              `json:"pull,omitzero"`
	// CopyFrom is another project, from which the image is streamed through this process.
	CopyFrom *project.Location `json:"copy_from,omitzero"`
}

// Pull is an image that comes from a public server.
type Pull struct {
	From project.ImageServer `json:"from"`
	// Name is its alias or its fingerprint there.
	Name string `json:"name"`
	// Registry and ThroughHost are those of its Route.
	Registry    string `json:"registry,omitempty"`
	ThroughHost bool   `json:"through_host,omitzero"`
}

// requireArchive fails if the import is a file of this host that LXD could not unpack.
func (i *Import) requireArchive(ctx context.Context, client project.Client) error {
	if i.Files == nil {
		return nil
	}
	first := i.Files[0]
	if first.File == "" || first.URL != "" {
		return nil
	}
	opener := content.Opener{CacheDir: client.Env().CacheDir}
	defer opener.Close()
	reader, err := opener.Open(ctx, first)
	if err != nil {
		return err
	}
	defer reader.Close()
	if _, _, _, err := shared.DetectCompressionFile(reader); err != nil {
		return modules.Fail("source.file", "%s is no archive; give the tarball of an image, as `%s image export` writes it",
			first.File, client.Product(ctx).Client)
	}
	return nil
}

// importing holds a lock for each fingerprint, since LXD refuses an image that it is already importing.
var importing parallel.Locks

// Run brings the image to a project, unless it has just arrived for another resource.
func (i *Import) Run(ctx context.Context, client project.Client) error {
	lock := importing.Of(i.Fingerprint)
	lock.Lock()
	defer lock.Unlock()
	if _, _, err := readImage(ctx, client, i.Fingerprint); !lxdconn.IsNotFound(err) {
		return err
	}
	switch {
	case i.CopyFrom != nil:
		return i.runWith(ctx, client, i.startCopy)
	case i.Pull == nil:
		return i.runWith(ctx, client, i.startFiles)
	case i.Pull.ThroughHost:
		return i.runWith(ctx, client, i.startThroughHost)
	}
	err := i.runWith(ctx, client, i.startPull)
	if err == nil || ctx.Err() != nil {
		return err
	}
	// LXD remembers a stream's index for an hour, and so cannot pull an image that is newer.
	return i.runWith(ctx, client, i.startThroughHost)
}

// starter is one way to begin an import into a client's project. The server is that client's.
type starter func(ctx context.Context, client project.Client, server *lxdconn.Server) (*api.Operation, error)

// runWith begins an import, waits for it, and checks that it has brought this image.
func (i *Import) runWith(ctx context.Context, client project.Client, start starter) error {
	server, err := client.Open(ctx)
	if err != nil {
		return err
	}
	op, err := start(ctx, client, server)
	if err == nil {
		op, err = server.Wait(ctx, op)
	}
	if err != nil {
		return fmt.Errorf("cannot import the image: %w", err)
	}
	got, _ := op.Metadata["fingerprint"].(string)
	if got != i.Fingerprint {
		return wrongImage(i.Fingerprint, got)
	}
	return nil
}

// wrongImage is the failure of an import whose source has changed since the plan.
func wrongImage(planned, got string) error {
	return &modules.Failure{Message: fmt.Sprintf("the source was to hold the image %s, but gave %s", planned, got), Stale: true}
}

// startPull has the server fetch the image.
//
//nolint:staticcheck // LXD 5 knows no other way to name a server
func (i *Import) startPull(ctx context.Context, client project.Client, server *lxdconn.Server) (*api.Operation, error) {
	source := &api.ImagesPostSource{
		ImageSource: api.ImageSource{
			Server:        i.Pull.From.Address,
			Protocol:      i.Pull.From.ProtocolFor(client.Product(ctx)),
			Certificate:   i.Pull.From.Certificate,
			ImageType:     i.Type,
			ImageRegistry: i.Pull.Registry,
		},
		Type:        api.SourceTypeImage,
		Mode:        "pull",
		Fingerprint: i.Pull.Name,
		Project:     i.Pull.From.Project,
	}
	return server.Start(ctx, lxdconn.Request{
		Method: http.MethodPost,
		Path:   project.Images.Collection,
		Body:   api.ImagesPost{Source: source},
	})
}

// startThroughHost downloads an image that the server cannot pull, and uploads it.
func (i *Import) startThroughHost(ctx context.Context, client project.Client, server *lxdconn.Server) (*api.Operation, error) {
	from, err := i.Pull.From.Open(ctx)
	if err != nil {
		return nil, err
	}
	metadata, err := unnamedFile(client.Env().CacheDir)
	if err != nil {
		return nil, err
	}
	defer metadata.Close()
	rootfs, err := unnamedFile(client.Env().CacheDir)
	if err != nil {
		return nil, err
	}
	defer rootfs.Close()
	got, err := from.GetImageFile(i.Fingerprint, lxdclient.ImageFileRequest{
		MetaFile:        metadata,
		RootfsFile:      rootfs,
		ProgressHandler: func(data ioprogress.ProgressData) { progress.Report(ctx, data.Text) },
	})
	if err != nil {
		return nil, err
	}
	parts := []part{{io.NewSectionReader(metadata, 0, got.MetaSize), got.MetaSize}}
	if got.RootfsSize > 0 {
		parts = append(parts, part{io.NewSectionReader(rootfs, 0, got.RootfsSize), got.RootfsSize})
	}
	return uploadParts(ctx, server, i.Type, parts)
}

// unnamedFile makes a temporary file that has no name, so that not even a kill leaves it behind.
func unnamedFile(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(dir, "lxd-image-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// startCopy streams the image from another project. LXD exports an image in the form in which it imports one.
func (i *Import) startCopy(ctx context.Context, client project.Client, server *lxdconn.Server) (*api.Operation, error) {
	from, err := client.Via(i.CopyFrom.Connection).In(i.CopyFrom.Project).Open(ctx)
	if err != nil {
		return nil, err
	}
	exported, err := from.Stream(ctx, http.MethodGet, project.Images.Path(i.Fingerprint)+"/export", "", nil)
	if err != nil {
		return nil, err
	}
	defer exported.Body.Close()
	return upload(ctx, server, exported.Header.Get("Content-Type"), func(w io.Writer) error {
		_, err := progress.Copy(ctx, w, exported.Body, "copying", exported.ContentLength)
		return err
	})
}

// startFiles uploads files of this host, or of a URL.
func (i *Import) startFiles(ctx context.Context, client project.Client, server *lxdconn.Server) (*api.Operation, error) {
	opener := content.Opener{CacheDir: client.Env().CacheDir}
	var parts []part
	for _, file := range i.Files {
		reader, err := opener.Open(ctx, file)
		if err != nil {
			return nil, err
		}
		defer reader.Close()
		parts = append(parts, part{reader, file.Size})
	}
	return uploadParts(ctx, server, i.Type, parts)
}
