package lxd

import (
	"context"
	"encoding/json/v2"
	"path"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared"
	"golang.org/x/sys/unix"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// checkPath fails for a path that the kernel would refuse.
func checkPath(field, name string) *modules.Failure {
	if strings.ContainsRune(name, 0) {
		return modules.Fail(field, "%q holds a NUL, which no path can", name)
	}
	for part := range strings.SplitSeq(name, "/") {
		if len(part) > unix.NAME_MAX {
			return modules.Fail(field, "the name %.40s… has %d bytes, and the kernel allows %d; shorten it", part, len(part), unix.NAME_MAX)
		}
	}
	if len(name) >= unix.PathMax {
		return modules.Fail(field, "the path %.40s… needs %d bytes, and the kernel allows %d; shorten it", name, len(name), unix.PathMax-1)
	}
	return nil
}

// vet fails for a planned operation that the instance would refuse.
func (d *fileDraft) vet(ctx context.Context) error {
	for _, op := range *d.ops {
		if err := op.vetName(); err != nil {
			return err
		}
		if err := d.vetAccess(ctx, op); err != nil {
			return err
		}
		if err := d.vetMount(op); err != nil {
			return err
		}
	}
	return nil
}

func (op fileOp) vetName() error {
	failure := checkPath("path", op.Path)
	if failure == nil && op.replaces() {
		failure = checkPath("path", op.stagedPath())
	}
	if failure != nil {
		return failure
	}
	return nil
}

func (d *fileDraft) vetAccess(ctx context.Context, op fileOp) error {
	if op.New == nil || op.New.Type == hostfs.Link {
		return nil
	}
	if d.spec.UID != nil && !d.instance.maps(*d.spec.UID, false) {
		return modules.Fail("uid", "%s has no uid %d: it is outside the container's id map; choose a lower one, or raise security.idmap.size", d.instance.Name, *d.spec.UID)
	}
	if d.spec.GID != nil && !d.instance.maps(*d.spec.GID, true) {
		return modules.Fail("gid", "%s has no gid %d: it is outside the container's id map; choose a lower one, or raise security.idmap.size", d.instance.Name, *d.spec.GID)
	}
	if op.New.Mode&0o7000 == 0 || statusOf(d.instance) == running {
		return nil
	}
	info, err := d.info(ctx)
	if err == nil && !since(info, "5.0.3") {
		return modules.Fail("mode", "LXD %s can set the mode %s only in a running instance; give %s `status: running`",
			info.Environment.ServerVersion, fileplan.ModeText(op.New.Mode), d.instance.Name)
	}
	return err
}

// maps reports whether a user's or a group's number exists in an instance, as far as LXD's records tell.
func (o *object) maps(id int, isGroup bool) bool {
	type idRange struct {
		Users  bool `json:"Isuid"`
		Groups bool `json:"Isgid"`
		First  int  `json:"Nsid"`
		Size   int  `json:"Maprange"`
	}
	var ranges []idRange
	err := json.Unmarshal([]byte(o.Config["volatile.idmap.current"]), &ranges)
	mayChange := o.Starts || statusOf(o) == stopped
	if err != nil || len(ranges) == 0 || mayChange {
		return true
	}
	return slices.ContainsFunc(ranges, func(r idRange) bool {
		applies := isGroup && r.Groups || !isGroup && r.Users
		return applies && id >= r.First && id-r.First < r.Size
	})
}

// vetMount fails for the replacement of a mount point, and for a write to a disk that is attached read-only.
func (d *fileDraft) vetMount(op fileOp) error {
	_, changing := d.env.Pending.Get(d.key(instances, d.instance.Name)) // its devices may then be others
	if changing || statusOf(d.instance) == stopped {
		return nil
	}
	name, disk := d.diskAt(op.Path)
	switch {
	case disk == nil && hasPrefix(op.Path, "/proc/", "/sys/") && (op.New == nil || op.replaces()):
		return modules.Fail("path", "%s in %s is the kernel's, where no file can be made or removed; write to it with an lxd.command", op.Path, d.instance.Name)
	case disk == nil:
		return nil
	case path.Join("/", disk["path"]) == op.Path && (op.New == nil || op.replaces()):
		return modules.Fail("path", "%s in %s is mounted by the device %s, so it cannot be replaced or removed; change its source", op.Path, d.instance.Name, name)
	case shared.IsTrue(disk["readonly"]):
		return modules.Fail("path", "%s in %s is on the device %s, which is read-only; change its source, or lift `readonly`", op.Path, d.instance.Name, name)
	}
	return nil
}

// diskAt gives the attached disk that holds a path, or nil if the root disk does.
func (d *fileDraft) diskAt(file string) (name string, disk map[string]string) {
	deepest := "/"
	for candidate, device := range d.instance.ExpandedDevices {
		point := path.Join("/", device["path"])
		optional := shared.IsTrue(device["optional"]) || shared.IsFalse(device["required"]) // it may not be there
		holds := file == point || strings.HasPrefix(file, point+"/")
		if device["type"] == "disk" && !optional && holds && len(point) > len(deepest) {
			deepest, name, disk = point, candidate, device
		}
	}
	return name, disk
}
