//go:build real

package host_test

import (
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func prepareStorage(v *testbed.VM) {
	t := v.T()
	v.Offer("storage")
	v.Install("lvm2", "xfsprogs")
	standIns := []string{"/dev/sdb", v.AddDisk(1 << 30), "10G", "32M", "2G", "8M"}
	v.AddDisk(64 << 20)
	v.Write("/root/manual/storage", testbed.Manual(t, "docs/storage.md").Take("volume_group:", standIns...), 0o644)
	reference := "resources:\n"
	for _, kind := range []string{"volume_group", "logical_volume", "filesystem"} {
		text := testbed.Manual(t, "docs/kinds/host/"+kind+".md").Take(kind+":", standIns...)
		reference += text[len("resources:\n"):]
	}
	v.Write("/root/manual/storage-reference", reference, 0o644)
}

// testStorage tells one story, since each of LVM's programs takes long under emulation. The manual's state must hold after the reboot.
func testStorage(t *testing.T) {
	const made = "disks=create www=create www-format=create site=create spare=create spare-format=create "
	s := example(t, "storage")
	plan := s.run("plan", made+"paging=deferred")
	apply := s.run("apply", made+"paging=update")
	for _, id := range []string{"disks", "www", "www-format", "site"} {
		equal(t, apply.byID[id].changes(), plan.byID[id].changes())
	}
	example(t, "storage-reference").run("apply", "logs=create logs-format=create")
	sh(t, "echo kept >/srv/www/page; lvcreate -qy -n big -L 300M data; mkfs.xfs -q /dev/data/big; mount -m /dev/data/big /srv/big")

	// These are written against their order, and the devices go by their other paths.
	s.set(`
www-format: {filesystem: {device: /dev/mapper/data-www, type: ext4, label: new label, grow: true}}
big-format: {filesystem: {device: /dev/data/big, type: xfs, grow: true}}
logs-format: {filesystem: {device: /dev/data/logs, type: ext4, grow: true}}
rest: {logical_volume: {group: data, name: rest, size: 100%FREE}}
www: {logical_volume: {group: data, name: www, size: 62M}}
big: {logical_volume: {group: data, name: big, size: 40%VG}}
logs: {logical_volume: {group: data, name: logs, size: 48M}}
disks: {volume_group: {name: data, devices: [/dev/vdd, /dev/vde], grow: true}}`).
		converge("disks=update www=update www-format=update big=update big-format=update logs=update logs-format=update rest=create")
	equal(t, sh(t, "cat /srv/www/page; vgs --noheadings -o vg_free_count | xargs; df -m --output=size /srv/www /srv/big | awk 'NR > 1 { print ($1 > 50), ($1 > 330) }'"), "kept\n0\n1 0\n1 1")

	refuses := func(kind, spec, words string) {
		d := driver(t, kind)
		moduletest.Fails(t, d.Plan(spec).Error, words)
	}
	refuses("volume_group", "{name: other, devices: /dev/vde}", "belongs to the group data")
	refuses("logical_volume", "{group: data, name: www, state: absent}", "in use")
	refuses("filesystem", "{device: /dev/data/www, type: xfs, overwrite: ext4}", "in use")
	s.set(`
rest: {logical_volume: {group: data, name: rest, state: absent}}
pool: {logical_volume: {group: data, name: pool, size: 16M, thin_pool: true}}
thin: {logical_volume: {group: data, name: thin, size: 1G, pool: pool}}
format: {filesystem: {device: /dev/data/logs, type: swap, overwrite: ext4}}`).
		run("apply", "rest=delete pool=create thin=create format=replace")
}
