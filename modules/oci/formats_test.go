package oci_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// rawIndex is an index that is pushed as it is.
type rawIndex []byte

func (r rawIndex) RawManifest() ([]byte, error)        { return r, nil }
func (r rawIndex) MediaType() (types.MediaType, error) { return types.OCIImageIndex, nil }

// BuildKit keeps its cache in such an index.
func indexOfBlobs(t *testing.T, from, to *site) {
	layer := testbed.Sure(random.Layer(64, types.OCILayer))
	entry := testbed.Sure(partial.Descriptor(layer))
	testbed.Must(t, remote.WriteLayer(from.ref("app").Context(), layer))
	testbed.Must(t, remote.Put(from.ref("app:cache"), rawIndex(modules.JSON(v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex, Manifests: []v1.Descriptor{*entry}}))))
	d := driver(t, "oci.repository")
	d.Converge(copySpec(from.at("app"), "layout:disk", "platforms: linux/amd64"))
	d.Converge(copySpec("layout:disk", to.at("app")))
	testbed.Equal(t, "the digest", to.digest("app:cache"), from.digest("app:cache"))
	testbed.Equal(t, "the blob is there", to.hasBlob("app", entry.Digest), true)
	d.Converge(`{target: "layout:disk", state: absent}`)
	testbed.Equal(t, "the folder's blobs", testbed.Tree(t, d.Dir+"/disk/blobs/sha256"), "")
}

func TestOldTagsDoNotStopAMirror(t *testing.T) {
	from, to := inMemory(false)(t), inMemory(false)(t)
	from.push("app:new", newImage())
	from.proxy.Inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		switch {
		case strings.HasSuffix(r.URL.Path, "/tags/list"):
			_, _ = fmt.Fprint(w, `{"tags": ["", "new", "old"]}`)
		case strings.HasSuffix(r.URL.Path, "/old"):
			w.Header().Set("Content-Type", string(types.DockerManifestSchema1Signed))
			w.Header().Set("Docker-Content-Digest", digestOf(newImage()))
			_, _ = fmt.Fprint(w, `{"schemaVersion": 1}`)
		default:
			next.ServeHTTP(w, r)
		}
	})
	plan := driver(t, "oci.repository").Converge(copySpec(from.at("app"), to.at("app")))
	testbed.Equal(t, plan.Notice, strings.HasPrefix(plan.Notice, "old is left out") && !strings.Contains(plan.Notice, "lists it"), true)
	testbed.Same(t, "the tags", to.tags("app"), "new")
	moduletest.Fails(t, driver(t, "oci.image").Plan(copySpec(from.at("app:old"), to.at("app:old"))).Error, "schema version 2")
}

func TestReferrersOfAFilteredIndexWhereOnlyKnownSubjectsHaveLists(t *testing.T) {
	from, to, image := inMemory(true)(t), inMemory(true)(t), newImage()
	from.push("app:1", indexOf(image, imageFor("linux/arm64", 1, 64)))
	referrer := from.refer("app", image)
	from.proxy.Inject(on("GET", "/referrers/", func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if _, subject, _ := strings.Cut(r.URL.Path, "/referrers/"); from.digest("app@"+subject) == "" {
			w.WriteHeader(http.StatusNotFound)
		} else {
			next.ServeHTTP(w, r)
		}
	}))
	driver(t, "oci.image").Converge(copySpec(from.at("app:1"), to.at("app:1"), "platforms: linux/amd64"))
	testbed.Same(t, "the referrers", to.referrers("app", digestOf(image)), digestOf(referrer))
}

func TestAnImageUnderTheTagOfItsDigestIsNoIndexOfReferrers(t *testing.T) {
	from, to, index := inMemory(true)(t), inMemory(false)(t), indexOf(newImage())
	tag := strings.TrimSuffix(signatureTag(index), ".sig")
	from.push("app:1", index)
	from.push("app:"+tag, index)
	d, spec := driver(t, "oci.image"), copySpec(from.at("app:1"), to.at("app:1"))
	testbed.Same(t, "the changes", moduletest.Paths(d.Converge(spec)), "digest", "tags."+tag)
	from.refer("app", index)
	moduletest.Fails(t, d.Plan(spec).Error, "names an image")
}

