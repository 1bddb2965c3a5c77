//go:build real

package oci_test

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func distribution(t *testing.T) *site {
	return proxied(t, testbed.StartRegistry(t, testbed.RegistryOptions{}).Host)
}

func TestRealCopies(t *testing.T) { tell(t, copies, distribution, distribution) }
func TestRealFaults(t *testing.T) { tell(t, faults, distribution, distribution) }
func TestRealPurges(t *testing.T) { tell(t, purges, distribution, distribution) }

func TestRealTLSAndLogin(t *testing.T) {
	for _, options := range []testbed.RegistryOptions{{TLS: true}, {Login: true}, {TLS: true, Login: true}} {
		t.Run(fmt.Sprintf("%+v", options), func(t *testing.T) {
			r := testbed.StartRegistry(t, options)
			from, to := distribution(t), (&site{t: t, host: r.Host}).login(r)
			ca, login := "", fmt.Sprintf(", username: %q, password: %q", r.Username, r.Password)
			if options.TLS {
				ca = fmt.Sprintf(", ca: %q", r.CA)
			}
			if !options.Login {
				login = ""
			}
			connection := func(fields string) string {
				return fmt.Sprintf("connections: {a: {registry: {host: %q%s}}}", r.Host, fields)
			}
			wrong, word := connection(""), "`ca`"
			if options.Login {
				wrong, word = connection(ca+", username: mirror, password: wrong"), "log in"
			}
			refused := driver(t, "oci.image")
			var spoilt map[string]jsontext.Value
			refused.Preamble, refused.Adjust = wrong, func(r *modules.Resource) { spoilt = r.Connections }
			moduletest.Fails(t, refused.Plan(copySpec(from.at("app:1.0"), to.at("one:1.0"))).Error, word)
			broken := false
			conform(t, from, to, func(d *moduletest.Driver) {
				d.Preamble, d.Adjust = connection(ca+login), func(r *modules.Resource) {
					if broken {
						r.Connections = spoilt
					}
				}
			}, func() func() {
				broken = true
				return func() { broken = false }
			})
			refused.Preamble = connection(", insecure: true" + login)
			refused.RequireEmpty(copySpec(from.at("app:1.0"), to.at("one:1.0")), "with no verification")
		})
	}
}

func TestRealPeersAcceptTheCopies(t *testing.T) {
	from, to, dir := distribution(t), distribution(t), t.TempDir()+"/out"
	from.push("app:1", indexOf(newImage(), imageFor("linux/arm64", 1, 64), imageFor("linux/s390x", 1, 64)))
	for tag, more := range map[string]string{"whole": "update: follow", "some": "platforms: [linux/amd64, linux/arm64]"} {
		d := driver(t, "oci.image")
		d.Converge(copySpec(from.at("app:1"), to.at("app:"+tag), more))
		d.Converge(copySpec(from.at("app:1"), "layout:"+dir+":"+tag, more))
		testbed.Run(t, "crane", "validate", "--remote", to.host+"/app:"+tag)
		for _, image := range []string{"docker://" + to.host + "/app:" + tag, "oci:" + dir + ":" + tag} {
			digest := testbed.Run(t, "skopeo", "--override-arch", "arm64", "inspect", "--tls-verify=false", "--format", "{{.Digest}}", image)
			testbed.Equal(t, "the digest of "+image, strings.TrimSpace(digest), to.digest("app:"+tag))
		}
	}
	theirs := t.TempDir() + "/theirs"
	testbed.Run(t, "skopeo", "copy", "--all", "--src-tls-verify=false", "docker://"+from.host+"/app:1", "oci:"+theirs+":1")
	driver(t, "oci.repository").Converge(copySpec("layout:"+theirs, to.at("back")))
	testbed.Must(t, to.whole("back:1", layoutTags(theirs)["1"]))
}

func TestRealPurgeTakesNothingThatStays(t *testing.T) {
	from, to := distribution(t), distribution(t)
	shared, platform, alone := newImage(), newImage(), newImage()
	from.push("app:3", shared)
	index := from.push("app:4", indexOf(platform))
	for tag, image := range map[string]v1.Image{"same": shared, "platform": platform, "old": alone, "older": alone} {
		to.push("app:"+tag, image)
		to.push("app:"+signatureTag(image), newImage())
	}
	d, spec := driver(t, "oci.repository"), copySpec(from.at("app"), to.at("app"), "purge: true")
	plan := d.Plan(spec)
	testbed.Equal(t, "the plan warns", strings.Contains(plan.Notice, "same shares its image with 3"), true)
	moduletest.Fails(t, d.Apply(spec, plan).Error, "app:same stays", "app:platform stays", "only by digest")
	testbed.Same(t, "the tags", to.tags("app"), slices.Sorted(slices.Values([]string{"3", "4", "platform", "same", signatureTag(shared), signatureTag(platform)}))...)
	testbed.Must(t, to.whole("app:4", index))
	testbed.Equal(t, "the next failure changed nothing", d.Apply(spec, d.Plan(spec)).Error.Untouched, true)

	// A tag that arrives after the plan keeps the image, and so its signature.
	to.push("app:old", alone)
	to.push("app:"+signatureTag(alone), newImage())
	plan = d.Plan(spec)
	to.push("app:new", alone)
	moduletest.Fails(t, d.Apply(spec, plan).Error, "app:old stays")
	testbed.Must(t, to.whole("app:new", digestOf(alone)))
	testbed.Equal(t, "the signature is there", to.digest("app:"+signatureTag(alone)) != "", true)
}

