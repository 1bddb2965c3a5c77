package sysctl

import (
	"slices"
	"testing"

	"github.com/trueup-dev/trueup/modules/host/tool"
)

// These parameters belong to the whole machine, so no container can try them.
func TestValuesCompareAsTheKernelReadsThem(t *testing.T) {
	for _, c := range []struct {
		name, live, declared string
		want                 bool
	}{
		{"kernel.printk", "3 4 1 7", "3", true},
		{"kernel.printk", "3 4 1 7", "3 3", false},
		{"kernel.shmmax", "18446744073709551615", "0xFFFFFFFFFFFFFFFF", true},
		{"vm.swappiness", "8", "010", true},
		{"vm.swappiness", "10", "1_0", false},
		{"kernel.hostname", "8", "010", false},
		{"kernel.core_pattern", "|/bin/keep %p", "|/bin/keep", false},
		{"kernel.watchdog_cpumask", "0-3,6", "6,2-3,0,1", true},
		{"kernel.watchdog_cpumask", "0-3", "0-2", false},
		{"net.core.rps_default_mask", "0001,000000ff", "1,FF", true},
		{"net.core.flow_limit_cpu_bitmap", "10", "a", false},
		{"net.ipv4.tcp_allowed_congestion_control", "reno cubic", "cubic reno", true},
		{"net.ipv4.tcp_allowed_congestion_control", "reno cubic", "reno", false},
		{"fs.pipe-max-size", "1048576", "1000000", true},
		{"fs.pipe-max-size", "2097152", "1048576", false},
	} {
		got := kernel{tool.Local()}.satisfies(c.name, c.live, c.declared)
		if got != c.want {
			t.Errorf("%s is %q, and %q is declared: satisfied is %v", c.name, c.live, c.declared, got)
		}
	}
}

func TestTimesAreRoundedToTicks(t *testing.T) {
	for _, c := range []struct {
		format      format
		hz          int64
		given, kept string
	}{
		{formatMillis, 250, "1001", "1004"}, {formatMillis, 100, "1", "10"}, {formatMillis, 1000, "7", "7"}, {formatMillis, 250, "-5", "-8"},
		{formatCentis, 250, "7", "6"}, {formatCentis, 100, "7", "7"},
	} {
		got := c.format.rounded([]string{c.given}, c.hz)
		if !slices.Equal(got, []string{c.kept}) {
			t.Errorf("%s at %d Hz is kept as %s, want %s", c.given, c.hz, got, c.kept)
		}
	}
}

func TestTheLaterOfTwoCounterpartsWinsAtBoot(t *testing.T) {
	const name = "vm.dirty_bytes"
	boot := settings{}.with("10.conf", "vm.dirty_bytes = 9000").with(fileName("vm.dirty_ratio"), "vm/dirty_ratio=0")
	got, _ := boot.outcome(name)
	if got.value != "0" {
		t.Errorf("the ratio leaves it at %s", got.value)
	}
	d := &draft{name: name, value: "9000"}
	got, _ = boot.with(lateFileName(name), d.render(boot)).outcome(name)
	if got.value != "9000" || !comesLate(name, "9000") {
		t.Errorf("its own file leaves it at %s", got.value)
	}
}
