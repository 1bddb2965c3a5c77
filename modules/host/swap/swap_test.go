package swap_test

import (
	"io"
	"os"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/host/fstab"
	"github.com/trueup-dev/trueup/modules/host/hosttest"
	"github.com/trueup-dev/trueup/modules/host/swap"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

const (
	swaps   = "/proc/swaps"
	heading = "Filename Type Size Used Priority\n"
	spec    = "{path: /swap, size: 1M}"
)

// setUp gives a machine that has at most one area in use.
func setUp(t *testing.T) (*hosttest.Machine, *hosttest.Driver) {
	m := hosttest.New(t)
	m.Write(swaps, heading)
	m.Write(fstab.Path, "")
	m.Install("mkswap", func(command proc.Command, _ io.Writer) error {
		data := []byte(m.Read(command.Argv[1]))
		copy(data[os.Getpagesize()-10:], "SWAPSPACE2")
		return os.WriteFile(m.Path(command.Argv[1]), data, 0)
	})
	m.Install("swapon", func(command proc.Command, _ io.Writer) error {
		m.Write(swaps, heading+command.Argv[2]+" file 1020 0 -2\n")
		return nil
	})
	m.Install("swapoff", func(proc.Command, io.Writer) error {
		m.Write(swaps, heading)
		return nil
	})
	return m, m.Driver(swap.Kind(m.System))
}

func TestSwapConforms(t *testing.T) {
	m, d := setUp(t)
	moduletest.Run(moduletest.Scenario{
		Driver:  d.Driver,
		Spec:    "{path: /swap, size: 1M, active: true, options: nofail}",
		Absent:  "{path: /swap, state: absent}",
		Observe: m.Tree,
		Verify:  func() error { return hosttest.Compare(m.Read(fstab.Path), "/swap none swap nofail 0 0\n") },
		Drifts: map[string]moduletest.Drift{
			"path":    {Do: func() { m.Chmod("/swap", 0o644) }, Paths: []string{"mode"}},
			"size":    {Do: func() { testbed.Must(t, os.Truncate(m.Path("/swap"), 2<<20)) }},
			"active":  m.Drift("swapoff /swap"),
			"options": {Do: func() { m.Write(fstab.Path, "/swap none swap sw 0 0\n") }, Paths: []string{"at boot"}},
		},
		Break:  m.Unreadable(swaps),
		Export: []string{},
	})
}

func TestWhatIsNotSwapIsNeverTouched(t *testing.T) {
	m, d := setUp(t)
	plan := d.Plan(spec)
	m.Write("/swap", "data")
	before := m.Tree()
	moduletest.Fails(t, d.Apply(spec, plan).Error, "has changed since it was read")
	d.PlanFails(spec, "is not swap")
	testbed.Equal(t, "the notice", d.Plans("{path: /swap, state: absent}", "none").Notice, "/swap stays, since it is not a swap file")
	d.PlanFails("{path: /dev/sdz}", "the device /dev/sdz does not exist")
	testbed.Equal(t, "the machine", m.Tree(), before)
}

func TestAFailureLeavesABootableTable(t *testing.T) {
	m, d := setUp(t)
	m.Write("/.swap.trueup~", "left by a killed run")
	mend := m.Failing("swapon")()
	d.ApplyFails(spec, "it is broken")
	testbed.Equal(t, "the table", m.Read(fstab.Path), "")
	mend()
	d.Applies(spec, "update: active + /swap; at boot + /swap none swap sw 0 0")

	before := m.Tree()
	m.Failing("swapoff")()
	d.ApplyFails("{path: /swap, size: 2M}", "it is broken")
	d.ApplyFails("{path: /swap, state: absent}", "it is broken")
	testbed.Equal(t, "the old file is as it was, and alone", m.Tree() == before, true)
}

func TestAllOffDeletesNothing(t *testing.T) {
	m, d := setUp(t)
	m.Write(fstab.Path, "/dev/a / ext4\r\nUUID=1\tswap swap\r\n")
	d.Converge(spec)
	d.Converge("{all: true, state: absent}")
	testbed.Equal(t, "the table", m.Read(fstab.Path), "/dev/a / ext4\r\n#UUID=1\tswap swap\r\n#/swap none swap sw 0 0\n")
	testbed.Equal(t, "the areas in use", m.Read(swaps), heading)
	testbed.Equal(t, "the file is still swap", strings.Contains(m.Read("/swap"), "SWAPSPACE2"), true)
}

func TestWhatCannotBeMeantIsRefused(t *testing.T) {
	_, d := setUp(t)
	d.Checks([]hosttest.CheckCase{
		{Spec: "{path: /swap, size: 1.5 GiB}"},
		{Spec: "{path: /swap, size: 512}", Field: "size"},
		{Spec: "{path: /dev/sda, size: 1G}", Field: "size"},
		{Spec: "{path: -a}", Field: "path"},
		{Spec: "{all: true}", Field: "all"},
	})
	d.PlanFails("{path: /swap}", "give `size`")
	d.PlanFails("{path: /swap, size: 100000T}", "make room")
}
