package image

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/api"
	"github.com/canonical/lxd/shared/osarch"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/download"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lib/registry"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// ProtocolOCI is that of a registry of application containers, and the `type` property of an image from one.
const ProtocolOCI = "oci"

// OCIImage is an image in a registry.
type OCIImage struct {
	// Fingerprints are those that it may get. Incus first took the digest that the name leads to, and later a hash of the layers' digests.
	Fingerprints []string
	// Architecture is empty unless the registry holds the image for several.
	Architecture string
}

// NoOCIImageError is the error of a registry that answers, but does not have the image.
type NoOCIImageError struct{ error }

// RequireOCI fails for a field unless the server runs application containers.
func RequireOCI(ctx context.Context, client project.Client, field string) error {
	info, err := client.Info(ctx)
	if err != nil || lxdconn.Has(info, "instance_oci") {
		return err
	}
	return modules.Fail(field, "%s cannot use OCI images, as it lacks the API extension instance_oci; that takes Incus 6.3 or later", lxdconn.Title(info))
}

// ociRepository is one of a registry, with the folder that caches its manifests.
type ociRepository struct {
	*registry.Repository
	cacheDir string
}

// FindOCI finds an image, as NAME, NAME:TAG or NAME@DIGEST, for an architecture that the server runs.
// Like the server, it has no other account than the one in the address.
func FindOCI(ctx context.Context, client project.Client, address, alias string) (*OCIImage, error) {
	info, err := client.Info(ctx)
	if err != nil {
		return nil, err
	}
	server, err := url.Parse(address)
	if err != nil {
		return nil, NoOCIImageError{fmt.Errorf("%s is no URL", download.Display(address))}
	}
	reference, err := name.ParseReference(path.Join(server.Host, server.Path) + "/" + alias)
	if err != nil {
		return nil, NoOCIImageError{fmt.Errorf("%q cannot name an OCI image; write NAME, NAME:TAG or NAME@DIGEST", alias)}
	}
	connection := registry.Connection{Host: server.Host, Username: server.User.Username(), Insecure: server.Scheme == "http"}
	connection.Password, _ = server.User.Password()
	opened, err := client.Registries().Open(reference.Context(), registry.Access{Connections: []registry.Connection{connection}, Anonymous: true})
	if err != nil {
		return nil, err
	}
	top, err := opened.Resolve(ctx, reference.Identifier())
	if err != nil {
		return nil, err
	}
	if top == nil {
		return nil, NoOCIImageError{fmt.Errorf("%s has no image %q", download.Display(address), alias)}
	}
	return ociRepository{opened, client.Env().CacheDir}.describe(ctx, top, info.Environment.Architectures)
}

func (r ociRepository) describe(ctx context.Context, top *v1.Descriptor, architectures []string) (*OCIImage, error) {
	found := &OCIImage{}
	data, err := r.read(ctx, top.Digest)
	if err != nil {
		return nil, err
	}
	if top.MediaType.IsIndex() {
		index, err := v1.ParseIndexManifest(bytes.NewReader(data))
		if err != nil {
			return nil, err
		}
		// The server takes only the image for its own architecture, which it lists first.
		own := architectures[:min(1, len(architectures))]
		i := slices.IndexFunc(index.Manifests, func(m v1.Descriptor) bool { return slices.Contains(own, architectureOf(m.Platform)) })
		if i < 0 {
			return nil, NoOCIImageError{fmt.Errorf("%s has that image, but not for Linux on %s", r, strings.Join(own, ""))}
		}
		found.Architecture = own[0]
		data, err = r.read(ctx, index.Manifests[i].Digest)
		if err != nil {
			return nil, err
		}
	}
	manifest, err := v1.ParseManifest(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	var layers []byte
	for _, layer := range manifest.Layers {
		layers = append(layers, layer.Digest.String()...)
	}
	found.Fingerprints = []string{fmt.Sprintf("%x", sha256.Sum256(layers)), top.Digest.Hex}
	return found, nil
}

// read asks for a manifest only once, since registries count that as a pull.
func (r ociRepository) read(ctx context.Context, digest v1.Hash) ([]byte, error) {
	return registry.Cached(r.cacheDir, digest, func() ([]byte, error) { return r.Manifest(ctx, digest) })
}

// architectureOf is LXD's name for a platform. It is empty for one that it cannot run.
func architectureOf(platform *v1.Platform) string {
	if platform == nil || platform.OS != "linux" {
		return ""
	}
	id, err := osarch.ArchitectureId(platform.Architecture)
	if err != nil {
		return ""
	}
	architecture, _ := osarch.ArchitectureName(id) // every id has one
	return architecture
}

func (s *imageSpec) pullsOCI() bool { return s.Source != nil && s.Source.Server != "" }

// planOCI gives the image that the registry holds if the server has it, and otherwise plans its pull. Aliased may be nil.
func (d *imageDraft) planOCI(ctx context.Context, aliased *api.Image) (*api.Image, error) {
	if d.spec.Fingerprint != "" {
		pinned, err := Find(ctx, d.client, d.spec.Fingerprint)
		if pinned != nil || err != nil {
			return pinned, err
		}
	}
	if err := RequireOCI(ctx, d.client, "source"); err != nil {
		return nil, err
	}
	found, err := FindOCI(ctx, d.client, d.spec.Source.Server, d.spec.Source.Alias)
	if err != nil {
		return nil, modules.Fail("source", "%v", err)
	}
	for _, fingerprint := range found.Fingerprints {
		if !strings.HasPrefix(fingerprint, d.spec.Fingerprint) {
			continue
		}
		live, err := Find(ctx, d.client, fingerprint)
		if live != nil || err != nil {
			return live, err
		}
		d.step.PullOCI = append(d.step.PullOCI, fingerprint)
	}
	if d.step.PullOCI == nil {
		return nil, modules.Fail("fingerprint", "the source holds the image %s, not the declared %s", found.Fingerprints[0], d.spec.Fingerprint)
	}
	d.showNewImage(aliased, "")
	return &api.Image{Type: project.Container, Architecture: found.Architecture, Properties: map[string]string{"type": ProtocolOCI}}, nil
}

// pullOCI has the server fetch the image, which must get one of the expected fingerprints, and gives that.
//
//nolint:staticcheck // Incus knows no other way to name a server
func (s *imageSource) pullOCI(ctx context.Context, client project.Client, expected []string) (string, error) {
	fingerprint, err := postImage(ctx, client, api.ImagesPost{Source: &api.ImagesPostSource{
		ImageSource: api.ImageSource{Server: s.Server, Protocol: ProtocolOCI, Alias: s.Alias, ImageType: project.Container},
		Type:        api.SourceTypeImage,
		Mode:        "pull",
	}})
	if err != nil {
		return "", fmt.Errorf("cannot import the image: %w", err)
	}
	if !slices.Contains(expected, fingerprint) {
		return "", wrongImage(expected[0], fingerprint)
	}
	return fingerprint, nil
}
