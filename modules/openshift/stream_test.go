package openshift_test

import (
	"encoding/json/jsontext"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/registry"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
	"github.com/trueup-dev/trueup/modules/oci"
)

var stories = map[string]func(*testing.T, *bed){
	"conformance":                       conformance,
	"the plan names both digests":       planNamesDigests,
	"a repository past the bulk limit":  wholeRepository,
	"what a stream has":                 refresh,
	"aliases":                           aliases,
	"a source does not change":          sourceChange,
	"import modes":                      importModes,
	"TLS is verified":                   verification,
	"a failed image":                    failedImage,
	"purge":                             purge,
	"other writers":                     otherWriters,
	"an account that may only view":     viewer,
	"a namespace that is still to come": missingNamespace,
	"a source that is still to come":    pendingSource,
}

func missingNamespace(t *testing.T, b *bed) {
	for _, fields := range []string{`repository: "REPO"`, `tags: {a: {source: "REPO:1"}}`} {
		failure := b.Plan(b.spec("namespace: later, " + fields)).Error
		moduletest.Fails(t, failure, "the namespace later does not exist")
		testbed.Equal(t, "what a pending command may still make", failure.Missing, "namespace:later")
	}
}

func conformance(t *testing.T, b *bed) {
	digest := b.push("1")
	drift := func(edit func(*imageStream), paths ...string) moduletest.Drift {
		return moduletest.Drift{Do: func() { b.change(edit) }, Paths: paths}
	}
	moduletest.Run(moduletest.Scenario{
		Driver: b.Driver, Absent: b.spec("state: absent"), Observe: b.describe, Export: []string{"shop/app"},
		Spec: b.spec(`repository: "REPO", tags: {stable: {points_to: 1}}, scheduled: true, reference_policy: local, import_mode: preserve_original, insecure: false, purge: true`),
		Verify: func() error {
			if s := b.stream(); s.current("stable").Image != digest || !s.spec("1").ImportPolicy.Scheduled || s.spec("1").ReferencePolicy.Type != "Local" {
				return fmt.Errorf("the stream is %s", b.describe())
			}
			return nil
		},
		Drifts: map[string]moduletest.Drift{
			"repository":       drift(func(s *imageStream) { s.record("1", event{Image: "sha256:old"}) }, "tags.1"),
			"tags":             drift(func(s *imageStream) { s.record("stable", event{Image: "sha256:old"}) }, "tags.stable"),
			"scheduled":        drift(func(s *imageStream) { s.spec("1").ImportPolicy.Scheduled = false }, "tags.1.scheduled"),
			"reference_policy": drift(func(s *imageStream) { s.spec("1").ReferencePolicy.Type = "Source" }, "tags.1.reference_policy"),
			"import_mode":      drift(func(s *imageStream) { s.spec("1").ImportPolicy.ImportMode = "Legacy" }, "tags.1.import_mode"),
			"insecure":         drift(func(s *imageStream) { s.spec("1").ImportPolicy.Insecure = true }, "tags.1.insecure"),
			"purge":            drift(func(s *imageStream) { s.record("pushed", event{Image: "sha256:built"}) }, "tags.pushed"),
		},
		Break: func() func() {
			b.refuse(http.StatusForbidden, "/")
			return func() { b.refuse(0, "/") }
		},
	})
	testbed.Equal(t, "streams in an export of all", len(testbed.Sure(b.Family.Kinds[0].Export(t.Context(), b.Env, modules.ExportRequest{Connections: connections(b)}))), 1)
}

func connections(b *bed) (all map[string]jsontext.Value) {
	d := b.Driver
	d.Adjust = func(r *modules.Resource) { all = r.Connections }
	d.Check(b.spec(""))
	return all
}

func planNamesDigests(t *testing.T, b *bed) {
	first, spec := b.push("1"), b.spec(`tags: {one: {source: "REPO:1"}}`)
	testbed.Equal(t, "the first action", b.Plan(spec).Action, modules.Create)
	testbed.Equal(t, "writes by a plan", len(b.cluster.writes), 0)
	b.Converge(spec)
	testbed.Equal(t, "writes by an apply", strings.Join(b.cluster.writes, ", "), "POST imagestreamimports")
	second := b.push("1")
	b.RequireEmpty(b.spec(`update: never, tags: {one: {source: "REPO:1"}}`), "with update: never")
	plan := b.Converge(spec)
	testbed.Equal(t, "the change", string(modules.JSON(plan.Changes)), string(modules.JSON([]modules.Change{modules.Changed("tags.one", first, second)})))
	testbed.Equal(t, "the output", string(plan.Outputs["digests"]), `{"one":"`+second+`"}`)

	b.Converge(b.spec(`scheduled: true, tags: {one: {}}`))
	b.RequireEmpty(spec, "with scheduled left out")
	b.Converge(b.spec(`scheduled: true, tags: {one: {scheduled: false}}`))
	testbed.Equal(t, "scheduled", b.stream().spec("one").ImportPolicy.Scheduled, false)
	testbed.Equal(t, "an empty stream's action", b.Converge("{name: builds}").Action, modules.Create)
}

