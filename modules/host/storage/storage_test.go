package storage_test

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/hosttest"
	"github.com/trueup-dev/trueup/modules/host/storage"
	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

const mebibyte = 1 << 20

// host has the disks /dev/a and /dev/b of 101M, and room for one volume group, vg.
type host struct {
	*hosttest.Machine
	groups, volumes, filesystems *hosttest.Driver

	members []string
	sizes   map[string]int
	// tags holds what blkid prints of each device.
	tags map[string]string
}

func newHost(t *testing.T) *host {
	m := hosttest.New(t)
	h := &host{Machine: m, sizes: map[string]int{}, tags: map[string]string{}}
	h.groups = m.Driver(storage.Group(m.System))
	h.volumes = m.Driver(storage.Volume(m.System))
	h.filesystems = m.Driver(storage.Filesystem(m.System))
	m.Write("/sbin/lvm", "")
	testbed.Must(t, h.resize("/dev/a", 101*mebibyte))
	testbed.Must(t, h.resize("/dev/b", 101*mebibyte))
	m.Install("lvm", h.lvm)
	m.Install("blkid", func(c proc.Command, stdout io.Writer) error {
		for _, path := range c.Argv[5:] {
			if h.tags[path] == "" {
				return &hosttest.Exit{Code: 2}
			}
			_, _ = fmt.Fprintf(stdout, "DEVNAME=%s\n%s\n\n", path, h.tags[path])
		}
		return nil
	})
	tagger := func(tags func(argv []string) (path, text string)) hosttest.Program {
		return func(c proc.Command, _ io.Writer) error {
			path, text := tags(c.Argv)
			h.tags[path] = text
			return nil
		}
	}
	m.Install("wipefs", tagger(func(argv []string) (string, string) { return argv[2], "" }))
	m.Install("e2label", tagger(func(argv []string) (string, string) { return argv[1], "TYPE=ext4\nLABEL=" + argv[2] }))
	m.Install("mkfs.ext4", tagger(func(argv []string) (string, string) {
		return argv[len(argv)-1], "TYPE=ext4\nLABEL=" + after(argv, "-L")
	}))
	return h
}

func after(argv []string, flag string) string { return argv[slices.Index(argv, flag)+1] }

func (h *host) resize(path string, size int) error {
	h.Write(path, "")
	return os.Truncate(h.Path(path), int64(size))
}

func (h *host) lvm(c proc.Command, stdout io.Writer) error {
	last := c.Argv[len(c.Argv)-1]
	name := strings.TrimPrefix(last, "vg/")
	switch c.Argv[1] {
	case "fullreport":
		_, err := io.WriteString(stdout, h.report())
		return err
	case "vgcreate", "vgextend":
		h.members = append(h.members, c.Argv[slices.Index(c.Argv, "vg")+1:]...)
	case "vgremove":
		h.members = nil
	case "lvremove":
		delete(h.sizes, name)
	case "lvcreate":
		name = after(c.Argv, "--name")
		fallthrough
	case "lvextend":
		h.sizes[name] = testbed.Sure(strconv.Atoi(strings.TrimSuffix(after(c.Argv, "--size"), "b")))
		return h.resize("/dev/vg/"+name, h.sizes[name])
	default:
		return fmt.Errorf("no command %s", c.Argv[1])
	}
	return nil
}

func (h *host) report() string {
	if h.members == nil {
		return `{"report": []}`
	}
	type row = map[string]string
	var members, volumes []row
	size := len(h.members) * 100 * mebibyte
	free := size
	for _, path := range h.members {
		members = append(members, row{"pv_name": path})
	}
	for _, name := range lists.SortedKeys(h.sizes) {
		volumes = append(volumes, row{"lv_name": name, "lv_size": fmt.Sprint(h.sizes[name]), "lv_attr": "-wi-a-----"})
		free -= h.sizes[name]
	}
	group := row{"vg_name": "vg", "vg_extent_size": "4194304", "vg_size": fmt.Sprint(size), "vg_free": fmt.Sprint(free)}
	return fmt.Sprintf(`{"report": [%s]}`, modules.JSON(map[string][]row{"vg": {group}, "pv": members, "lv": volumes}))
}

func TestGroupConforms(t *testing.T) {
	h := newHost(t)
	moduletest.Run(moduletest.Scenario{
		Driver:  h.groups.Driver,
		Spec:    "{name: vg, devices: [/dev/a, /dev/b]}",
		Absent:  "{name: vg, state: absent}",
		Observe: h.report,
		Verify:  func() error { return hosttest.Compare(fmt.Sprint(h.members), "[/dev/a /dev/b]") },
		Drifts:  map[string]moduletest.Drift{"devices": {Do: func() { h.members = h.members[:1] }}},
		Break:   h.Failing("lvm"),
		Export:  []string{},
	})
}