func TestRealDeletionTurnedOff(t *testing.T) {
	from, to := distribution(t), proxied(t, testbed.StartRegistry(t, testbed.RegistryOptions{NoDelete: true}).Host)
	from.push("app:2", newImage())
	to.push("app:1", newImage())
	d, spec := driver(t, "oci.repository"), copySpec(from.at("app"), to.at("app"), "purge: true")
	moduletest.Fails(t, d.Apply(spec, d.Plan(spec)).Error, "deletion is turned off")
	testbed.Same(t, "the tags", to.tags("app"), "1", "2")
}

// outcomes runs a command, and gives each resource's action and changes.
func outcomes(t *testing.T, argv []string) map[string]string {
	var report struct {
		Resources []struct {
			ID      string           `json:"id"`
			Action  string           `json:"action"`
			Changes []modules.Change `json:"changes"`
		} `json:"resources"`
	}
	testbed.Must(t, json.Unmarshal([]byte(testbed.Run(t, append(argv, "--format=json")...)), &report))
	all := map[string]string{}
	for _, r := range report.Resources {
		all[r.ID] = r.Action + " " + string(modules.JSON(r.Changes))
	}
	return all
}

func TestRealThePlanIsWhatIsApplied(t *testing.T) {
	from, to := distribution(t), distribution(t)
	digest := from.push("app:2.0", indexOf(newImage()))
	for _, tag := range []string{"latest", "nightly-1", "1.0"} {
		from.push("app:"+tag, newImage())
	}
	doomed := newImage()
	for tag, image := range map[string]v1.Image{"0.8": newImage(), "0.9": newImage(), "x": doomed, "y": doomed} {
		to.push("app:"+tag, image)
	}
	run := testbed.State(t, t.TempDir(), strings.NewReplacer("FROM", from.at("app"), "TO", to.at("app")).Replace(`resources:
  latest: {oci.tag: {repository: "TO", tag: latest, points_to: stable}}
  stable: {oci.tag: {repository: "TO", tag: stable, points_to: 2.0}}
  legacy: {oci.tag: {repository: "TO", tag: legacy, points_to: 0.9}}
  disk: {oci.image: {source: "${{ resources.latest.ref }}", target: "layout:disk:app"}}
  releases: {oci.repository: {source: "FROM", target: "TO", tags: {latest: 2}, purge: true}}
  others: {oci.repository: {source: "FROM", target: "TO", tags: {match: [nightly, latest]}}}
  x: {oci.tag: {repository: "TO", tag: x, state: absent}}
  y: {oci.tag: {repository: "TO", tag: y, state: absent}}
`))
	planned := outcomes(t, run("plan"))
	testbed.Equal(t, "the end of the chain is planned", strings.Contains(planned["disk"], digest), true)
	testbed.Same(t, "the tags after a plan", to.tags("app"), "0.8", "0.9", "x", "y")
	testbed.Equal(t, "what is applied", fmt.Sprint(outcomes(t, run("apply"))), fmt.Sprint(planned))
	testbed.Same(t, "the tags", to.tags("app"), "0.9", "1.0", "2.0", "latest", "legacy", "nightly-1", "stable")
	testbed.Equal(t, "latest", to.digest("app:latest"), digest)
	for id, outcome := range outcomes(t, run("apply")) {
		testbed.Equal(t, "the second apply of "+id, outcome, "none []")
	}
}

func TestRealAKilledCopyGoesOn(t *testing.T) {
	from, to := distribution(t), distribution(t)
	old, next := to.push("app:1", newImage()), imageFor("linux/amd64", 2, 100_000)
	from.push("app:1", next)
	m := testbed.Sure(next.Manifest())
	from.proxy.Inject(on("GET", m.Layers[1].Digest.Hex, func(_ http.ResponseWriter, r *http.Request, _ http.Handler) { <-r.Context().Done() }))
	run := testbed.State(t, t.TempDir(), "resources: {a: {oci.image: "+copySpec(from.at("app:1"), to.at("app:1"))+"}}")
	process := testbed.Command(t.Context(), run("apply")...)
	testbed.Must(t, process.Start())
	testbed.Eventually(t, time.Minute, "the first layer", func() bool { return to.hasBlob("app", m.Layers[0].Digest) })
	testbed.Must(t, process.Process.Kill())
	testbed.Equal(t, "the run ended well", process.Wait() == nil, false)
	testbed.Must(t, to.whole("app:1", old))
	from.proxy.Inject(nil)
	to.proxy.Requests()
	testbed.Run(t, run("apply")...)
	testbed.Equal(t, "uploads in the next run: a layer and the configuration", to.count("PUT", "/blobs/"), 2)
	testbed.Must(t, to.whole("app:1", digestOf(next)))
}

func (s *site) login(r *testbed.Registry) *site {
	s.options = []remote.Option{remote.WithTransport(r.Transport), remote.WithAuth(authn.FromConfig(authn.AuthConfig{Username: r.Username, Password: r.Password}))}
	return s
}

func TestRealPruneSparesWhatIsStillWanted(t *testing.T) {
	from, to := distribution(t), distribution(t)
	state := "resources:\n"
	for _, tag := range []string{"selected", "stray"} {
		from.push("app:"+tag, newImage())
		state += "  " + tag + ": {oci.image: " + copySpec(from.at("app:"+tag), to.at("app:"+tag)) + "}\n"
	}
	dir := t.TempDir()
	testbed.Run(t, testbed.State(t, dir, state)("apply", "--name", "site")...)
	state = "resources: {all: {oci.repository: " + copySpec(from.at("app"), to.at("app"), "tags: {match: selected}") + "}}"
	testbed.Run(t, testbed.State(t, dir, state)("apply", "--name", "site", "--prune")...)
	testbed.Same(t, "the tags", to.tags("app"), "selected")
}