func wholeRepository(t *testing.T, b *bed) {
	image := testbed.Sure(random.Image(64, 1))
	for i := range bulkLimit + 10 {
		b.push(fmt.Sprint("1.", i), image)
	}
	last, special := b.push("zeta"), b.push("debug")
	b.push("sha256-"+strings.Repeat("a", 64)+".sig", image)
	b.Converge(b.spec(`repository: "REPO", exclude: [debug], tags: {"1.3": {source: "REPO:debug"}}`))
	s := b.stream()
	testbed.Equal(t, "tags", len(s.Spec.Tags), bulkLimit+11)
	testbed.Equal(t, "a tag past the limit", s.current("zeta").Image, last)
	testbed.Equal(t, "a declared tag", s.current("1.3").Image, special)
	testbed.Equal(t, "dockerImageRepository", s.Spec.Repository, "")
	moduletest.Fails(t, b.Plan(b.spec(`repository: "REPO-missing"`)).Error, "cannot list the tags")
}

func refresh(t *testing.T, b *bed) {
	b.push("1")
	two := b.push("2")
	b.add("1", "DockerImage", b.repository+":2")
	b.add("alias", "ImageStreamTag", "app:1")
	b.add("named", "DockerImage", b.repository+":nowhere")
	b.change(func(s *imageStream) { s.Spec.Repository, s.spec("named").Reference = b.repository, true })
	b.RequireEmpty(b.spec(""), "without refresh_existing")
	testbed.Same(t, "one tag of the stream's repository", moduletest.Paths(b.Plan(b.spec(`tags: {2: {}}`))), "tags.2", "tags.2.source")
	testbed.Same(t, "the changes", moduletest.Paths(b.Converge(b.spec("refresh_existing: true"))), "tags.1", "tags.2", "tags.2.source", "tags.alias")
	testbed.Equal(t, "a tag with a source of its own", b.stream().current("1").Image, two)
	moved := b.push("2")
	b.Converge(b.spec("tags: {alias: {}}"))
	testbed.Equal(t, "an alias that was imported again", b.stream().current("alias").Image, moved)
	moduletest.Fails(t, b.Plan(b.spec("tags: {named: {}}")).Error, "give it a `source`")
}

func aliases(t *testing.T, b *bed) {
	b.push("1")
	spec := b.spec(`tags: {prod: {points_to: "app:stable"}, stable: {points_to: one}, one: {source: "REPO:1"}}`)
	b.Converge(spec)
	testbed.Equal(t, "the hop that is written", b.stream().spec("prod").From, object{Kind: "ImageStreamTag", Name: "one"})
	moved := b.push("1")
	testbed.Same(t, "the changes", moduletest.Paths(b.Converge(spec)), "tags.one", "tags.prod", "tags.stable")
	testbed.Equal(t, "the end of the chain", b.stream().current("prod").Image, moved)

	b.add("loop", "ImageStreamTag", "new")
	b.add("far", "ImageStreamTag", "other:1")
	moduletest.Fails(t, b.Plan(b.spec("tags: {new: {points_to: loop}}")).Error, "cycle: new -> loop -> new")
	moduletest.Fails(t, b.Plan(b.spec("tags: {new: {points_to: far}}")).Error, "other:1", "another stream")
	moduletest.Fails(t, b.Plan(b.spec("tags: {far: {}}")).Error, "another stream")
	moduletest.Fails(t, b.Plan(b.spec("tags: {new: {points_to: none}}")).Error, "none", "does not have")
}

