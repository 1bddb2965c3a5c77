package packages_test

import (
	"testing"
	"time"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/hosttest"
	"github.com/trueup-dev/trueup/modules/host/packages"
	"github.com/trueup-dev/trueup/modules/host/packages/apt"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

type deb = hosttest.Deb

// host is a machine on which the kind works through apt.
type host struct {
	*hosttest.Machine
	*hosttest.Driver
	apt *hosttest.Apt
	t   *testing.T
}

// setUp gives a host whose index is fresh, and has some packages.
func setUp(t *testing.T, debs ...deb) *host {
	m := hosttest.New(t)
	h := &host{Machine: m, Driver: m.Driver(packages.Kind(m.System, apt.New(m.System))), apt: m.InstallApt(), t: t}
	h.publish(debs...)
	return h
}

func (h *host) publish(debs ...deb) {
	h.apt.Publish(hosttest.MainRepository, debs...)
	h.Run("apt-get update")
}

func (h *host) requireInstalled(want string) {
	h.t.Helper()
	testbed.Equal(h.t, "the packages", h.apt.Describe(), want)
}

// refreshes requires that a plan only refreshes the index, for a reason, and applies it.
func (h *host) refreshes(spec, reason string) {
	h.t.Helper()
	testbed.Equal(h.t, "the reason", h.Plan(spec).Reason, "an apply refreshes the package index first, since "+reason)
	testbed.Equal(h.t, "it is to be planned again", h.ApplyFails(spec).Stale, true)
}

func TestARemovalWaitsForTheRefreshThatItsReplacementNeeds(t *testing.T) {
	h := setUp(t, deb{Name: "old", Provides: []string{"mta"}}, deb{Name: "new", Provides: []string{"mta"}})
	h.Run("apt-get install old")
	h.Declared = []modules.Declaration{{Key: "package:mta"}}
	plans := h.PlanBatch("{name: new, index_max_age: 0s}", "{name: old, state: absent}").Plans
	testbed.Equal(t, "the removal waits", plans[1].Prepares, true)
}

func TestPackageConforms(t *testing.T) {
	h := setUp(t, deb{Name: "app"}, deb{Name: "app", Version: "2.0"})
	upgrade := func() {
		h.Run("apt-get install app=2.0")
		h.Run("apt-mark hold app")
	}
	moduletest.Run(moduletest.Scenario{
		Driver:  h.Driver.Driver,
		Spec:    "{name: app, version: 1.0, hold: true}",
		Absent:  "{name: app, state: absent, hold: false}",
		Observe: h.apt.Describe,
		Verify:  func() error { return hosttest.Compare(h.apt.Describe(), "app=1.0(held)") },
		Drifts: map[string]moduletest.Drift{
			"version": {Do: upgrade, Paths: []string{"app"}},
			"hold":    h.Drift("apt-mark unhold app", "app hold"),
		},
		Break:  h.Failing("dpkg-query"),
		Export: []string{"app"},
	})
}

func TestABatchIsOneTransactionAndEachResourceShowsItsPart(t *testing.T) {
	h := setUp(t,
		deb{Name: "web", Depends: []string{"libweb"}},
		deb{Name: "libweb", Depends: []string{"libbase"}},
		deb{Name: "libbase"},
		deb{Name: "db", Depends: []string{"libbase"}, Recommends: []string{"db-doc"}},
		deb{Name: "db-doc"},
	)
	batch := h.PlanBatch("{name: web}", "{name: db}")
	testbed.Same(t, "the plans", batch.Describe(),
		"create: web + 1.0; also libbase + 1.0; also libweb + 1.0",
		"create: db + 1.0; also db-doc + 1.0",
	)
	h.Calls()
	testbed.Same(t, "the outcomes", batch.Apply(), "ok", "ok")
	testbed.Equal(t, "the number of calls", len(h.Calls()), 1)

	testbed.Same(t, "the next plans", h.PlanBatch("{name: web}", "{name: 'db:all'}").Describe(), "none", "none")
	testbed.Equal(t, "the number of queries", len(h.Calls()), 1)
	testbed.Same(t, "the export", h.Exports(), `{"name":["db"]}`, `{"name":["web"]}`)
}

func TestAFailureInABatchFailsOnlyItsOwnResource(t *testing.T) {
	fails := func(proc.Command) bool { return false }
	h := setUp(t, deb{Name: "good"}, deb{Name: "needy", Depends: []string{"nonesuch"}}, deb{Name: "bad", Postinst: fails})
	batch := h.PlanBatch("{name: good}", "{name: needy}", "{name: bad}")
	moduletest.Fails(t, batch.Plans[1].Error, "cannot install needy: apt-get: Unable to correct problems")
	testbed.Same(t, "the outcomes", batch.Apply(),
		"ok", "the package bad failed: apt-get: Sub-process /usr/bin/dpkg returned an error code (1)")

	h.Plans("{name: bad}", "update: bad 1.0 (half-configured) -> 1.0")
	h.Applies("{name: bad, state: absent}", "delete: bad - 1.0 (half-configured)")
	h.requireInstalled("good=1.0")
}

func TestAVersionIsMovedToFit(t *testing.T) {
	h := setUp(t, deb{Name: "app", Version: "1.1"}, deb{Name: "app", Version: "1.2"}, deb{Name: "app", Version: "2.0"})
	h.Applies("{name: app, version: '1.*'}", "create: app + 1.2")
	h.Plans("{name: app}", "none")
	h.Plans("{name: app, version: '>= 1.1'}", "none")
	h.Applies("{name: app, state: latest}", "update: app 1.2 -> 2.0")
	h.Applies("{name: app, version: 1.1, hold: true}", "update: app 2.0 -> 1.1; app hold false -> true")
	h.PlanFails("{name: app, state: latest}", "app is held, so it is not changed")
	h.Applies("{name: app, hold: false}", "update: app hold true -> false")

	h.refreshes("{name: app, version: 3.0}", "the package index has no version 3.0 of app; it has 2.0, 1.2, 1.1")
	h.PlanFails("{name: app, version: 3.0}", "has no version 3.0")
}

func TestOnlyAPurgeTakesTheConfiguration(t *testing.T) {
	h := setUp(t, deb{Name: "app", HasConfig: true, Depends: []string{"lib"}}, deb{Name: "lib"})
	h.Converge("{name: app}")
	h.Applies("{name: lib, state: absent, purge: true}", "delete: lib - 1.0; also app - 1.0")
	h.requireInstalled("app=1.0(config-files)")
	h.Plans("{name: app, state: absent}", "none")
	h.Applies("{name: app, state: absent, purge: true}", "delete: app - its configuration files")
	h.requireInstalled("")
}

func TestAProviderSatisfiesAVirtualPackage(t *testing.T) {
	h := setUp(t, deb{Name: "postfix", Provides: []string{"mta"}})
	h.Applies("{name: mta}", "create: also postfix + 1.0")
	h.Declared = []modules.Declaration{{Key: "package:mta"}}
	h.PlanFails("{name: postfix, state: absent}", "that would remove postfix, which provides mta, which the files declare")
}

func TestSideEffectsMayNotGoAgainstTheFiles(t *testing.T) {
	h := setUp(t,
		deb{Name: "old"},
		deb{Name: "new", Conflicts: []string{"old"}},
		deb{Name: "app", Depends: []string{"lib"}, Recommends: []string{"extra"}},
		deb{Name: "lib"},
		deb{Name: "extra"},
	)
	h.Converge("{name: old}")
	h.Plans("{name: new}", "create: new + 1.0; also old - 1.0")
	h.Declared = []modules.Declaration{{Key: "package:old"}}
	h.PlanFails("{name: new}", "that would remove old, which the files declare")
	h.Run("apt-mark hold old")
	h.PlanFails("{name: new}", "that would change old, which is held")

	h.Plans("{name: app, recommends: false}", "create: app + 1.0; also lib + 1.0")
	h.Declared = []modules.Declaration{{Key: "package:lib", Absent: true}}
	h.PlanFails("{name: app}", "it needs lib, which the files declare absent")
	h.Declared = []modules.Declaration{{Key: "package:extra", Absent: true}}
	h.Applies("{name: app}", "create: app + 1.0; also lib + 1.0")
	h.requireInstalled("app=1.0 lib=1.0 old=1.0(held)")
}

func TestAnApplyRemovesNothingThatThePlanDidNotShow(t *testing.T) {
	h := setUp(t, deb{Name: "lib"}, deb{Name: "app", Depends: []string{"lib"}}, deb{Name: "rival", Conflicts: []string{"app"}})
	h.Converge("{name: lib}")
	removal := h.Plans("{name: lib, state: absent}", "delete: lib - 1.0")
	install := h.Plans("{name: rival}", "create: rival + 1.0")
	h.Run("apt-get install app")

	for _, failure := range []*modules.Failure{
		h.Apply("{name: lib, state: absent}", removal).Error,
		h.Apply("{name: rival}", install).Error,
	} {
		moduletest.Fails(t, failure, "would now")
		testbed.Equal(t, "it is to be planned again", failure.Stale && failure.Untouched, true)
	}
	h.requireInstalled("app=1.0 lib=1.0")
}

func TestAPlanBuildsOnPendingWork(t *testing.T) {
	h := setUp(t, deb{Name: "one", Depends: []string{"lib"}}, deb{Name: "two", Depends: []string{"lib"}}, deb{Name: "lib"})
	h.After(h.Plans("{name: one}", "create: one + 1.0; also lib + 1.0").Effects...)
	h.Plans("{name: one}", "none")
	h.Plans("{name: lib}", "update: lib mark automatic -> manual")
	h.Plans("{name: two}", "create: two + 1.0")
}

func TestTheIndexIsRefreshedOnlyForWorkAndOnlyOnce(t *testing.T) {
	h := setUp(t, deb{Name: "app"}, deb{Name: "tool"})
	h.Converge("{name: app}")
	h.apt.AgeIndex(48 * time.Hour)
	h.Plans("{name: app}", "none")
	h.Plans("{name: tool, index_max_age: 3d}", "create: tool + 1.0")
	h.refreshes("{name: tool}", "it is older than 24h0m0s")
	h.Applies("{name: tool}", "create: tool + 1.0")

	h.Plans("{name: typo}", "error: the package index has no package typo")
	h.Plans("{name: 'app:i386'}",
		"error: the package index has no package app:i386; a foreign architecture needs `dpkg --add-architecture` first")
}

func TestAMirrorThatHasMovedOnLeadsToARefresh(t *testing.T) {
	h := setUp(t, deb{Name: "app"})
	h.apt.Withdraw(hosttest.MainRepository, "app")
	h.apt.Publish(hosttest.MainRepository, deb{Name: "app", Version: "1.1"})
	testbed.Equal(t, "it is to be planned again", h.ApplyFails("{name: app}", "Unable to fetch").Stale, true)
	h.refreshes("{name: app}", "a file that it lists could not be fetched")
	h.Applies("{name: app}", "create: app + 1.1")
}
