package mount_test

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/fstab"
	"github.com/trueup-dev/trueup/modules/host/hosttest"
	"github.com/trueup-dev/trueup/modules/host/mount"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

const (
	mountinfo = "/proc/self/mountinfo"
	rootMount = "1 0 8:1 / / rw,relatime - ext4 /dev/sda1 rw\n"
)

// setUp gives a machine whose mount keeps one mount beside the root, with only its flags. The rest is left to the real tests.
func setUp(t *testing.T) (*hosttest.Machine, *hosttest.Driver) {
	m := hosttest.New(t)
	m.Write(mountinfo, rootMount)
	m.Write(fstab.Path, "# ours\n")
	m.Write("/dev/sdb", "")
	m.Install("mount", func(command proc.Command, _ io.Writer) error {
		given := map[string]string{}
		for _, arg := range command.Argv[1:] {
			name, value, _ := strings.Cut(arg, "=")
			given[name] = value
		}
		flags := slices.DeleteFunc(strings.Split(given["--options"], ","), func(option string) bool {
			return !slices.Contains([]string{"nodev", "noexec"}, option)
		})
		m.Write(mountinfo, rootMount+fmt.Sprintf("2 1 0:9 / %s %s - %s %s rw\n",
			fstab.Escape(given["--target"]), strings.Join(append([]string{"rw", "relatime"}, flags...), ","), given["--types"], given["--source"]))
		return nil
	})
	m.Install("umount", func(proc.Command, io.Writer) error {
		m.Write(mountinfo, rootMount)
		return nil
	})
	return m, m.Driver(mount.Kind(m.System))
}

func TestMountConforms(t *testing.T) {
	m, d := setUp(t)
	moduletest.Run(moduletest.Scenario{
		Driver:  d.Driver,
		Spec:    "{path: /srv/a, source: /dev/sdb, type: xfs, options: [nodev, noexec], mounted: true}",
		Absent:  "{path: /srv/a, state: absent}",
		Observe: m.Tree,
		Verify: func() error {
			return hosttest.Compare(m.Read(fstab.Path), "# ours\n/dev/sdb /srv/a xfs nodev,noexec 0 0\n")
		},
		Drifts: map[string]moduletest.Drift{
			"source":  {Do: func() { m.Write(fstab.Path, "# ours\n") }, Paths: []string{"at boot"}},
			"options": m.Drift("mount --types=xfs --source=/dev/sdb --target=/srv/a --options=nodev"),
			"mounted": m.Drift("umount /srv/a"),
		},
		Inert:  []string{"type"},
		Break:  m.Unreadable(mountinfo),
		Export: []string{},
	})
}

func TestLiveMountsAreReadAsTheKernelReportsThem(t *testing.T) {
	m, d := setUp(t)
	m.Write(mountinfo, rootMount+`2 1 0:2 / /tmp rw,nosuid,relatime shared:1 - tmpfs shm rw,size=1048576k
3 1 0:3 / /nfs rw,relatime - nfs4 server:/export rw,vers=4.2,rsize=65536
4 1 0:4 / /auto rw,relatime - autofs systemd-1 rw
5 1 0:5 / /top/covered rw - tmpfs tmpfs rw
6 1 0:6 / /top rw - tmpfs tmpfs rw
7 1 8:16 / /hurt rw,relatime - ext4 /dev/sdb ro
`)
	m.Write(fstab.Path, "server:/export/ /nfs nfs vers=4,rsize=1000000\n/dev/sdb /auto xfs x-systemd.automount,noexec\n/dev/sdb /hurt ext4 defaults\n")
	m.Link("/dev/disk/by-label/my\\x20disk", "/dev/sdb")
	for _, c := range [][2]string{
		{"{path: /tmp, source: tmpfs, options: size=1G, persistent: false}", "none"},
		{"{path: /tmp, options: 'size=2g,users,exec', persistent: false}", "update: options dev,size=1048576k -> nodev,size=2g"},
		{"{path: /nfs}", "none"},
		{"{path: /nfs, options: 'vers=4,rsize=1000000,soft', pass: 0}",
			"update: options + soft; at boot server:/export/ /nfs nfs vers=4,rsize=1000000 0 0 -> server:/export/ /nfs nfs vers=4,rsize=1000000,soft 0 0"},
		{"{path: /auto}", "none"},
		{"{path: /top/covered, mounted: false}", "none"},
		{"{path: /hurt}", "none"},
		{"{path: /hurt, source: LABEL=my disk, options: rw, persistent: false}", "update: options ro -> rw"},
	} {
		d.Plans(c[0], c[1])
	}
	d.PlanFails("{path: /nfs, source: 'other:/export', persistent: false}", "server:/export (nfs4) is mounted at /nfs")
	d.PlanFails("{path: /hurt, source: tmpfs, persistent: false}", "/dev/sdb (ext4) is mounted at /hurt")
	testbed.Same(t, "the programs", m.Calls())
}

