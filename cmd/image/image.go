package main

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// user is the id of the account that the container runs as, and of its group.
const user = 65532

// rootFiles lists all that an image holds.
func rootFiles(program, notices, authorities []byte) []member {
	var members []member
	for _, dir := range strings.Fields("etc/ etc/ssl/ etc/ssl/certs/ usr/ usr/bin/ usr/share/ usr/share/licenses/ usr/share/licenses/trueup/ var/ var/lib/") {
		members = append(members, member{name: dir, mode: 0o755})
	}
	return append(members,
		member{name: "etc/group", mode: 0o644, data: []byte("root:x:0:\ntrueup:x:65532:\n")},
		member{name: "etc/os-release", mode: 0o644, data: []byte("ID=trueup\nNAME=trueup\n")},
		member{name: "etc/passwd", mode: 0o644, data: []byte(passwd)},
		member{name: "etc/ssl/certs/ca-certificates.crt", mode: 0o644, data: authorities},
		member{name: "tmp/", mode: 0o1777},
		member{name: "usr/bin/trueup", mode: 0o755, data: program},
		member{name: "usr/share/licenses/trueup/THIRD-PARTY-NOTICES", mode: 0o644, data: notices},
		// OpenShift gives a container any user, in the group 0.
		member{name: "var/lib/trueup/", mode: 0o770, owner: user},
	)
}

const passwd = `root:x:0:0::/:/sbin/nologin
trueup:x:65532:65532::/var/lib/trueup:/sbin/nologin
`

// newLayer compresses the members itself, and once. The library would do it again for each read.
func newLayer(members []member) (v1.Layer, error) {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	if err := errors.Join(writeTar(zipped, members), zipped.Close()); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(packed.Bytes())), nil
	}
	return tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer))
}

// newImage makes the image of one platform. It holds no time, so the same files give the same digest.
func newImage(arch, version string, files []member) (v1.Image, error) {
	layer, err := newLayer(files)
	if err != nil {
		return nil, err
	}
	base := mutate.MediaType(empty.Image, types.OCIManifestSchema1)
	base = mutate.ConfigMediaType(base, types.OCIConfigJSON)
	image, err := mutate.AppendLayers(base, layer)
	if err != nil {
		return nil, err
	}
	layered, err := image.ConfigFile()
	if err != nil {
		return nil, err
	}
	return mutate.ConfigFile(image, &v1.ConfigFile{
		OS:           "linux",
		Architecture: arch,
		Created:      v1.Time{Time: time.Unix(0, 0).UTC()},
		RootFS:       layered.RootFS,
		Config: v1.Config{
			Entrypoint: []string{"/usr/bin/trueup"},
			User:       "65532:65532",
			WorkingDir: "/var/lib/trueup",
			Env: []string{
				"PATH=/usr/bin",
				"HOME=/var/lib/trueup",
				"TRUEUP_STATE_DIR=/var/lib/trueup/state",
				"TRUEUP_CACHE_DIR=/var/lib/trueup/cache",
			},
			Labels: map[string]string{
				"org.opencontainers.image.title":   "trueup",
				"org.opencontainers.image.version": version,
			},
		},
	})
}

// runnable is an image that is no artifact. In an index, the library would give it its configuration's type as an artifactType.
type runnable struct{ v1.Image }

func (runnable) ArtifactType() (string, error) { return "", nil }

// addImage gives an index with one more platform.
func addImage(index v1.ImageIndex, arch string, image v1.Image) v1.ImageIndex {
	return mutate.AppendManifests(index, mutate.IndexAddendum{
		Add:        runnable{image},
		Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}},
	})
}
