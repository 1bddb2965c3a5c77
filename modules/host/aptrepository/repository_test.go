package aptrepository_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/host/aptrepository"
	"github.com/trueup-dev/trueup/modules/host/hosttest"
	"github.com/trueup-dev/trueup/modules/host/packages"
	"github.com/trueup-dev/trueup/modules/host/packages/apt"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

const (
	address = "https://vendor.example/debian"
	key     = "-----BEGIN PGP PUBLIC KEY BLOCK-----\nkey\n"
	file    = "/etc/apt/sources.list.d/vendor.sources"
	keyring = "/etc/apt/keyrings/vendor.asc"
	absent  = "{name: vendor, state: absent}"
)

// host is a machine that can reach a repository at address, which has the package vendor-app.
type host struct {
	*hosttest.Machine
	*hosttest.Driver
	apt     *hosttest.Apt
	manager *apt.Manager
}

func setUp(t *testing.T) *host {
	m := hosttest.New(t)
	h := &host{Machine: m, apt: m.InstallApt(), manager: apt.New(m.System)}
	h.Driver = m.Driver(aptrepository.Kind(m.System, h.manager))
	h.apt.Publish(address, hosttest.Deb{Name: "vendor-app"})
	m.Run("apt-get update")
	return h
}

func vendor(fields string) string {
	return fmt.Sprintf("{name: vendor, uris: %q, suites: stable, components: main, %s}", address, fields)
}

var withKey = vendor(fmt.Sprintf("key: %q", key))

func TestAptRepositoryConforms(t *testing.T) {
	h := setUp(t)
	const want = "Types: deb\nURIs: " + address + "\nSuites: stable\nComponents: main\nSigned-By: " + keyring + "\n"
	edit := func(from, to string) moduletest.Drift {
		return moduletest.Drift{
			Do:    func() { h.Write(file, strings.Replace(want, from, to, 1)) },
			Paths: []string{"content"},
		}
	}
	moduletest.Run(moduletest.Scenario{
		Driver:  h.Driver.Driver,
		Spec:    withKey,
		Absent:  absent,
		Observe: h.Tree,
		Verify:  func() error { return hosttest.Compare(h.Read(file)+h.Read(keyring), want+key) },
		Drifts: map[string]moduletest.Drift{
			"uris":       edit("vendor.example", "other.example"),
			"suites":     edit("stable", "testing"),
			"components": edit("main", "main contrib"),
			"key":        {Do: func() { h.Write(keyring, "other") }, Paths: []string{h.Path(keyring) + " content"}},
		},
		Break:  h.Unreadable("/etc/apt/sources.list.d"),
		Export: []string{"vendor"},
	})
}

func TestItsPackagesCanBeInstalledWithNoFurtherRefresh(t *testing.T) {
	h := setUp(t)
	packageKind := h.Machine.Driver(packages.Kind(h.System, h.manager))
	packageKind.After(h.Plan(withKey).Effects...)
	reason := packageKind.Plan("{name: vendor-app}").Reason
	testbed.Equal(t, "the reason in a dry run", reason, "an apply refreshes the package index first, since a repository has changed")

	h.Converge(withKey)
	packageKind.Env.Pending = nil
	packageKind.Applies("{name: vendor-app}", "create: vendor-app + 1.0")
}

func TestARepositoryFailsUntilAptCanUseIt(t *testing.T) {
	h := setUp(t)
	const late = "{name: late, uris: 'http://late.example', suites: stable, components: main}"
	h.Calls()
	outcomes := h.PlanBatch(withKey, late).Apply()
	testbed.Same(t, "the outcomes", outcomes, "ok", "apt cannot use the repository; check its address, suites and key")
	testbed.Same(t, "the calls", h.Calls(), "apt-get -q update")

	h.Plans(withKey, "none")
	h.ApplyFails(late, "apt cannot use the repository")
	h.apt.Publish("http://late.example")
	h.Applies(late, "run")
}

func TestAKeyringGoesWithItsLastUser(t *testing.T) {
	h := setUp(t)
	h.Converge(withKey)
	h.Write("/srv/key.gpg", "\x99binary")
	h.Applies(vendor("key_source: "+h.Path("/srv/key.gpg")),
		"update: /etc/apt/keyrings/vendor.gpg + file, 0644; content; "+keyring+" - file, 0644")

	h.Write("/etc/apt/sources.list.d/other.list", "deb [signed-by=/etc/apt/keyrings/vendor.gpg] http://other.example a b\n")
	h.Converge(absent)
	testbed.Equal(t, "the shared keyring is left", h.Exists("/etc/apt/keyrings/vendor.gpg"), true)
}

func TestWhatWouldStopAllOfAptIsRefused(t *testing.T) {
	h := setUp(t)
	h.Write("/srv/page.html", "<html>")
	h.PlanFails(vendor("key_source: "+h.Path("/srv/page.html")), "not an OpenPGP public key")
	h.PlanFails("{name: tor, uris: 'tor+http://a.example', suites: ./}", "apt has no method for tor+http: URIs")

	h.Write("/etc/apt/sources.list.d/old.list", "deb [signed-by=/usr/share/keyrings/old.gpg] "+address+"/ stable main\n")
	h.PlanFails(withKey, "old.list has the same address and suite with another key")
	testbed.Equal(t, "the error with the same key", h.Plan(vendor("signed_by: /usr/share/keyrings/old.gpg")).Error, nil)

	h.Remove("/etc/apt")
	h.PlanFails(withKey, "this system has no apt")
}

func TestAPasswordMakesTheFilePrivate(t *testing.T) {
	h := setUp(t)
	const private = "https://me:secret@vendor.example/debian"
	h.apt.Publish(private)
	h.Converge("{name: vendor, uris: '" + private + "', suites: ./, trusted: true}")
	testbed.Equal(t, "the mode", h.Mode(file), 0o600)
}

func TestAFileByHandIsAdoptedIfItCanBe(t *testing.T) {
	h := setUp(t)
	h.Write(file, "# By hand.\nsuites: stable\nURIs:  "+address+"\nTypes: deb\nComponents:\n main\n")
	h.Write("/etc/apt/sources.list.d/odd.sources", "Types: deb\nURIs: http://a.example\nSuites: ./\nEnabled: no\n")
	h.Plans(vendor(""), "none")
	testbed.Same(t, "the export", h.Exports(),
		"/etc/apt/sources.list is in the one-line format; export it as a `file`",
		"/etc/apt/sources.list.d/odd.sources holds several sources, or options that apt_repository does not have; "+
			"export it as a `file`",
		`{"name":"vendor","uris":["`+address+`"],"suites":["stable"],"components":["main"],"types":["deb"]}`,
	)
}
