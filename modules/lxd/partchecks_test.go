package lxd

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lxd/project"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestPartsAreCheckedWithoutAServer(t *testing.T) {
	const acl = `network_acl {name: a, ingress: [{action: allow, `
	const forward = `network_forward {network: n, listen_address: 198.51.100.1, ports: [{protocol: tcp, target_address: 10.0.0.2, `
	const zone = `network_zone {name: z.test, records: [{name: a, entries: [`
	for resource, want := range map[string]string{
		`network_acl {name: a_b}`:                                          "cannot name a network ACL",
		acl + `destination: other}]}`:                                      "only the source of an ingress rule",
		acl + `source: 10.0.0.300}]}`:                                      "no address, subnet or range",
		acl + `source: "10.0.0.1,"}]}`:                                     "a comma too many",
		acl + `source: 10.0.0.1, destination: "fd00::1"}]}`:                "different families",
		acl + `source: 10.0.0.0/8, protocol: icmp6}]}`:                     "use icmp4",
		acl + `destination_port: 80}]}`:                                    "needs the `protocol` tcp or udp",
		acl + `protocol: tcp, destination_port: 70000}]}`:                  "no port up to 65535",
		acl + `protocol: icmp4, icmp_type: 256}]}`:                         "no ICMP type",
		acl + `state: enabled}, {action: allow}]}`:                         "listed twice",
		`network_forward {network: n, listen_address: 0.0.0.0}`:            "no address to listen on",
		forward + `listen_port: "80,79-81"}]}`:                             "tcp port 80 is listed twice",
		forward + `listen_port: 80-82, target_port: "1,2"}]}`:              "give one target port",
		zone + `{type: A, value: "fd00::1"}]}]}`:                           "an IPv4 address",
		zone + `{type: MX, value: mail}]}]}`:                               "a preference and a name",
		zone + `]}, {name: a}]}`:                                           "listed twice",
		`network_peer {network: n, name: p, target_network: n}`:            "its own peer",
		`storage_bucket {name: Assets, pool: p}`:                           "cannot name a storage bucket",
		`cluster_group {name: default, state: absent}`:                     "cannot be removed",
		`image_registry {name: builtin, config: {url: "https://a.test/"}}`: "has a meaning",
	} {
		kind, spec, _ := strings.Cut(resource, " ")
		driver := moduletest.Driver{T: t, Family: Family(), Kind: "lxd." + kind}
		problems := fmt.Sprint(driver.Check(spec).Problems)
		if !strings.Contains(problems, want) {
			t.Errorf("%s has the problems %s; want %q", resource, problems, want)
		}
	}
}

// A real server takes seconds for each bucket, so only the fake goes through the whole suite.
func TestBucketsAndGroupsConform(t *testing.T) {
	l := newLab(t, startLaterFake(t))
	l.converge(`storage_pool {name: default}`)
	const bucket = "storage-pools/default/buckets/assets"
	l.conform("storage_bucket", moduletest.Scenario{
		Spec:    `{name: assets, pool: default, config: {size: 1GiB}}`,
		Absent:  `{name: assets, pool: default, state: absent}`,
		Observe: l.observe(bucket),
		Export:  []string{"default/assets"},
		Drifts:  drifts{"config": l.drift(bucket, "config.size", "2GiB")},
	}, `"size":"1GiB"`)
	l.converge(`storage_bucket {name: assets, pool: default}`)
	const key = bucket + "/keys/ci"
	l.conform("storage_bucket_key", moduletest.Scenario{
		Spec:    `{name: ci, pool: default, bucket: assets, role: admin, access-key: who, secret-key: sesame}`,
		Absent:  `{name: ci, pool: default, bucket: assets, state: absent}`,
		Observe: l.observe(key),
		Export:  []string{"default/assets/ci"},
		Drifts: drifts{
			"role":       l.drift(key, "role", "read-only"),
			"access-key": l.drift(key, "access-key", "x"),
			"secret-key": l.drift(key, "secret-key", "x"),
		},
	}, `"secret-key":"sesame"`)

	l = newLab(t, fakeBackend.startCluster(t))
	const group = "cluster/groups/gpu"
	l.conform("cluster_group", moduletest.Scenario{
		Spec:    `{name: gpu, members: [m2]}`,
		Absent:  `{name: gpu, state: absent}`,
		Observe: l.observe(group),
		Export:  []string{"gpu"},
		Drifts:  drifts{"members": l.listDrift(group, "members")},
	}, `"members":["m2"]`)
}

