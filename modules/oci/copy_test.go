package oci_test

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/progress"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

var copies = map[string]story{
	"conformance": func(t *testing.T, from, to *site) {
		conform(t, from, to, func(*moduletest.Driver) {}, func() func() {
			to.proxy.Inject(answer(http.StatusForbidden))
			return func() { to.proxy.Inject(nil) }
		})
	},
	"an index keeps its digest":           indexKeepsDigest,
	"an index of blobs":                   indexOfBlobs,
	"platforms":                           platformsAreFiltered,
	"signatures follow":                   signaturesFollow,
	"the target's own signatures stay":    signaturesMerge,
	"referrers follow":                    referrersFollow,
	"the planned digest is copied":        plannedDigestIsCopied,
	"update never":                        updateNever,
	"bytes and progress":                  bytesAndProgress,
	"blobs are linked within a registry":  blobsAreLinked,
	"nothing to do takes heads and lists": onlyHeads,
}

// conform runs the suite for each kind. spoil makes the target unreadable.
func conform(t *testing.T, from, to *site, prepare func(*moduletest.Driver), spoil func() func()) {
	index := indexOf(imageFor("linux/amd64", 2, 256), imageFor("linux/arm64", 1, 256))
	digest := from.push("app:1.0", index)
	from.push("app:1.1", newImage())
	run := func(kind, repository, tag string, s moduletest.Scenario) {
		s.Driver, s.Break = *driver(t, kind), spoil
		prepare(&s.Driver)
		s.Observe = func() string { return to.describe(repository) }
		s.Verify = func() error { return to.whole(repository+":"+tag, digest) }
		moduletest.Run(s)
	}
	move := func(rest string, paths ...string) moduletest.Drift {
		return moduletest.Drift{Do: func() { to.push(rest, newImage()) }, Paths: paths}
	}
	run("oci.image", "one", "1.0", moduletest.Scenario{
		Spec: copySpec(from.at("app:1.0"), to.at("one:1.0")), Absent: fmt.Sprintf("{target: %q, state: absent}", to.at("one:1.0")),
		Drifts: map[string]moduletest.Drift{"source": move("one:1.0", "digest")}, Export: []string{to.at("one:1.0")},
	})
	run("oci.repository", "all", "1.0", moduletest.Scenario{
		Spec: copySpec(from.at("app"), to.at("all"), "tags: {semver: '1.x'}, purge: true"), Absent: fmt.Sprintf("{target: %q, state: absent}", to.at("all")),
		Drifts: map[string]moduletest.Drift{"source": move("all:1.1", "tags.1.1"), "purge": move("all:1.2", "tags.1.2"), "tags": move("all:0.9", "tags.0.9")},
	})
	// The image has no other tag, so that any registry can remove this one. Its removal takes the manifest, which is then pushed again.
	restore := func() { to.push("named@"+digest, index) }
	tag := fmt.Sprintf("{repository: %q, tag: stable, ", to.at("named"))
	s := moduletest.Scenario{
		Driver: *driver(t, "oci.tag"), Spec: tag + "points_to: " + digest + "}", Absent: tag + "state: absent}", Break: spoil,
		Drifts: map[string]moduletest.Drift{"points_to": move("named:stable", "digest")}, Export: []string{to.at("named")},
		Observe: func() string { restore(); return to.describe("named") }, Verify: func() error { return to.whole("named:stable", digest) },
	}
	prepare(&s.Driver)
	moduletest.Run(s)
}

func indexKeepsDigest(t *testing.T, from, to *site) {
	for tag, image := range map[string]remote.Taggable{
		"index": indexOf(imageFor("linux/amd64", 1, 256), imageFor("linux/arm/v7", 1, 256)), "docker": testbed.Sure(random.Image(256, 2)),
	} {
		digest := from.push("app:"+tag, image)
		plan := driver(t, "oci.image").Converge(copySpec(from.at("app:"+tag), to.at("app:"+tag)))
		testbed.Must(t, to.whole("app:"+tag, digest))
		testbed.Equal(t, "the planned digest", *plan.Changes[0].To, digest)
		testbed.Equal(t, "the output", string(plan.Outputs["ref"]), `"`+to.at("app@"+digest)+`"`)
	}
}

