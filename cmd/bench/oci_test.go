//go:build real

package bench

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/registry"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

const mirroredTags = 100

func repositoryAt(b *testing.B, host string) name.Repository {
	repository, err := name.NewRepository(host + "/app")
	testbed.Must(b, err)
	return repository
}

// upstream starts a registry whose repository "app" has tags of 200 KB each.
func upstream(b *testing.B) string {
	host := testbed.StartRegistry(b, testbed.RegistryOptions{}).Host
	for i := range mirroredTags {
		image, err := random.Image(200_000, 1)
		testbed.Must(b, err)
		testbed.Must(b, remote.Write(repositoryAt(b, host).Tag(fmt.Sprint("1.", i)), image))
	}
	return host
}

// requireMirror checks that a registry has the tags of another, with their digests.
func requireMirror(b *testing.B, source, target string) {
	for i := range mirroredTags {
		want, err := remote.Head(repositoryAt(b, source).Tag(fmt.Sprint("1.", i)))
		testbed.Must(b, err)
		got, err := remote.Head(repositoryAt(b, target).Tag(fmt.Sprint("1.", i)))
		if err != nil || got.Digest != want.Digest {
			b.Fatalf("the tag 1.%d of %s is %v, error %v; want %s", i, target, got, err, want.Digest)
		}
	}
}

// mirrors gives the commands with which trueup, crane and skopeo copy the repository.
func mirrors(b *testing.B, source, target string) [3][]string {
	dir := b.TempDir()
	testbed.Write(b, dir+"/trueup.yaml", fmt.Sprintf("resources: {mirror: {oci.repository: {source: %q, target: %q}}}", source+"/app", target+"/app"), 0o644)
	return [3][]string{
		trueup(b, "apply", dir),
		{"crane", "copy", "-a", source + "/app", target + "/app"},
		{"skopeo", "sync", "--src", "docker", "--dest", "docker", "--src-tls-verify=false", "--dest-tls-verify=false", source + "/app", target},
	}
}

func BenchmarkImagesOnLoopback(b *testing.B) {
	const rounds = 3
	source := upstream(b)
	// Each first copy gets an empty registry, and trueup an empty cache.
	var first [3][]time.Duration
	var again [3]contender
	for range rounds {
		for i := range first {
			target := testbed.StartRegistry(b, testbed.RegistryOptions{}).Host
			again[i].argv = mirrors(b, source, target)[i]
			first[i] = append(first[i], race(b, 1, again[i])[0])
			requireMirror(b, source, target)
		}
	}
	faster("100 tags, first copy", "crane", median(first[0]), median(first[1]), 1)
	faster("100 tags, first copy", "skopeo", median(first[0]), median(first[2]), 3)
	times := race(b, 11, again[:]...)
	faster("100 tags, nothing to change", "crane", times[0], times[1], 1)
	faster("100 tags, nothing to change", "skopeo", times[0], times[2], 3)
}

func BenchmarkImagesWithLatency(b *testing.B) {
	source := upstream(b)
	target := testbed.StartRegistry(b, testbed.RegistryOptions{}).Host
	testbed.Run(b, mirrors(b, source, target)[1]...)
	from := testbed.StartRegistryProxy(b, source)
	to := testbed.StartRegistryProxy(b, target)
	for _, proxy := range []*testbed.RegistryProxy{from, to} {
		proxy.Inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			time.Sleep(30 * time.Millisecond)
			next.ServeHTTP(w, r)
		})
	}
	commands := mirrors(b, from.Host, to.Host)
	testbed.Run(b, commands[0]...)
	requests := append(from.Requests(), to.Requests()...)
	others := slices.DeleteFunc(slices.Clone(requests), func(r string) bool {
		isListing := strings.HasPrefix(r, "GET /v2/app/tags/list") || strings.HasPrefix(r, "GET /v2/app/referrers/")
		return isListing || r == "GET /v2/" || strings.HasPrefix(r, "HEAD ")
	})
	measured := fmt.Sprintf("%d requests, %d of another sort", len(requests), len(others))
	result("100 tags, nothing to change, empty cache", measured, "HEAD requests and listings only", len(others) == 0)
	times := race(b, 3, contender{argv: commands[0]}, contender{argv: commands[1]})
	requireMirror(b, source, target)
	faster("100 tags, nothing to change, 30 ms a request", "crane", times[0], times[1], 3)
}

func BenchmarkImagesLargeLayer(b *testing.B) {
	const size = 2_000_000_000
	noise := func() io.Reader { return io.LimitReader(rand.NewChaCha8([32]byte{}), size) }
	sum := sha256.New()
	_, err := io.Copy(sum, noise())
	testbed.Must(b, err)
	layer := v1.Descriptor{
		MediaType: types.OCILayer,
		Size:      size,
		Digest:    v1.Hash{Algorithm: "sha256", Hex: fmt.Sprintf("%x", sum.Sum(nil))},
	}
	config := registry.Describe(types.OCIConfigJSON, []byte("{}"))
	manifest := modules.JSON(v1.Manifest{
		SchemaVersion: 2,
		MediaType:     types.OCIManifestSchema1,
		Config:        config,
		Layers:        []v1.Descriptor{layer},
	})
	source := testbed.StartRegistry(b, testbed.RegistryOptions{}).Host
	target := testbed.StartRegistry(b, testbed.RegistryOptions{}).Host
	seed, err := (&registry.Pool{}).Open(repositoryAt(b, source), registry.Access{})
	testbed.Must(b, err)
	testbed.Must(b, seed.PutBlob(b.Context(), registry.Bytes(config, []byte("{}"))))
	open := func(context.Context) (io.ReadCloser, error) { return io.NopCloser(noise()), nil }
	testbed.Must(b, seed.PutBlob(b.Context(), registry.Content{Descriptor: layer, Open: open}))
	testbed.Must(b, seed.PutManifest(b.Context(), "1", registry.Describe(types.OCIManifestSchema1, manifest), manifest))

	peak := peakMB(b, mirrors(b, source, target)[0])
	copied, err := remote.Layer(repositoryAt(b, target).Digest(layer.Digest.String()))
	testbed.Must(b, err)
	got, err := copied.Size()
	if err != nil || got != size {
		b.Fatalf("the copy has %d bytes, error %v", got, err)
	}
	result("A 2 GB layer", fmt.Sprintf("%.0f MB", peak), "under 100 MB", peak < 100)
}