func TestImageRegistryConforms(t *testing.T) {
	l := newLab(t, startLaterFake(t))
	const ours = "image-registries/ours"
	l.conform("image_registry", moduletest.Scenario{
		Spec:    `{name: ours, description: Ours, config: {url: "https://images.test"}}`,
		Absent:  `{name: ours, state: absent}`,
		Observe: l.observe(ours),
		Export:  []string{"ours"},
		Drifts: drifts{
			"description": l.drift(ours, "description", "x"),
			"config":      l.drift(ours, "config.url", "https://other.test"),
		},
	}, `"url":"https://images.test"`)
	l.converge(`image_registry {name: ours, config: {url: "https://images.test"}}`)
	l.changes(`image_registry {name: mine, renamed_from: ours}`, modules.Update, "name")
	// LXD's own client reads what was written.
	testbed.Equal(t, "the protocol", query[api.ImageRegistry](t, l.daemon, "/image-registries/mine").Protocol, "simplestreams")
	l.refuses(`image_registry {name: mine, config: {url: null, cluster: hq, source_project: p}}`, "that cannot change")
	l.refuses(`image_registry {name: n}`, "either a `url`")
	l.refuses(`image_registry {name: n, config: {url: "http://images.test"}}`, "https URL")
	l.refuses(`image_registry {name: images, description: x}`, "built in")
	l.refuses(`image_registry {name: images, state: absent}`, "built in")
	l.refuses(`image_registry {name: n, renamed_from: images}`, "built in")
	newLab(t, fakeBackend.start(t)).refuses(`image_registry {name: n}`, `the API extension "image_registries"`)
}

func TestAnImagePlansAgainstAPendingRegistry(t *testing.T) {
	s := newSeven(t)
	env := modules.Env{CacheDir: t.TempDir(), StateDir: t.TempDir()}
	env.Pending = env.Pending.Layer()
	registries, images := s.driver("image_registry"), s.driver("image")
	registries.Env, images.Env = env, env
	registry := fmt.Sprintf(`{name: ours, config: {url: %q}}`, s.stream.URL)
	image := s.image("auto_update: true")

	moduletest.Fails(t, images.Plan(image).Error, "has none for")
	env.Pending.Add(registries.Plan(registry).Effects)
	plan := images.Plan(image)
	if plan.Error != nil || plan.Action != modules.Create {
		t.Fatalf("behind its registry the image plans %v, with the error %v", plan.Action, plan.Error)
	}
	testbed.Same(t, "what the image comes after", images.Check(image).Prefers[:1], registries.Check(registry).Provides...)
}

func TestARegistryStaysWhileAnImageHasComeFromIt(t *testing.T) {
	s := newSeven(t)
	s.declareStream()
	s.held["images"] = []api.Image{{Fingerprint: strings.Repeat("a", 64), UpdateSource: &api.ImageSource{ImageRegistry: "ours"}}}
	s.refuses("image_registry", `{name: ours, state: absent}`, "used by image aaaaaaaaaaaa")
	s.held["cluster/links"] = []*project.Object{}
	s.refuses("image_registry", `{name: hq, config: {cluster: typo, source_project: default}}`, `no cluster link "typo"`)
	s.held["cluster/links"] = api.NewStatusError(http.StatusForbidden, "not authorized")
	plan := s.driver("image_registry").Plan(`{name: hq, config: {cluster: hidden, source_project: default}}`)
	testbed.Equal(t, "the plan of a client that may not see links", plan.Action, modules.Create)
}
