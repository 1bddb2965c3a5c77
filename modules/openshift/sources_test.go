package openshift_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"

	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func newIndex() v1.ImageIndex {
	var index v1.ImageIndex = empty.Index
	for _, arch := range []string{"arm64", "amd64"} {
		platform := &v1.Platform{OS: "linux", Architecture: arch}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: testbed.Sure(random.Image(64, 1)), Descriptor: v1.Descriptor{Platform: platform}})
	}
	return index
}

// pulls gives the manifests that were read since the last call, by the cluster or by the kind.
func pulls(proxy *testbed.RegistryProxy) []string {
	var all []string
	for _, request := range proxy.Requests() {
		if reference, is := strings.CutPrefix(request, "GET /v2/app/manifests/"); is {
			all = append(all, reference)
		}
	}
	return slices.Sorted(slices.Values(all))
}

func TestAPlanPullsOnlyWhatHasChanged(t *testing.T) {
	for title, fields := range map[string]string{
		"legacy": `repository: "REPO"`,
		"whole":  `repository: "REPO", import_mode: preserve_original, purge: true`,
		"tags":   `tags: {single: {source: "REPO:single"}, multi: {source: "REPO:multi"}}`,
	} {
		t.Run(title, func(t *testing.T) {
			proxy := testbed.StartRegistryProxy(t, inMemory(t, false))
			b := newBed(t, proxy.Host)
			b.Env.CacheDir = t.TempDir()
			b.push("single")
			b.push("multi", newIndex())
			b.Converge(b.spec(fields))
			proxy.Requests()
			b.RequireEmpty(b.spec(fields), "with nothing new")
			testbed.Same(t, "the pulls of an empty plan", pulls(proxy))

			b.push("single")
			testbed.Same(t, "the changes", moduletest.Paths(b.Plan(b.spec(fields))), "tags.single")
			testbed.Same(t, "the pulls for one new image", pulls(proxy), "single")
			b.push("multi", newIndex())
			testbed.Same(t, "the changes", moduletest.Paths(b.Converge(b.spec(fields))), "tags.multi", "tags.single")
		})
	}
}

func TestAnotherPreferredPlatformIsImported(t *testing.T) {
	b := newBed(t, inMemory(t, false))
	b.push("1", newIndex())
	spec := b.spec(`repository: "REPO"`)
	b.Converge(spec)
	b.change(func(s *imageStream) {
		s.spec("1").Annotations = map[string]string{"importer.image.openshift.io/prefer-arch": "arm64"}
	})
	testbed.Same(t, "the changes", moduletest.Paths(b.Converge(spec)), "tags.1")
}

func TestTheClusterIsAskedWhereTheRegistryCannotTell(t *testing.T) {
	for title, answer := range map[string]http.HandlerFunc{
		"it needs a login": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) },
		"it is down":       func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"it is another one": func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodHead {
				w.WriteHeader(http.StatusNotFound)
			}
			_, _ = w.Write([]byte(`{"tags": ["1", "theirs"]}`))
		},
	} {
		t.Run(title, func(t *testing.T) {
			proxy := testbed.StartRegistryProxy(t, inMemory(t, false))
			proxy.Inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				if r.UserAgent() == "trueup" {
					answer(w, r)
				} else {
					next.ServeHTTP(w, r)
				}
			})
			b := newBed(t, proxy.Host)
			b.push("1")
			b.push("2")
			spec := b.spec(`repository: "REPO", purge: true`)
			b.Converge(spec)
			b.push("2")
			testbed.Same(t, "the changes", moduletest.Paths(b.Converge(spec)), "tags.2")
			testbed.Equal(t, "the tags", b.tags(), "1 2")
		})
	}
}
