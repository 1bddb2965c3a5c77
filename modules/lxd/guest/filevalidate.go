package guest

import (
	"context"
	"path"
	"strings"

	"github.com/canonical/lxd/shared"
	"golang.org/x/sys/unix"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// specialBits are the set-id and sticky bits of a mode.
const specialBits = 0o7000

// validatePath fails for a path that the kernel would refuse.
func validatePath(name string) error {
	if strings.ContainsRune(name, 0) {
		return modules.Fail("path", "%q holds a NUL, which no path can", name)
	}
	for element := range strings.SplitSeq(name, "/") {
		if len(element) > unix.NAME_MAX {
			return modules.Fail("path", "the name %.40s… has %d bytes, and the kernel allows %d; shorten it", element, len(element), unix.NAME_MAX)
		}
	}
	if len(name) >= unix.PathMax {
		return modules.Fail("path", "the path %.40s… needs %d bytes, and the kernel allows %d; shorten it", name, len(name), unix.PathMax-1)
	}
	return nil
}

// validate fails for a planned operation that the instance would refuse.
func (d *fileDraft) validate(ctx context.Context) error {
	for _, op := range d.ops {
		if err := op.validatePaths(); err != nil {
			return err
		}
		if err := d.validateAccess(ctx, op.New); err != nil {
			return err
		}
		if err := d.validateMount(op); err != nil {
			return err
		}
	}
	return nil
}

func (op fileOp) validatePaths() error {
	if err := validatePath(op.Path); err != nil {
		return err
	}
	if op.replaces() {
		return validatePath(op.stagedPath())
	}
	return nil
}

// validateAccess fails for an owner or a mode that a node cannot be given.
func (d *fileDraft) validateAccess(ctx context.Context, node *hostfs.Node) error {
	if node == nil || node.Type == hostfs.Link {
		return nil
	}
	const outsideMap = "%s has no %s %d: it is outside the container's id map; choose a lower one, or raise security.idmap.size"
	if d.spec.UID != nil && !idMapOf(d.instance).hasUser(*d.spec.UID) {
		return modules.Fail("uid", outsideMap, d.instance.Name, "uid", *d.spec.UID)
	}
	if d.spec.GID != nil && !idMapOf(d.instance).hasGroup(*d.spec.GID) {
		return modules.Fail("gid", outsideMap, d.instance.Name, "gid", *d.spec.GID)
	}
	if node.Mode&specialBits == 0 || d.instance.PowerState() == project.Running {
		return nil
	}
	info, err := d.client.Info(ctx)
	if err != nil || project.AtLeast(info, "5.0.3") {
		return err
	}
	return modules.Fail("mode", "LXD %s can set the mode %s only in a running instance; give %s `status: running`",
		info.Environment.ServerVersion, fileplan.ModeText(node.Mode), d.instance.Name)
}

// validateMount fails for the replacement of a mount point, and for a write to a disk that is attached read-only.
func (d *fileDraft) validateMount(op fileOp) error {
	devicesMayChange := d.client.WillChange(d.spec.InstanceKey(d.client))
	if devicesMayChange || d.instance.PowerState() == project.Stopped {
		return nil
	}
	changesEntry := op.New == nil || op.replaces()
	name, disk := diskAt(d.instance.ExpandedDevices, op.Path)
	switch {
	case disk == nil && changesEntry && project.HasPrefix(op.Path, "/proc/", "/sys/"):
		return modules.Fail("path", "%s in %s is the kernel's, where no file can be made or removed; write to it with an lxd.command",
			op.Path, d.instance.Name)
	case disk == nil:
		return nil
	case changesEntry && mountPoint(disk) == op.Path:
		return modules.Fail("path", "%s in %s is mounted by the device %s, so it cannot be replaced or removed; change its source",
			op.Path, d.instance.Name, name)
	case shared.IsTrue(disk["readonly"]):
		return modules.Fail("path", "%s in %s is on the device %s, which is read-only; change its source, or lift `readonly`",
			op.Path, d.instance.Name, name)
	}
	return nil
}

func mountPoint(disk map[string]string) string { return path.Join("/", disk["path"]) }

// diskAt gives the attached disk that holds a path, or nil if the root disk does.
func diskAt(devices project.Devices, file string) (name string, disk map[string]string) {
	for candidate, device := range devices {
		point := mountPoint(device)
		mayBeMissing := shared.IsTrue(device["optional"]) || shared.IsFalse(device["required"])
		isMounted := device["type"] == "disk" && !mayBeMissing
		holdsFile := file == point || strings.HasPrefix(file, point+"/")
		isDeeper := len(point) > len(mountPoint(disk))
		if isMounted && holdsFile && isDeeper {
			name = candidate
			disk = device
		}
	}
	return name, disk
}
