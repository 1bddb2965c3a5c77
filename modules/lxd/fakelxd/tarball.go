package fakelxd

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/canonical/lxd/shared/api"
	"gopkg.in/yaml.v3"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// Image writes an image for the fake. Like testbed.BusyboxImage, it has the users root and app, and its /etc/release
// and `release` property tell it from others. It has no programs, since those are the server's.
func Image(t testing.TB, release string) testbed.Busybox {
	t.Helper()
	metadata := fmt.Sprintf("architecture: %s\ncreation_date: 1700000000\nproperties: {os: busybox, release: %q}\n", architecture(), release)
	whole := map[string]string{"metadata.yaml": metadata}
	rootfs := map[string]string{
		"etc/":        "",
		"etc/passwd":  "root:x:0:0::/root:/bin/sh\napp:x:1000:1001::/tmp:/bin/sh\n",
		"etc/release": release,
		"root/":       "",
		"tmp/":        "",
	}
	for name, text := range rootfs {
		whole["rootfs/"+name] = text
	}
	return testbed.Busybox{
		Whole:    writeTarball(t, "whole.tar", whole),
		Metadata: writeTarball(t, "metadata.tar", map[string]string{"metadata.yaml": metadata}),
		Rootfs:   writeTarball(t, "rootfs.tar", rootfs),
	}
}

// writeTarball gives the path of a new archive. A name that ends in a slash is a folder.
func writeTarball(t testing.TB, base string, entries map[string]string) string {
	var data bytes.Buffer
	archive := tar.NewWriter(&data)
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		testbed.Must(t, archive.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(entries[name]))}))
		_, err := io.WriteString(archive, entries[name])
		testbed.Must(t, err)
	}
	testbed.Must(t, archive.Close())
	file := filepath.Join(t.TempDir(), base)
	testbed.Write(t, file, data.String(), 0o644)
	return file
}

// readUpload reads an image that is one tarball, or a form with its metadata and its root file system.
func readUpload(r *request) (*storedImage, error) {
	mediaType, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type")) // without one it is a tarball
	if mediaType == "multipart/form-data" {
		return readSplitImage(multipart.NewReader(bytes.NewReader(r.body), parameters["boundary"]))
	}
	stored, err := unpackImage(r.body, r.body, "/rootfs")
	if err != nil {
		return nil, err
	}
	stored.Fingerprint = fmt.Sprintf("%x", sha256.Sum256(r.body))
	stored.tarball = r.body
	return stored, nil
}

func readSplitImage(form *multipart.Reader) (*storedImage, error) {
	parts := map[string][]byte{}
	for range 2 {
		part, err := form.NextPart()
		if err != nil {
			return nil, err
		}
		parts[part.FormName()], err = io.ReadAll(part)
		if err != nil {
			return nil, err
		}
	}
	stored, err := unpackImage(parts["metadata"], parts["rootfs"], "")
	if err != nil {
		return nil, err
	}
	stored.Fingerprint = fmt.Sprintf("%x", sha256.Sum256(slices.Concat(parts["metadata"], parts["rootfs"])))
	return stored, nil
}

// unpackImage reads an image's description from one tarball, and its files from a folder of another.
func unpackImage(metadataTarball, rootfsTarball []byte, root string) (*storedImage, error) {
	described, err := unpack(metadataTarball, "")
	if err != nil {
		return nil, err
	}
	if described["/metadata.yaml"] == nil {
		return nil, refusal("Metadata tarball is missing metadata.yaml")
	}
	var metadata api.ImageMetadata
	if err := yaml.Unmarshal(described["/metadata.yaml"].Data, &metadata); err != nil {
		return nil, err
	}
	files, err := unpack(rootfsTarball, root)
	if err != nil {
		return nil, err
	}
	stored := &storedImage{files: files}
	stored.Type = "container"
	stored.Architecture = metadata.Architecture
	stored.Properties = metadata.Properties
	stored.Profiles = []string{defaultName}
	return stored, nil
}

// unpack reads what is below a folder of a tarball.
func unpack(tarball []byte, root string) (fileSystem, error) {
	files := emptyFileSystem()
	archive := tar.NewReader(bytes.NewReader(tarball))
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		}
		if err != nil {
			return nil, err
		}
		data, err := io.ReadAll(archive)
		if err != nil {
			return nil, err
		}
		name, isBelow := strings.CutPrefix(path.Join("/", header.Name), root+"/")
		if isBelow {
			files["/"+name] = &file{Mode: header.FileInfo().Mode(), Data: data, Target: header.Linkname}
		}
	}
}