func sourceChange(t *testing.T, b *bed) {
	image := testbed.Sure(random.Image(64, 1))
	b.push("1", image)
	b.push("same", image)
	other := b.push("other")
	b.Converge(b.spec(`tags: {a: {source: "REPO:1"}, b: {source: "REPO:1"}}`))
	for _, tag := range []string{`{source: "REPO:same"}`, `{points_to: b}`, `{source: "REPO:other"}`} {
		moduletest.Fails(t, b.Plan(b.spec("tags: {a: "+tag+"}")).Error, "allow_source_change", "the tag a comes from")
		b.Converge(b.spec("allow_source_change: true, tags: {a: " + tag + "}"))
	}
	testbed.Equal(t, "the image", b.stream().current("a").Image, other)
}

func importModes(t *testing.T, b *bed) {
	var index v1.ImageIndex = empty.Index
	children := map[string]string{}
	for _, arch := range []string{"arm64", "amd64"} {
		image := testbed.Sure(random.Image(64, 1))
		children[arch] = testbed.Sure(image.Digest()).String()
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}}})
	}
	whole := b.push("1", index)
	b.Converge(b.spec(`repository: "REPO"`))
	testbed.Equal(t, "by default", b.stream().current("1").Image, children["amd64"])
	b.Converge(b.spec(`repository: "REPO", import_mode: preserve_original, update: never`))
	testbed.Equal(t, "preserved", b.stream().current("1").Image, whole)
	b.RequireEmpty(b.spec(`repository: "REPO"`), "with the mode left out")
	b.change(func(s *imageStream) {
		s.spec("1").Annotations = map[string]string{"importer.image.openshift.io/prefer-arch": "arm64"}
	})
	b.Converge(b.spec(`repository: "REPO", import_mode: legacy`))
	testbed.Equal(t, "with a preferred platform", b.stream().current("1").Image, children["arm64"])
}

func verification(t *testing.T, b *bed) {
	b.push("1")
	failure := b.Plan(b.spec(`tags: {a: {source: "REPO:1", insecure: true}, b: {source: "REPO:1"}}`)).Error
	moduletest.Fails(t, failure, "the tag b", "certificate")
	testbed.Equal(t, "the insecure tag fails too", strings.Contains(failure.Message, "the tag a"), false)
	b.Converge(b.spec(`insecure: true, tags: {a: {source: "REPO:1"}}`))
	moduletest.Fails(t, b.Plan(b.spec("refresh_existing: true")).Error, "certificate")
}

func failedImage(t *testing.T, b *bed) {
	good := b.push("1")
	moduletest.Fails(t, b.Plan(b.spec(`tags: {bad: {source: "REPO:2"}, good: {source: "REPO:1"}}`)).Error, "the tag bad", "MANIFEST_UNKNOWN")
	pinned := testbed.Sure(name.NewDigest(b.repository + "@" + b.push("2")))
	b.add("old", "DockerImage", b.repository+":1")
	spec := b.spec(fmt.Sprintf(`purge: true, tags: {bad: {source: %q}, good: {source: "REPO:1"}}`, pinned))
	plan := b.Plan(spec)
	testbed.Must(t, remote.Delete(pinned))
	failure := b.Apply(spec, plan).Error
	moduletest.Fails(t, failure, "the tag bad", "MANIFEST_UNKNOWN")
	testbed.Equal(t, "the failure changed nothing", failure.Untouched, false)
	testbed.Equal(t, "the good tag", b.stream().current("good").Image, good)
	testbed.Equal(t, "the tags", b.tags(), "bad good old")
}

func purge(t *testing.T, b *bed) {
	b.push("1")
	b.Converge(b.spec(`tags: {a: {source: "REPO:1"}, b: {source: "REPO:1"}, c: {source: "REPO:1"}, keep-me: {points_to: c}}`))
	b.change(func(s *imageStream) { s.record("pushed", event{Image: "sha256:built"}) })
	spec := b.spec("purge: true, exclude: [^keep], tags: {stable: {points_to: a}}")
	plan := b.Plan(spec)
	b.change(func(s *imageStream) { s.record("pushed", event{Image: "sha256:built-again"}) })
	testbed.Equal(t, "a push since the plan asks for a new one", b.Apply(spec, plan).Error.Stale, true)
	testbed.Same(t, "the changes", moduletest.Paths(b.Converge(spec)), "tags.b", "tags.pushed")
	testbed.Equal(t, "the tags", b.tags(), "a c keep-me stable")
	moduletest.Fails(t, b.Plan(b.spec(`purge: true, repository: "REPO", exclude: ["."]`)).Error, "no tag is selected")
}

