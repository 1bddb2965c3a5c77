package oci_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestBadSpecsAreRefused(t *testing.T) {
	for _, c := range [][3]string{
		{"oci.image", "{target: r.example/a}", `"source" is required`},
		{"oci.image", copySpec("docker://r.example/a", "r.example/b"), "has a scheme"},
		{"oci.image", copySpec("oci:/srv/images", "r.example/b"), "transport of skopeo"},
		{"oci.image", copySpec("./images", "r.example/b"), "layout:PATH"},
		{"oci.image", copySpec("r.example/a/../b", "r.example/b"), "not a repository"},
		{"oci.image", copySpec("r.example/a@sha256:12", "r.example/b"), "not a digest"},
		{"oci.image", copySpec("r.example/a", "r.example/b@sha256:"+strings.Repeat("a", 64)), "takes a tag"},
		{"oci.image", copySpec("nginx", "docker.io/library/nginx:latest"), "onto itself"},
		{"oci.image", copySpec("r.example/a", "layout:"), "path of a folder"},
		{"oci.image", copySpec("r.example/a", "r.example/b", "platforms: amd64"), "not a platform"},
		{"oci.repository", copySpec("r.example/a:1", "r.example/b"), "names one image"},
		{"oci.repository", copySpec("r.example/a", "r.example/b", "tags: {semver: soon}"), "range of versions"},
		{"oci.repository", copySpec("r.example/a", "r.example/b", "keep: '('"), "RE2"},
		{"oci.tag", "{repository: r.example/a, tag: a/b, points_to: c}", "not a tag"},
		{"oci.tag", "{repository: r.example/a, tag: a, points_to: a}", "itself"},
		{"oci.tag", "{repository: r.example/a, tag: a, points_to: 'b:1'}", "neither a tag nor a digest"},
	} {
		if problems := driver(t, c[0]).Check(c[1]).Problems; len(problems) != 1 || !strings.Contains(problems[0].Message, c[2]) {
			t.Errorf("%s %s: %v; want a problem with %q", c[0], c[1], problems, c[2])
		}
	}
}

func TestSelection(t *testing.T) {
	from, image := inMemory(false)(t), newImage()
	for _, tag := range strings.Fields("1.9 1.10 v1.11.0 2.0.0-rc9 2.0.0-rc10 1.10-alpine latest 20260105 build-9 build-10 " + signatureTag(newImage())) {
		from.push("app:"+tag, image)
	}
	for selector, want := range map[string]string{
		"{semver: '>=1.10'}":                    "1.10 v1.11.0",
		"{semver: '1.x', latest: 2}":            "1.10 v1.11.0",
		"{semver: '>=1-0', latest: 1}":          "2.0.0-rc10",
		"{match: '^1', latest: 1}":              "1.10",
		"{match: [build, latest], latest: 1}":   "build-10",
		"{match: '^[0-9]', exclude: [rc, '-']}": "1.10 1.9 20260105",
		"{latest: 2}":                           "1.10 v1.11.0",
		"{latest: 9}":                           "1.10 1.9 v1.11.0",
		"{match: rc, latest: 1}":                "2.0.0-rc10",
	} {
		plan := driver(t, "oci.repository").Plan(copySpec(from.at("app"), "layout:out", "tags: "+selector))
		if got := strings.ReplaceAll(strings.Join(moduletest.Paths(plan), " "), "tags.", ""); got != want || plan.Error != nil {
			t.Errorf("%s selects %q, error %v; want %q", selector, got, plan.Error, want)
		}
	}
	notice := driver(t, "oci.repository").Plan(copySpec(from.at("app"), "layout:out", "tags: {match: sha}")).Notice
	testbed.Equal(t, "without a purge", notice, "none of the 11 tags of "+from.at("app")+" is selected")
	failure := driver(t, "oci.repository").Plan(copySpec(from.at("app"), "layout:out", "tags: {match: sha}, purge: true")).Error
	moduletest.Fails(t, failure, "none of the 11 tags")
	testbed.Equal(t, "a pending command may still push one", failure.Missing != "", true)
}

func TestPlansBuildOnPendingWork(t *testing.T) {
	from, to := inMemory(true)(t), inMemory(true)(t)
	image := newImage()
	digest, referrer := from.push("app:1", image), from.refer("app", image)
	from.push("app:"+signatureTag(image), newImage())
	pending := (*modules.Pending)(nil).Layer()
	plan := func(kind, spec string, unknown ...string) modules.Plan {
		d := driver(t, kind)
		d.Env.Pending, d.Adjust = pending, func(r *modules.Resource) { r.Unknown = unknown }
		p := d.Plan(spec)
		testbed.Equal(t, "the error of "+spec, p.Error, nil)
		pending.Add(p.Effects)
		return p
	}
	tag := func(tag, target string) string {
		return fmt.Sprintf("{repository: %q, tag: %s, points_to: %q}", to.at("app"), tag, target)
	}
	plan("oci.repository", copySpec(from.at("app"), to.at("app")))
	plan("oci.tag", tag("stable", "1"))
	testbed.Equal(t, "the end of a chain", *plan("oci.tag", tag("prod", "stable")).Changes[0].To, digest)
	testbed.Equal(t, "a tag on a digest", *plan("oci.tag", tag("pinned", digest)).Changes[0].To, digest)
	testbed.Same(t, "a copy of the copy", moduletest.Paths(plan("oci.image", copySpec(to.at("app:prod"), to.at("far:1"), "platforms: linux/amd64"))),
		"digest", "referrers."+digestOf(referrer), "tags."+signatureTag(image))

	plan("oci.image", fmt.Sprintf("{target: %q}", to.at("app:later")), "source")
	testbed.Equal(t, "a tag on an unknown image", *plan("oci.tag", tag("next", "later")).Changes[0].To, modules.KnownAfterApply)
	testbed.Same(t, "the tags after planning", to.tags("app"))
}

func TestACredentialHelperRunsOnlyIfProgramsMay(t *testing.T) {
	from, dir := inMemory(false)(t), t.TempDir()
	from.push("app:1", newImage())
	from.proxy.Inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if _, password, _ := r.BasicAuth(); password == "helped" {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		w.WriteHeader(http.StatusUnauthorized)
	})
	testbed.Write(t, dir+"/config.json", `{"credsStore": "test"}`, 0o600)
	testbed.Write(t, dir+"/docker-credential-test", "#!/bin/sh\necho '{\"Username\": \"ann\", \"Secret\": \"helped\"}'\n", 0o755)
	t.Setenv("DOCKER_CONFIG", dir)
	t.Setenv("PATH", dir)
	d, spec := driver(t, "oci.repository"), copySpec(from.at("app"), "layout:out")
	d.Adjust = func(r *modules.Resource) { r.NoExec = true }
	plan := d.Plan(spec)
	testbed.Equal(t, "the plan is deferred and guarded", plan.Action == modules.Deferred && plan.Guarded, true)
	d.Adjust = nil
	testbed.Equal(t, "the action", d.Converge(spec).Action, modules.Create)
}
