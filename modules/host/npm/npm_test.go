package npm

import (
	"testing"

	"github.com/trueup-dev/trueup/modules/host/hosttest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func setUp(t *testing.T) (*hosttest.Machine, *hosttest.Driver) {
	m := hosttest.New(t)
	t.Setenv("PATH", "/fake/bin")
	m.Write("/fake/bin/npm", "")
	return m, m.Driver(Kind(m.System))
}

func TestGlobalPackagesAreReadWithoutNpm(t *testing.T) {
	m, d := setUp(t)
	m.Write("/usr/local/lib/node_modules/@tea/pot/package.json", `{"version": "1.2.3"}`)
	m.Write("/usr/lib/node_modules/npm/package.json", `{"version": "9.0.0"}`)
	d.Plans("{name: ['@tea/pot@^1.1', npm]}", "none")
	d.PlanFails("{name: npm, state: absent}", "not npm's to remove")
	testbed.Same(t, "the export", d.Exports(), `{"name":["@tea/pot@1.2.3"]}`)
	d.After(d.Plans("{name: ['@tea/pot@2', cup]}", "update: @tea/pot 1.2.3 -> 2; cup + installed").Effects...)
	d.Plans("{name: cup}", "none")
	m.Remove("/fake/bin/npm")
	d.PlanFails("{name: saucer}", "declare the `package` npm")
	testbed.Same(t, "the programs", m.Calls())
}

func TestAProjectFollowsItsLockFileWhereThatFits(t *testing.T) {
	m, d := setUp(t)
	d.PlanFails("{path: /srv/app}", "package.json does not exist")
	m.Write("/srv/app/package.json", `{"dependencies": {"a": "^1", "b": "^2", "c": "github:tea/c"}, "devDependencies": {"d": "1"}}`)
	m.Write("/srv/app/package-lock.json", `{"packages": {"": {}, "node_modules/a": {"version": "1.5.0"}, "node_modules/b": {"version": "1.0.0"},
		"node_modules/d": {"version": "1.0.0", "dev": true}, "node_modules/e": {"version": "1.0.0", "optional": true},
		"node_modules/a/node_modules/f": {"version": "1.0.0"}, "node_modules/g": {"version": "3.0.0"}}}`)
	m.Write("/srv/app/node_modules/a/package.json", `{"version": "1.0.0"}`)
	m.Write("/srv/app/node_modules/c/package.json", `{"version": "0.1.0"}`)
	d.Plans("{path: /srv/app}", "update: a 1.0.0 -> 1.5.0; b + ^2; g + 3.0.0")
	m.Write("/srv/app/node_modules/g/package.json", `{"version": "3.0.0"}`)
	d.Plans("{path: /srv/app, name: [a, g], state: absent}", "delete: a - 1.0.0")
}

func TestWhatCannotBeMeantIsRefused(t *testing.T) {
	_, d := setUp(t)
	d.Checks([]hosttest.CheckCase{
		{Spec: "{name: --force}", Field: "name"},
		{Spec: "{name: ./folder}", Field: "name"},
		{Spec: "{name: a@next}", Field: "name"},
		{Spec: "{name: [a, a@1]}", Field: "name"},
		{Spec: "{name: a@1, version: '2'}", Field: "version"},
		{Spec: "{path: /srv/app, state: absent}", Field: "state"},
	})
}