func otherWriters(t *testing.T, b *bed) {
	b.push("1")
	b.change(func(s *imageStream) {
		s.Metadata.Labels, s.Spec.LookupPolicy = map[string]string{"team": "shop"}, map[string]bool{"local": true}
	})
	for _, tags := range []string{`a: {source: "REPO:1"}`, "b: {points_to: a}"} {
		b.cluster.conflicts = 3
		b.Converge(b.spec("tags: {" + tags + "}"))
		testbed.Equal(t, "conflicts left", b.cluster.conflicts, 0)
	}
	testbed.Equal(t, "fields of others", fmt.Sprint(b.stream().Metadata.Labels, b.stream().Spec.LookupPolicy), "map[team:shop] map[local:true]")
	spec := b.spec(`tags: {c: {source: "REPO:1"}}`)
	plan := b.Plan(spec)
	b.add("c", "DockerImage", b.repository+":theirs")
	failure := b.Apply(spec, plan).Error
	testbed.Equal(t, "a tag that arrived since the plan is left alone", failure.Stale && failure.Untouched, true)
}

func viewer(t *testing.T, b *bed) {
	b.push("1")
	b.Converge(b.spec(`repository: "REPO"`))
	b.refuse(http.StatusForbidden, "imagestreamimports")
	testbed.Equal(t, "the notice where the registry can tell", b.Plan(b.spec(`repository: "REPO", purge: true`)).Notice, "")
	b.push("1")
	plan := b.Plan(b.spec(`repository: "REPO", purge: true`))
	testbed.Equal(t, "the action", plan.Action, modules.None)
	testbed.Equal(t, "the plan says what it could not check", strings.Contains(plan.Notice, "unchecked"), true)
	spec := b.spec(`scheduled: true, tags: {1: {}, new: {source: "REPO:1"}}`)
	plan = b.Plan(spec)
	testbed.Same(t, "the changes", moduletest.Paths(plan), "tags.1.scheduled", "tags.new", "tags.new.scheduled", "tags.new.source")
	testbed.Equal(t, "the new digest", *plan.Changes[1].To, modules.KnownAfterApply)
	moduletest.Fails(t, b.Apply(spec, plan).Error, "Forbidden")
}

func pendingSource(t *testing.T, b *bed) {
	b.push("1")
	mirror := moduletest.Driver{T: t, Family: oci.Family(&registry.Pool{}), Kind: "oci.image"}
	b.Env.Pending = b.Env.Pending.Layer()
	b.Env.Pending.Add(mirror.Plan(fmt.Sprintf(`{source: "%s:1", target: "%[1]s:2"}`, b.repository)).Effects)
	plan := b.Plan(b.spec(`tags: {a: {source: "REPO:2"}}`))
	testbed.Equal(t, "the error", plan.Error, nil)
	testbed.Equal(t, "the digest", *plan.Changes[1].To, modules.KnownAfterApply)
	testbed.Equal(t, "a whole repository's action", b.Plan(b.spec(`repository: "REPO"`)).Action, modules.Deferred)
}

func TestBadSpecsAreRefused(t *testing.T) {
	d := driver(t, "")
	for fields, want := range map[string]string{
		"tags: {a: {points_to: a}}":                  "cycle: a -> a",
		"tags: {a: {points_to: 'other:1'}}":          "another stream",
		"tags: {a: {points_to: b, scheduled: true}}": "is not imported",
		"tags: {a/b: {source: r.example/a}}":         "not the name of a tag",
		"tags: {a: {source: 'not an image'}}":        "not an image",
		"repository: 'r.example/a:1'":                "not a repository",
		"purge: true":                                "no tag is selected",
	} {
		if problems := d.Check("{name: app, " + fields + "}").Problems; len(problems) != 1 || !strings.Contains(problems[0].Message, want) {
			t.Errorf("%s: %v; want a problem with %q", fields, problems, want)
		}
	}
}

func TestAFIFOIsNoKubeconfigNorAFileThatOneNames(t *testing.T) {
	fifo := t.TempDir() + "/fifo"
	testbed.Must(t, syscall.Mkfifo(fifo, 0o600))
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	for _, path := range []string{
		fifo,
		kubeconfig(t, fmt.Sprintf("{server: %q, certificate-authority: %q}", server.URL, fifo), "{}"),
		kubeconfig(t, fmt.Sprintf("{server: %q}", server.URL), fmt.Sprintf("{tokenFile: %q}", fifo)),
	} {
		d := driver(t, "kubeconfig: "+path)
		moduletest.Fails(t, d.Plan("{name: app}").Error, fifo, "not a regular file")
	}
}
