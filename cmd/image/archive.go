package main

import (
	"archive/tar"
	"io"
	"slices"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
)

// member is a file of an archive, or a folder if its name ends in a slash.
type member struct {
	name  string
	mode  int64
	owner int
	data  []byte
}

func writeTar(w io.Writer, members []member) error {
	archive := tar.NewWriter(w)
	for _, m := range members {
		h := &tar.Header{
			Typeflag: tar.TypeReg,
			Name:     m.name,
			Mode:     m.mode,
			Uid:      m.owner,
			Size:     int64(len(m.data)),
			ModTime:  time.Unix(0, 0),
		}
		if strings.HasSuffix(m.name, "/") {
			h.Typeflag = tar.TypeDir
		}
		if err := archive.WriteHeader(h); err != nil {
			return err
		}
		if _, err := archive.Write(m.data); err != nil {
			return err
		}
	}
	return archive.Close()
}

// writeLayout writes an index and its contents as an OCI layout in a tar archive.
func writeLayout(w io.Writer, index v1.ImageIndex, c *contents) error {
	top := mutate.AppendManifests(empty.Index, mutate.IndexAddendum{
		Add:        index,
		Descriptor: v1.Descriptor{Annotations: map[string]string{"org.opencontainers.image.ref.name": "trueup"}},
	})
	listing, err := top.RawManifest()
	if err != nil {
		return err
	}
	members := []member{
		{name: "oci-layout", mode: 0o644, data: []byte(`{"imageLayoutVersion":"1.0.0"}`)},
		{name: "index.json", mode: 0o644, data: listing},
		{name: "blobs/", mode: 0o755},
		{name: "blobs/sha256/", mode: 0o755},
	}
	for _, b := range slices.Concat(c.blobs, c.manifests, []blob{c.index}) {
		members = append(members, member{name: "blobs/sha256/" + b.Digest.Hex, mode: 0o644, data: b.data})
	}
	return writeTar(w, members)
}