func platformsAreFiltered(t *testing.T, from, to *site) {
	amd, arm, other := imageFor("linux/amd64", 1, 256), imageFor("linux/arm64", 1, 256), imageFor("linux/s390x", 1, 256)
	index, statements := indexOf(amd, arm, other), map[v1.Image]string{}
	for _, image := range []v1.Image{amd, other} {
		statement := imageFor("unknown/unknown", 1, 64)
		statements[image] = digestOf(statement)
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: statement, Descriptor: v1.Descriptor{
			Platform: &v1.Platform{OS: "unknown", Architecture: "unknown"}, Annotations: map[string]string{"vnd.docker.reference.digest": digestOf(image)},
		}})
	}
	whole := from.push("app:1", index)
	from.push("app:"+signatureTag(arm), newImage())
	from.push("app:"+signatureTag(other), newImage())
	d := driver(t, "oci.image")
	d.Converge(copySpec(from.at("app:1"), to.at("app:1"), "platforms: [linux/amd64, linux/arm64/v8]"))
	testbed.Must(t, to.whole("app:1", to.digest("app:1")))
	var kept []string
	for _, child := range testbed.Sure(testbed.Sure(remote.Index(to.ref("app:1"))).IndexManifest()).Manifests {
		kept = append(kept, child.Digest.String())
	}
	testbed.Same(t, "the entries", kept, digestOf(amd), digestOf(arm), statements[amd])
	testbed.Same(t, "the tags", to.tags("app"), "1", signatureTag(arm))
	testbed.Equal(t, "the platform that is left out", to.digest("app@"+digestOf(other)), "")
	driver(t, "oci.image").RequireEmpty(copySpec(from.at("app:1"), to.at("app:1"), "platforms: [linux/arm64, linux/amd64]"), "in another order, with no cache")

	d.Converge(copySpec(from.at("app:1"), to.at("app:all"), "platforms: [linux/amd64, linux/arm64, linux/s390x]"))
	testbed.Equal(t, "an index that loses nothing", to.digest("app:all"), whole)
	moduletest.Fails(t, d.Plan(copySpec(from.at("app:1"), to.at("app:1"), "platforms: linux/riscv64")).Error, "none of the platforms", "linux/s390x")

	from.push("app:old", amd)
	plan := driver(t, "oci.repository").Converge(copySpec(from.at("app"), to.at("arm"), "platforms: linux/arm64, referrers: false"))
	testbed.Same(t, "the tags for one platform", to.tags("arm"), "1")
	testbed.Equal(t, "the notice", plan.Notice, "old is left out: it has none of the platforms; it has linux/amd64")
}

func signaturesFollow(t *testing.T, from, to *site) {
	old, current := newImage(), newImage()
	for tag, image := range map[string]v1.Image{"1.0.0": old, "1.1.0": current} {
		from.push("app:"+tag, image)
		from.push("app:"+signatureTag(image), newImage())
	}
	d, spec := driver(t, "oci.repository"), copySpec(from.at("app"), to.at("app"), "tags: {latest: 1}")
	d.Converge(spec)
	testbed.Same(t, "the tags", to.tags("app"), "1.1.0", signatureTag(current))
	writes := slices.DeleteFunc(to.proxy.Requests(), func(r string) bool { return !strings.HasPrefix(r, "PUT") })
	testbed.Equal(t, "the last write", writes[len(writes)-1], "PUT /v2/app/manifests/1.1.0")

	statement := strings.TrimSuffix(signatureTag(current), "sig") + "att"
	digest := from.push("app:"+statement, newImage())
	testbed.Same(t, "the changes after a later attestation", moduletest.Paths(d.Converge(spec)), "tags."+statement)
	testbed.Must(t, to.whole("app:"+statement, digest))
}

func signaturesMerge(t *testing.T, from, to *site) {
	image, first := newImage(), newImage()
	tag := "app:" + signatureTag(image)
	from.push("app:1", image)
	from.push(tag, first)
	d, spec := driver(t, "oci.image"), copySpec(from.at("app:1"), to.at("app:1"))
	d.Converge(spec)
	second := grown(first, 64)
	from.push(tag, second)
	d.Converge(spec)
	testbed.Equal(t, "the signatures after one more upstream", to.digest(tag), digestOf(second))
	to.push(tag, grown(second, 64))
	d.RequireEmpty(spec, "with a signature of the target's own")
	from.push(tag, grown(second, 64))
	d.Converge(spec)
	merged := testbed.Sure(remote.Image(to.ref(tag)))
	testbed.Equal(t, "the number of signatures", len(testbed.Sure(merged.Layers())), 4)
	testbed.Equal(t, "the layers in their configuration", len(testbed.Sure(merged.ConfigFile()).RootFS.DiffIDs), 4)
}

