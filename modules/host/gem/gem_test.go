package gem

import (
	"io"
	"testing"

	"github.com/trueup-dev/trueup/modules/host/hosttest"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestABatchAsksGemOnce(t *testing.T) {
	m := hosttest.New(t)
	t.Setenv("PATH", "/fake/bin")
	d := m.Driver(Kind(m.System))
	d.Plans("{name: a, state: absent}", "none")
	d.PlanFails("{name: a}", "declare the `package` ruby")
	m.Write("/fake/bin/gem", "")
	m.Install("gem", func(_ proc.Command, out io.Writer) error {
		_, err := io.WriteString(out, "  - INSTALLATION DIRECTORY: /gems\n  - USER INSTALLATION DIRECTORY: /root/.gem\n  - GEM PATHS:\n     - /gems\n     - /root/.gem\n     - /usr/gems\n  - GEM CONFIGURATION:\n")
		return err
	})
	m.Write("/gems/specifications/a-1.0.gemspec", "# stub: a 1.0 ruby lib\n")
	m.Write("/gems/specifications/a-2.0-x86_64-linux.gemspec", "# stub: a 2.0 x86_64-linux lib\n")
	m.Write("/gems/specifications/b-2-1.0.gemspec", "# stub: b-2 1.0 ruby lib\n")
	m.Write("/usr/gems/specifications/default/c-1.0.gemspec", "# stub: c 1.0 ruby lib\n")
	testbed.Same(t, "the plans", d.PlanBatch("{name: ['a:1', c]}", "{name: b}", "{name: a, state: absent}").Describe(), "none", "create: b + installed", "delete: a - 2.0, 1.0")
	testbed.Same(t, "the programs", m.Calls(), "gem environment")
}

func TestVersionsAreComparedAsRubyGemsDoes(t *testing.T) {
	for _, c := range []struct {
		want, have string
		met        bool
	}{
		{"1", "1.0.0", true}, {"~> 6.4", "6.10", true}, {"~> 6", "6.1", true}, {"~> 1.0.0", "1", true}, {"< 1", "1.0.rc1", true},
		{"> 1.0.a", "1.0.b1", true}, {">= 6, < 7", "6.9", true}, {"= 1.a", "1.0.a", true},
		{"~> 6.4", "7.0.a", false}, {"~> 6.4.1", "6.5", false}, {"!= 1", "1.0", false}, {"1.1", "1.10", false},
	} {
		testbed.Equal(t, c.want+" is met by "+c.have, isMet(c.want, c.have), c.met)
	}
}
