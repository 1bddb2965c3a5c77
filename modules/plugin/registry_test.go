package plugin

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/trueup-dev/trueup/modules/lib/registry"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestARegistryGivesTheArchiveOfEachPlatform(t *testing.T) {
	proxy := testbed.StartRegistryProxy(t, testbed.StartMemoryRegistry(t, testbed.MemoryOptions{}))
	repository := testbed.Sure(name.NewRepository(proxy.Host + "/kv"))
	image := testbed.Sure(random.Image(64, 1))
	sum := testbed.Sure(image.Manifest()).Layers[0].Digest.Hex
	index := mutate.AppendManifests(empty.Index, mutate.IndexAddendum{
		Add:        image,
		Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: "arm64"}},
	})
	testbed.Must(t, remote.Write(repository.Tag("1.0.0"), image))
	testbed.Must(t, remote.WriteIndex(repository.Tag("v2.0.0"), index))
	testbed.Must(t, remote.Write(repository.Tag("3.0.0"), testbed.Sure(random.Image(64, 2))))

	pool := &registry.Pool{Backoff: time.Millisecond}
	origin := registryOrigin{name: "kv", open: func() (*registry.Repository, error) {
		return pool.Open(repository, registry.Access{Anonymous: true})
	}}
	expect := func(version, platform, want string, requests int) {
		t.Helper()
		proxy.Requests()
		got, serves, err := origin.checksum(t.Context(), "", version, platform)
		got += " " + serves
		if err != nil {
			got = err.Error()
		}
		testbed.Equal(t, version+" for "+platform, got, want)
		testbed.Equal(t, "its requests", len(proxy.Requests()), requests)
	}
	// Only the first look-up pings the registry.
	expect("1.0.0", "linux_arm64", sum+" any", 3)
	expect("1.0.0", "darwin_amd64", sum+" any", 2)
	expect("2.0.0", "linux_arm64", sum+" linux_arm64", 4)
	expect("2.0.0", "darwin_amd64", " ", 3)
	expect("3.0.0", "linux_arm64", "kv:3.0.0 must have one layer, the plugin's archive", 2)
	expect("4.0.0", "linux_arm64", "kv has no tag 4.0.0", 2)

	proxy.Inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodGet {
			_, _ = io.WriteString(w, "{}")
			return
		}
		next.ServeHTTP(w, r)
	})
	_, _, err := origin.checksum(t.Context(), "", "1.0.0", "linux_arm64")
	if !errors.Is(err, registry.ErrCorrupt) || !strings.HasPrefix(err.Error(), repository.Name()+": cannot read the manifest") {
		t.Errorf("a manifest that is not the one asked for gives %v", err)
	}
}