func TestVolumeConforms(t *testing.T) {
	h := newHost(t)
	h.groups.Converge("{name: vg, devices: /dev/a}")
	moduletest.Run(moduletest.Scenario{
		Driver:  h.volumes.Driver,
		Spec:    "{group: vg, name: lv, size: 10M}",
		Absent:  "{group: vg, name: lv, state: absent}",
		Observe: h.report,
		Verify:  func() error { return hosttest.Compare(fmt.Sprint(h.sizes["lv"]/mebibyte), "12") },
		Drifts:  map[string]moduletest.Drift{"size": {Do: func() { h.sizes["lv"] = 4 * mebibyte }}},
		Break:   h.Failing("lvm"),
		Export:  []string{"vg/lv"},
	})
}

func TestFilesystemConforms(t *testing.T) {
	h := newHost(t)
	moduletest.Run(moduletest.Scenario{
		Driver:  h.filesystems.Driver,
		Spec:    "{device: /dev/a, type: ext4, label: www}",
		Absent:  "{device: /dev/a, type: ext4, state: absent}",
		Observe: func() string { return h.tags["/dev/a"] },
		Verify:  func() error { return hosttest.Compare(h.tags["/dev/a"], "TYPE=ext4\nLABEL=www") },
		Drifts:  map[string]moduletest.Drift{"label": h.Drift("e2label /dev/a other")},
		Break:   h.Failing("blkid"),
		Export:  []string{"/dev/a"},
	})
}

func TestDataIsLeftAlone(t *testing.T) {
	h := newHost(t)
	h.tags["/dev/b"] = "PTTYPE=gpt"
	h.Write("/dev/raw", strings.Repeat("data", 2048))
	h.filesystems.PlanFails("{device: /dev/b, type: ext4, overwrite: xfs}", "holds gpt", "`overwrite: gpt`")
	h.filesystems.PlanFails("{device: /dev/raw, type: ext4}", "data of no known type")
	h.filesystems.Plans("{device: /dev/b, type: ext4, state: absent}", "none")
	h.groups.PlanFails("{name: vg, devices: /dev/b}", "holds gpt")
	h.tags["/dev/b"] = "TYPE=LVM2_member"
	h.groups.PlanFails("{name: vg, devices: /dev/b, overwrite: LVM2_member}", "does not list")

	const spec = "{device: /dev/a, type: ext4}"
	plan := h.filesystems.Plan(spec)
	h.tags["/dev/a"] = "TYPE=xfs"
	moduletest.Fails(t, h.filesystems.Apply(spec, plan).Error, "has changed since it was read")

	h.groups.Applies("{name: vg, devices: /dev/a, overwrite: xfs}", "create: destroys on /dev/a - xfs; devices + /dev/a")
	h.volumes.Converge("{group: vg, name: lv, size: 20M}")
	testbed.Equal(t, "the notice", h.volumes.Plans("{group: vg, name: lv, size: 8M}", "none").Notice, "it has 20M, which is more than is declared, and is not shrunk")
	h.groups.PlanFails("{name: vg, state: absent}", "still has the volumes lv")
}

func TestAPlanCountsPendingSpace(t *testing.T) {
	h := newHost(t)
	h.volumes.After(h.groups.Plan("{name: vg, devices: /dev/a}").Effects...)
	made := h.volumes.Plans("{group: vg, name: my-lv, size: 60%VG}", "create: size + 60%VG")
	h.volumes.After(made.Effects...)
	h.volumes.PlanFails("{group: vg, name: second, size: 41M}", "needs 44M more", "has 40M free")
	h.filesystems.After(made.Effects...)
	h.filesystems.Plans("{device: /dev/mapper/vg-my--lv, type: ext4}", "create: type + ext4")
}

func TestOneProcessServesABatch(t *testing.T) {
	h := newHost(t)
	specs := []string{"{device: /dev/a, type: ext4}", "{device: /dev/b, type: ext4}"}
	h.filesystems.PlanBatch(specs...).Apply()
	h.Calls()
	testbed.Same(t, "the plans", h.filesystems.PlanBatch(specs...).Describe(), "none", "none")
	testbed.Equal(t, "the processes", len(h.Calls()), 1)
}

func TestAnExportWithoutRootSaysWhatItLeavesOut(t *testing.T) {
	h := newHost(t)
	h.System.Privileged = false
	testbed.Same(t, "all groups", h.groups.Exports(), "only root can read LVM's volumes")
	testbed.Same(t, "one group", h.groups.Exports("vg"), "error: only root can read LVM's volumes")
}
