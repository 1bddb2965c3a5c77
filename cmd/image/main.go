// Command image builds trueup's container image from its programs, without a container engine. `make image` runs it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"

	"github.com/trueup-dev/trueup/modules/lib/durable"
	"github.com/trueup-dev/trueup/modules/lib/registry"
)

func main() {
	certs := flag.String("certs", "", "the PEM `file` of the authorities that the image trusts")
	version := flag.String("version", "", "the version, for the image's label")
	out := flag.String("out", "", "the OCI archive to write")
	target := flag.String("push", "", "also store the image as `HOST/REPOSITORY:TAG`")
	flag.Parse()
	if err := run(*certs, *version, *out, *target, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func run(certs, version, out, target string, folders []string) error {
	if len(folders) == 0 || out == "" {
		return errors.New("usage: image -certs FILE -out FILE ARCH=FOLDER [ARCH=FOLDER]")
	}
	authorities, err := os.ReadFile(certs)
	if err != nil {
		return fmt.Errorf("%w; name a file of certificate authorities as IMAGE_CERTS", err)
	}
	index, err := build(version, authorities, folders)
	if err != nil {
		return err
	}
	image, err := contentsOf(index)
	if err != nil {
		return err
	}
	write := func(w io.Writer) error { return writeLayout(w, index, image) }
	if err := durable.Write(out, 0o644, write); err != nil {
		return err
	}
	if target != "" {
		if err := push(context.Background(), image, target); err != nil {
			return err
		}
	}
	_, err = fmt.Println(out, image.index.Digest)
	return err
}

// build makes an index with an image for each ARCH=FOLDER. The folder holds the program and its notices.
func build(version string, authorities []byte, folders []string) (v1.ImageIndex, error) {
	var index v1.ImageIndex = empty.Index
	for _, given := range folders {
		arch, folder, _ := strings.Cut(given, "=")
		program, err := os.ReadFile(folder + "/trueup")
		if err != nil {
			return nil, fmt.Errorf("%s: %w", given, err)
		}
		notices, err := os.ReadFile(folder + "/THIRD-PARTY-NOTICES")
		if err != nil {
			return nil, fmt.Errorf("%s: %w", given, err)
		}
		image, err := newImage(arch, version, rootFiles(program, notices, authorities))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", given, err)
		}
		index = addImage(index, arch, image)
	}
	return index, nil
}

// push stores each part before the manifest that refers to it.
func push(ctx context.Context, image *contents, target string) error {
	tag, err := name.NewTag(target, name.StrictValidation)
	if err != nil {
		return err
	}
	repository, err := new(registry.Pool).Open(tag.Repository, registry.Access{})
	if err != nil {
		return err
	}
	for _, b := range image.blobs {
		if err := repository.PutBlob(ctx, registry.Bytes(b.Descriptor, b.data)); err != nil {
			return err
		}
	}
	for _, m := range image.manifests {
		if err := repository.PutManifest(ctx, "", m.Descriptor, m.data); err != nil {
			return err
		}
	}
	return repository.PutManifest(ctx, tag.TagStr(), image.index.Descriptor, image.index.data)
}
