package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/trueup-dev/trueup/modules/lib/registry"
)

const user = 65532

type blob struct {
	v1.Descriptor
	data []byte
}

// document spells one of the library's types, whose tags are meant for the first encoding/json.
func document[T v1.ConfigFile | v1.Manifest | v1.IndexManifest](kind types.MediaType, value T) blob {
	data, _ := json.Marshal(value) // none of them has a field that can fail
	return blob{registry.Describe(kind, data), data}
}

// image has a manifest for each platform. It holds no time, so the same programs give the same digest.
type image struct{ blobs, manifests []blob }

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
		h := &tar.Header{Typeflag: tar.TypeReg, Name: m.name, Mode: m.mode, Uid: m.owner, Size: int64(len(m.data)), ModTime: time.Unix(0, 0)}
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

func (i *image) addPlatform(arch, version string, program, authorities []byte) error {
	var members []member
	for _, dir := range strings.Fields("etc/ etc/ssl/ etc/ssl/certs/ usr/ usr/bin/ var/ var/lib/") {
		members = append(members, member{name: dir, mode: 0o755})
	}
	members = append(members,
		member{name: "etc/group", mode: 0o644, data: []byte("root:x:0:\ntrueup:x:65532:\n")},
		member{name: "etc/os-release", mode: 0o644, data: []byte("ID=trueup\nNAME=trueup\n")},
		member{name: "etc/passwd", mode: 0o644, data: []byte("root:x:0:0::/:/sbin/nologin\ntrueup:x:65532:65532::/var/lib/trueup:/sbin/nologin\n")},
		member{name: "etc/ssl/certs/ca-certificates.crt", mode: 0o644, data: authorities},
		member{name: "tmp/", mode: 0o1777},
		member{name: "usr/bin/trueup", mode: 0o755, data: program},
		// OpenShift gives a container any user, in the group 0.
		member{name: "var/lib/trueup/", mode: 0o770, owner: user},
	)
	var plain, packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	if err := errors.Join(writeTar(io.MultiWriter(&plain, zipped), members), zipped.Close()); err != nil {
		return err
	}
	layer := blob{registry.Describe(types.OCILayer, packed.Bytes()), packed.Bytes()}
	config := document(types.OCIConfigJSON, v1.ConfigFile{
		OS: "linux", Architecture: arch, Created: v1.Time{Time: time.Unix(0, 0).UTC()},
		RootFS: v1.RootFS{Type: "layers", DiffIDs: []v1.Hash{registry.Describe("", plain.Bytes()).Digest}},
		Config: v1.Config{
			Entrypoint: []string{"/usr/bin/trueup"}, User: "65532:65532", WorkingDir: "/var/lib/trueup",
			Env:    []string{"PATH=/usr/bin", "HOME=/var/lib/trueup", "TRUEUP_STATE_DIR=/var/lib/trueup/state", "TRUEUP_CACHE_DIR=/var/lib/trueup/cache"},
			Labels: map[string]string{"org.opencontainers.image.title": "trueup", "org.opencontainers.image.version": version},
		},
	})
	manifest := document(types.OCIManifestSchema1, v1.Manifest{
		SchemaVersion: 2, MediaType: types.OCIManifestSchema1, Config: config.Descriptor, Layers: []v1.Descriptor{layer.Descriptor},
	})
	manifest.Platform = &v1.Platform{OS: "linux", Architecture: arch}
	i.blobs, i.manifests = append(i.blobs, layer, config), append(i.manifests, manifest)
	return nil
}

func indexOf(manifests ...blob) blob {
	index := v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex}
	for _, m := range manifests {
		index.Manifests = append(index.Manifests, m.Descriptor)
	}
	return document(types.OCIImageIndex, index)
}

func (i *image) index() blob { return indexOf(i.manifests...) }

// write gives the image as an OCI layout in a tar archive.
func (i *image) write(w io.Writer) error {
	index := i.index()
	index.Annotations = map[string]string{"org.opencontainers.image.ref.name": "trueup"}
	members := []member{
		{name: "oci-layout", mode: 0o644, data: []byte(`{"imageLayoutVersion":"1.0.0"}`)},
		{name: "index.json", mode: 0o644, data: indexOf(index).data},
		{name: "blobs/", mode: 0o755},
		{name: "blobs/sha256/", mode: 0o755},
	}
	for _, b := range slices.Concat(i.blobs, i.manifests, []blob{index}) {
		members = append(members, member{name: "blobs/sha256/" + b.Digest.Hex, mode: 0o644, data: b.data})
	}
	return writeTar(w, members)
}