// harbor deletes only by digest, and takes with an image the tags that are named after it.
func harbor(s *site) {
	s.proxy.Inject(on("DELETE", "/manifests/", func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		_, hex, byDigest := strings.Cut(r.URL.Path, "sha256:")
		if !byDigest {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		for _, tag := range s.tags("app") {
			if digest := s.digest("app:" + tag); strings.Contains(tag+digest, hex) {
				testbed.Must(s.t, remote.Delete(s.ref("app:"+tag)))
				testbed.Must(s.t, remote.Delete(s.ref("app@"+digest)))
			}
		}
		w.WriteHeader(http.StatusAccepted)
	}))
}

func TestAPurgeWhereDeletionCascades(t *testing.T) {
	from, to, old, platform := inMemory(false)(t), inMemory(false)(t), newImage(), newImage()
	from.push("app:3", newImage())
	to.push("app:1", old)
	to.push("app:"+signatureTag(old), newImage())
	harbor(to)
	d, spec := driver(t, "oci.repository"), copySpec(from.at("app"), to.at("app"), "purge: true")
	d.Converge(spec)
	testbed.Same(t, "the tags", to.tags("app"), "3")

	to.push("app:2", indexOf(platform))
	d.Adjust = func(r *modules.Resource) {
		r.Declared = []modules.Declaration{{Key: "oci-tag:" + to.at("app:?uses "+digestOf(platform))}}
	}
	moduletest.Fails(t, d.Apply(spec, d.Plan(spec)).Error, "app:2 stays", digestOf(platform))
	to.push("app:3", platform)
	from.push("app:3", platform)
	d.Converge(spec)
	testbed.Same(t, "the tags once the platform has one", to.tags("app"), "3")
}

func TestASourceThatMovesDuringACopyIsTheNextRunsWork(t *testing.T) {
	from, to := inMemory(false)(t), inMemory(false)(t)
	from.push("app:1", newImage())
	d, spec := driver(t, "oci.repository"), copySpec(from.at("app"), to.at("app"))
	plan := d.Plan(spec)
	from.push("app:1", newImage())
	from.push("app:2", newImage())
	testbed.Equal(t, "the apply's error", d.Apply(spec, plan).Error, nil)
	d.RequireEmpty(spec, "in the check after the apply")
	plan = d.Plan(spec)
	testbed.Same(t, "the next changes", moduletest.Paths(plan), "tags.1", "tags.2")
	testbed.Equal(t, "the apply's error", d.Apply(spec, plan).Error, nil)
	to.push("app:2", newImage())
	testbed.Same(t, "what the check finds in the target", moduletest.Paths(d.Plan(spec)), "tags.2")
}

func TestRequestsOfAFirstCopy(t *testing.T) {
	from, to := inMemory(false)(t), inMemory(false)(t)
	from.push("app:1", newImage())
	driver(t, "oci.repository").Converge(copySpec(from.at("app"), to.at("app")))
	for s, want := range map[*site]string{
		from: "GET blobs, GET blobs, GET manifests, GET referrers, GET tags, HEAD manifests",
		to:   "GET tags, GET tags, HEAD blobs, HEAD manifests, POST blobs, POST blobs, PUT blobs, PUT blobs, PUT manifests",
	} {
		var got []string
		for _, request := range s.proxy.Requests() {
			if method, path, inRepository := strings.Cut(request, "/v2/app/"); inRepository {
				got = append(got, method+strings.Split(path, "/")[0])
			}
		}
		slices.Sort(got)
		testbed.Equal(t, "the requests", strings.Join(got, ", "), want)
	}
}