func TestTagsWithoutLinksShareOneProbe(t *testing.T) {
	m, d := setUp(t)
	m.Write(mountinfo, rootMount+"2 1 8:16 / /a rw - xfs /dev/sdb rw\n3 1 8:16 / /b rw - xfs /dev/sdb rw\n")
	m.Install("blkid", func(_ proc.Command, stdout io.Writer) error {
		_, err := io.WriteString(stdout, "DEVNAME=/dev/sdb\nLABEL=my\\ disk\nUUID=12\n\n")
		return err
	})
	batch := d.PlanBatch(`{path: /a, source: 'UUID="12"', persistent: false}`, "{path: /b, source: LABEL=my disk, persistent: false}")
	testbed.Same(t, "the plans", batch.Describe(), "none", "none")
	testbed.Equal(t, "the programs", len(m.Calls()), 1)
}

func TestAReloadThatWasMissedIsMadeUp(t *testing.T) {
	m, d := setUp(t)
	m.Mkdir("/run/systemd/system")
	m.Install("systemctl", func(proc.Command, io.Writer) error { return nil })
	const spec = "{path: /a, source: tmpfs, type: tmpfs}"
	mend := m.Failing("systemctl")()
	d.ApplyFails(spec, "daemon-reload")
	mend()
	d.Applies(spec, "update: fstab in systemd outdated -> reloaded")
}

func TestPendingEntriesAddUp(t *testing.T) {
	_, d := setUp(t)
	d.After(d.Plan("{path: /a, source: tmpfs, type: tmpfs, live: false}").Effects...)
	d.Plans("{path: /a, persistent: false}", "update: mounted + tmpfs; options + defaults; mount point + /a")
}

func TestAMountComesAfterOnlyWhatItNeeds(t *testing.T) {
	_, d := setUp(t)
	testbed.Same(t, "what a mount in / prefers", d.Check("{path: /a, source: /, options: bind}").Prefers, "path:/etc/fstab")
	testbed.Same(t, "what a deeper one prefers", d.Check("{path: /a/b, source: //s/x, type: cifs, options: credentials=/etc/c}").Prefers,
		"path:/etc/fstab", "mount:at /a", "path:/a", "package:cifs-utils", "path:/etc/c")
}

func TestAPasswordInTheTableIsNotPassedOn(t *testing.T) {
	m, d := setUp(t)
	m.Write(fstab.Path, "//server/share /a cifs user=me,password=hunter2\n")
	d.PlanFails("{path: /a}", "has a password")
	testbed.Same(t, "the export", d.Exports(), "/a is not one mount, or has a password among its options")
	testbed.Equal(t, "the old entry is private", d.Plan("{path: /a, state: absent}").Changes[0].Private, true)
}

func TestWhatCannotBeMeantIsRefused(t *testing.T) {
	m, d := setUp(t)
	d.Checks([]hosttest.CheckCase{
		{Spec: "{path: /, state: absent}", Field: "path"},
		{Spec: "{path: /a, type: swap}", Field: "type"},
		{Spec: `{path: /a, source: "a\nb"}`, Field: "source"},
		{Spec: "{path: /a, options: password=x}", Field: "options"},
		{Spec: "{path: /a, options: [remount]}", Field: "options"},
		{Spec: "{path: /a, options: [noatime, relatime]}", Field: "options"},
		{Spec: "{path: /a, live: false, mounted: true}", Field: "mounted"},
	})
	d.PlanFails("{path: /a}", "give `source`")
	d.PlanFails("{path: /a, source: scratch}", "give `type`")
	d.Plans("{path: /a, source: tmpfs, live: false}", "create: at boot + tmpfs /a tmpfs defaults 0 0")
	d.PlanFails("{path: /a, source: /dev/none}", "the source /dev/none does not exist")
	d.PlanFails("{path: /etc/fstab, source: tmpfs}", "is a file")
	m.Write(fstab.Path, "a /a tmpfs\nb /a tmpfs\n")
	d.PlanFails("{path: /a}", "lines 1 and 2")
	d.Applies("{path: /a, state: absent}", "delete: at boot - a /a tmpfs defaults 0 0; at boot - b /a tmpfs defaults 0 0")
}

func TestAPruneIsNotFailedByAMountBelow(t *testing.T) {
	m, d := setUp(t)
	m.Write(mountinfo, rootMount+"2 1 0:2 / /a rw - tmpfs tmpfs rw\n3 2 0:3 / /a/b rw - tmpfs tmpfs rw\n")
	d.PlanFails("{path: /a, state: absent}", "/a/b is mounted below")
	d.Adjust = func(resource *modules.Resource) { resource.Pruned = true }
	if plan := d.Plan("{path: /a, state: absent}"); plan.Error != nil {
		t.Errorf("the prune fails: %v", plan.Error)
	}
}
