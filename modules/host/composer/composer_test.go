package composer

import (
	"testing"

	"github.com/trueup-dev/trueup/modules/host/hosttest"
)

func TestAProjectIsComparedWithItsFiles(t *testing.T) {
	m := hosttest.New(t)
	t.Setenv("PATH", "/fake/bin")
	m.Write("/fake/bin/composer", "")
	d := m.Driver(Kind(m.System))
	d.PlanFails("{path: /app}", "composer.json does not exist")
	m.Write("/app/composer.json", `{"require": {"php": "*", "t/a": "^1", "t/virtual": "*"}, "require-dev": [], "config": {"vendor-dir": "lib"}}`)
	m.Write("/app/lib/composer/installed.json", `{"packages": [{"name": "t/old", "version": "1.0"},
		{"name": "t/a", "version": "dev-main", "source": {"reference": "aaa"}, "provide": {"t/virtual": "1"}, "install-path": "../t/a"}]}`)
	d.Plans("{path: /app}", "create: t/a + ^1; t/virtual + *")
	m.Mkdir("/app/lib/t/a")
	d.Plans("{path: /app}", "none")
	m.Write("/app/composer.lock", `{"packages": [{"name": "t/a", "version": "dev-main", "source": {"reference": "bbb"}}], "packages-dev": [{"name": "t/d", "version": "2"}]}`)
	d.Plans("{path: /app}", "update: t/a dev-main aaa -> dev-main bbb; t/old - 1.0")
	d.Plans("{path: /app, name: ['t/a:^2', t/old]}", "update: t/a ^1 -> ^2; t/old + installed")
	d.Plans("{path: /app, name: [t/a, t/old], state: absent}", "delete: t/a - ^1")
}