func referrersFollow(t *testing.T, from, to *site) {
	child := newImage()
	index := indexOf(child)
	from.push("app:1", index)
	bill := from.refer("app", child)
	signature, top := from.refer("app", bill), from.refer("app", index)
	d, spec := driver(t, "oci.image"), copySpec(from.at("app:1"), to.at("app:1"))
	d.Converge(spec)
	testbed.Same(t, "the referrers of a platform", to.referrers("app", digestOf(child)), digestOf(bill))
	testbed.Same(t, "the referrers of a referrer", to.referrers("app", digestOf(bill)), digestOf(signature))
	testbed.Must(t, to.whole("app@"+digestOf(signature), digestOf(signature)))

	want := []string{digestOf(top), digestOf(to.refer("app", index)), digestOf(from.refer("app", index))}
	d.Converge(spec)
	testbed.Same(t, "the referrers of both sides", to.referrers("app", digestOf(index)), slices.Sorted(slices.Values(want))...)
}

func plannedDigestIsCopied(t *testing.T, from, to *site) {
	digest := from.push("app:1", indexOf(newImage()))
	d, spec := driver(t, "oci.image"), copySpec(from.at("app:1"), to.at("app:1"))
	plan := d.Plan(spec)
	from.push("app:1", newImage())
	testbed.Equal(t, "the apply's error", driver(t, "oci.image").Apply(spec, plan).Error, nil)
	testbed.Must(t, to.whole("app:1", digest))
}

func updateNever(t *testing.T, from, to *site) {
	first := from.push("app:1", newImage())
	mirror := copySpec(from.at("app"), to.at("app"), "update: never")
	driver(t, "oci.repository").Converge(mirror)
	from.push("app:1", newImage())
	from.push("app:2", newImage())
	testbed.Same(t, "the changes", moduletest.Paths(driver(t, "oci.repository").Converge(mirror)), "tags.2")
	from.proxy.Inject(answer(http.StatusForbidden))
	plan := driver(t, "oci.image").Converge(copySpec(from.at("app:1"), to.at("app:1"), "update: never"))
	testbed.Equal(t, "the output", string(plan.Outputs["digest"]), `"`+first+`"`)
}

func bytesAndProgress(t *testing.T, from, to *site) {
	base := imageFor("linux/amd64", 1, 50_000)
	next := grown(base, 20_000)
	to.push("app:1", base)
	from.push("app:2", next)
	m := testbed.Sure(next.Manifest())
	size := progress.Bytes(m.Config.Size + m.Layers[1].Size)
	d, spec := driver(t, "oci.image"), copySpec(from.at("app:2"), to.at("app:2"))
	plan := d.Plan(spec)
	testbed.Equal(t, "the reason", plan.Reason, size+" to send")
	var statuses sync.Map
	ctx := progress.With(t.Context(), func(_, status string) { statuses.Store(status, true) })
	resource := modules.Resource{Spec: modules.JSON(map[string]string{"target": to.at("app:2")})}
	testbed.Equal(t, "the apply's error", d.Family.Kinds[0].Apply(ctx, d.Env, []modules.Resource{resource}, []jsontext.Value{plan.Steps})[0].Error, nil)
	_, shown := statuses.Load("copied " + size + " of " + size)
	testbed.Equal(t, "the end of the transfer is shown", shown, true)
	testbed.Equal(t, "uploads", to.count("PUT", "/blobs/"), 2)
}

func blobsAreLinked(t *testing.T, from, _ *site) {
	digest := from.push("app:1", newImage())
	driver(t, "oci.image").Converge(copySpec(from.at("app:1"), from.at("copy:1")))
	testbed.Equal(t, "downloads", from.count("GET", "/blobs/"), 0)
	testbed.Must(t, from.whole("copy:1", digest))
}

func onlyHeads(t *testing.T, from, to *site) {
	index := indexOf(newImage(), imageFor("linux/arm64", 1, 64))
	from.push("app:0", index)
	from.push("app:"+signatureTag(index), newImage())
	for i := 1; i < 200; i++ {
		testbed.Must(t, remote.Put(from.ref(fmt.Sprint("app:", i)), index))
	}
	d, spec := driver(t, "oci.repository"), copySpec(from.at("app"), to.at("app"), "purge: true")
	var digests map[string]string
	testbed.Must(t, json.Unmarshal(d.Converge(spec).Outputs["digests"], &digests))
	testbed.Equal(t, "the number of digests", len(digests), 200)
	from.proxy.Requests()
	to.proxy.Requests()
	d.RequireEmpty(spec, "after a copy")
	requests := append(from.proxy.Requests(), to.proxy.Requests()...)
	lists := slices.DeleteFunc(slices.Clone(requests), func(r string) bool { return strings.HasPrefix(r, "HEAD /v2/app/manifests/") })
	testbed.Same(t, "requests other than HEAD", lists, "GET /v2/app/tags/list?n=1000", "GET /v2/app/referrers/"+digestOf(index), "GET /v2/app/tags/list?n=1000")
	testbed.Equal(t, "HEAD requests", len(requests)-len(lists), 2*201)
}
