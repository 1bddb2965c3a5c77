package oci_test

import (
	"fmt"
	"log"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/trueup-dev/trueup/modules/lib/registry"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
	"github.com/trueup-dev/trueup/modules/oci"
)

// TestMain hides the logins of whoever runs the tests.
func TestMain(m *testing.M) {
	for _, variable := range []string{"DOCKER_CONFIG", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME", "REGISTRY_AUTH_FILE"} {
		if err := os.Setenv(variable, "/nonexistent"); err != nil {
			log.Fatal(err)
		}
	}
	m.Run()
}

// site is a registry that a test reads and writes with the library's own client, not with the kinds.
type site struct {
	t       *testing.T
	host    string
	options []remote.Option
	// proxy, if set, is the way in for the kinds.
	proxy *testbed.RegistryProxy
}

// starter starts an empty registry behind a proxy.
type starter func(*testing.T) *site

// inMemory is the library's registry, which deletes single tags and may keep lists of referrers.
func inMemory(referrers bool) starter {
	return func(t *testing.T) *site {
		return proxied(t, testbed.StartMemoryRegistry(t, testbed.MemoryOptions{Referrers: referrers}))
	}
}

func proxied(t *testing.T, host string) *site {
	return &site{t: t, host: host, proxy: testbed.StartRegistryProxy(t, host)}
}

// at spells a reference for the kinds.
func (s *site) at(rest string) string {
	if s.proxy != nil {
		return s.proxy.Host + "/" + rest
	}
	return s.host + "/" + rest
}

func (s *site) ref(rest string) name.Reference {
	ref, err := name.ParseReference(s.host + "/" + rest)
	testbed.Must(s.t, err)
	return ref
}

// push stores an image or an index, and gives its digest.
func (s *site) push(rest string, image remote.Taggable) string {
	s.t.Helper()
	testbed.Must(s.t, remote.Push(s.ref(rest), image, s.options...))
	return s.digest(rest)
}

// digest is "" for what is not there.
func (s *site) digest(rest string) string {
	s.t.Helper()
	found, err := remote.Head(s.ref(rest), s.options...)
	if registry.Status(err) == http.StatusNotFound {
		return ""
	}
	testbed.Must(s.t, err)
	return found.Digest.String()
}

func (s *site) tags(repository string) []string {
	s.t.Helper()
	tags, err := remote.List(s.ref(repository).Context(), s.options...)
	if registry.Status(err) != http.StatusNotFound {
		testbed.Must(s.t, err)
	}
	return slices.Sorted(slices.Values(tags))
}

func (s *site) describe(repository string) string {
	var out strings.Builder
	for _, tag := range s.tags(repository) {
		fmt.Fprintln(&out, tag, s.digest(repository+":"+tag))
	}
	return out.String()
}

// whole reads all of an image, and fails unless it has a digest.
func (s *site) whole(rest, digest string) error {
	found, err := remote.Get(s.ref(rest), s.options...)
	if err != nil {
		return err
	} else if found.Digest.String() != digest {
		return fmt.Errorf("%s is %s; want %s", rest, found.Digest, digest)
	}
	if found.MediaType.IsIndex() {
		index, err := found.ImageIndex()
		testbed.Must(s.t, err)
		return validate.Index(index)
	}
	image, err := found.Image()
	testbed.Must(s.t, err)
	return validate.Image(image)
}

func (s *site) referrers(repository, subject string) (digests []string) {
	s.t.Helper()
	index, err := remote.Referrers(s.ref(repository).Context().Digest(subject), s.options...)
	for _, entry := range testbed.Sure(testbed.Sure(index, err).IndexManifest()).Manifests {
		digests = append(digests, entry.Digest.String())
	}
	return slices.Sorted(slices.Values(digests))
}

// count counts the requests since the last count that have a method, and a part in their path.
func (s *site) count(method, part string) int {
	return len(slices.DeleteFunc(s.proxy.Requests(), func(r string) bool { return !strings.HasPrefix(r, method) || !strings.Contains(r, part) }))
}

// imageFor makes a new OCI image, with layers of a size.
func imageFor(platform string, layers int, size int64) v1.Image {
	p := testbed.Sure(v1.ParsePlatform(platform))
	image := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image = testbed.Sure(mutate.ConfigFile(image, &v1.ConfigFile{OS: p.OS, Architecture: p.Architecture, Variant: p.Variant, RootFS: v1.RootFS{Type: "layers"}}))
	for range layers {
		image = grown(image, size)
	}
	return image
}

func grown(image v1.Image, size int64) v1.Image {
	return testbed.Sure(mutate.AppendLayers(image, testbed.Sure(random.Layer(size, types.OCILayer))))
}

func newImage() v1.Image { return imageFor("linux/amd64", 1, 256) }

func indexOf(images ...v1.Image) v1.ImageIndex {
	var index v1.ImageIndex = empty.Index
	for _, image := range images {
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: testbed.Sure(image.ConfigFile()).Platform()}})
	}
	return index
}

func digestOf(image partial.Describable) string { return testbed.Sure(image.Digest()).String() }

func signatureTag(image partial.Describable) string {
	return strings.Replace(digestOf(image), ":", "-", 1) + ".sig"
}

// refer pushes a new referrer of a subject.
func (s *site) refer(repository string, subject partial.Describable) v1.Image {
	referrer := mutate.Subject(newImage(), *testbed.Sure(partial.Descriptor(subject))).(v1.Image)
	s.push(repository+"@"+digestOf(referrer), referrer)
	return referrer
}

func driver(t *testing.T, kind string) *moduletest.Driver {
	return &moduletest.Driver{T: t, Family: oci.Family(&registry.Pool{Backoff: time.Millisecond}), Kind: kind}
}

// copySpec is a spec with a source, a target and more fields.
func copySpec(source, target string, more ...string) string {
	return "{" + strings.Join(append([]string{fmt.Sprintf("source: %q, target: %q", source, target)}, more...), ", ") + "}"
}

// story is a test that runs against each sort of registry.
type story func(t *testing.T, from, to *site)

func tell(t *testing.T, stories map[string]story, from, to starter) {
	for title, run := range stories {
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			run(t, from(t), to(t))
		})
	}
}

func TestCopies(t *testing.T) { tell(t, copies, inMemory(false), inMemory(false)) }
func TestFaults(t *testing.T) { tell(t, faults, inMemory(false), inMemory(false)) }
func TestPurges(t *testing.T) { tell(t, purges, inMemory(false), inMemory(false)) }

func TestListsOfReferrers(t *testing.T) {
	tell(t, map[string]story{"in the source": referrersFollow}, inMemory(true), inMemory(false))
	tell(t, map[string]story{"in both": referrersFollow}, inMemory(true), inMemory(true))
}

func (s *site) hasBlob(repository string, digest v1.Hash) bool {
	return testbed.Sure(partial.Exists(testbed.Sure(remote.Layer(s.ref(repository).Context().Digest(digest.String()), s.options...))))
}
