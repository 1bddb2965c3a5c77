package lxd

import (
	"strings"
	"testing"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules/lxd/project"
)

func TestAPoolIsGivenWhatOnlyItsCreationTakes(t *testing.T) {
	s := newStub(t, "5.21.1")
	var sent map[string]string
	s.write = func(_ string, body []byte) (map[string]any, error) {
		sent = decoded[project.Object](t, body).Config
		s.hold(project.Pools, &project.Object{Name: "fast", Driver: "zfs", Config: project.Keys{"source": "fast", "volatile.initial_source": "/dev/sdb", "zfs.pool_name": "fast"}})
		return nil, nil
	}
	const spec = `{name: fast, driver: zfs, exclusive: true, config: {source: /dev/sdb, source.wipe: true, size: 5GiB}}`
	s.driver("storage_pool").Converge(spec)
	if sent["source.wipe"] != "true" || sent["size"] != "5GiB" {
		t.Errorf("the last write has %v; want the creation, with every key", sent)
	}
	notice := s.driver("storage_pool").Plan(spec).Notice
	if !strings.Contains(notice, "size has no effect") {
		t.Errorf("the notice is %q; want a word of the size", notice)
	}
	s.refuses("storage_pool", `{name: vg, driver: lvm, config: {source: vg0, lvm.vg_name: vg1}}`, "lvm.vg_name cannot be vg1")
}

func TestAValueThatLXDTakesFromExistingStorageIsSetAgain(t *testing.T) {
	s := newStub(t, "6.5")
	s.write = func(request string, body []byte) (map[string]any, error) {
		pool := decoded[project.Object](t, body)
		if request == "POST storage-pools" {
			pool.Config["ceph.osd.pg_num"] = "128"
		}
		s.hold(project.Pools, pool)
		return nil, nil
	}
	s.driver("storage_pool").Converge(`{name: remote, driver: ceph, config: {ceph.osd.pg_num: 256}}`)
}

func TestTheInitialFieldsOfADiskAreSentOnce(t *testing.T) {
	s := newStub(t, "5.21.1")
	var sent string
	s.write = func(_ string, body []byte) (map[string]any, error) {
		root := decoded[api.InstancesPost](t, body).Devices["root"]
		sent = root["initial.zfs.block_mode"]
		delete(root, "initial.zfs.block_mode")
		s.hold(project.Instances, &project.Object{Name: "db", Type: project.Container, Status: "Stopped", Devices: map[string]map[string]string{"root": root}})
		return nil, nil
	}
	s.driver("instance").Converge(`{name: db, source: {none: true}, status: stopped,
        devices: {root: {type: disk, path: /, pool: default, initial.zfs.block_mode: true}}}`)
	if sent != "true" {
		t.Errorf("the instance was created with the value %q; want true", sent)
	}
}
