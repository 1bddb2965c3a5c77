package mount

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/fstab"
)

// familyOf gives one name to the types that the kernel may report for each other.
func familyOf(fsType string) string {
	switch fsType {
	case "nfs4":
		return "nfs"
	case "smb3":
		return "cifs"
	case "ext2", "ext3":
		return "ext4"
	}
	return fsType
}

// isLocalPath reports whether a source is a path of this host. FUSE and some others give a path a meaning of their own.
func isLocalPath(source, fsType string) bool {
	hasOwnMeaning := strings.HasPrefix(fsType, "fuse") || slices.Contains([]string{"mergerfs", "bcachefs", "9p", "virtiofs"}, fsType)
	return path.IsAbs(source) && !strings.HasPrefix(source, "//") && !hasOwnMeaning
}

func isTag(source string) bool {
	_, _, ok := fstab.Tag(source)
	return ok
}

// isSameSource reports whether two sources differ at most in the quotes of a tag.
func isSameSource(a, b string) bool {
	unquote := strings.NewReplacer(`"`, "", "'", "")
	if isTag(a) {
		return unquote.Replace(a) == unquote.Replace(b)
	}
	return a == b
}

// hasType reports whether a mount may be of a declared type. FUSE reports names of its own.
func (m *mounted) hasType(declared string) bool {
	if declared == "auto" || declared == "none" || strings.HasPrefix(m.fsType, "fuse") {
		return true
	}
	return slices.ContainsFunc(strings.Split(declared, ","), func(t string) bool { return familyOf(t) == familyOf(m.fsType) })
}

// isMountOf reports whether a mount is what an entry describes, its options aside.
func (d *draft) isMountOf(live *mounted, e fstab.Entry) (bool, error) {
	options := fstab.SplitOptions(e.Options)
	switch {
	case e.Source == "":
		return live.hasType(e.Type), nil
	case isBind(options):
		return d.isSameFile(e.Source, live.point), nil
	case !live.hasType(e.Type) || !live.hasSubvolume(options):
		return false, nil
	case slices.Contains([]string{"nfs", "cifs", "zfs", "9p", "virtiofs"}, familyOf(live.fsType)):
		return path.Clean(strings.ReplaceAll(e.Source, `\`, "/")) == path.Clean(strings.ReplaceAll(live.source, `\`, "/")), nil
	case isTag(e.Source) || isLocalPath(e.Source, live.fsType):
		return d.isOnDevice(live, e.Source)
	}
	// The source of tmpfs and its like is only a label, which a device's file system cannot have.
	return !strings.HasPrefix(live.source, "/dev/") || strings.HasPrefix(live.fsType, "fuse"), nil
}

func (m *mounted) hasSubvolume(options []string) bool {
	for _, option := range options {
		name, want, _ := strings.Cut(option, "=")
		have, isReported := m.value(name)
		if isReported && slices.Contains([]string{"subvol", "subvolid"}, name) && path.Join("/", want) != path.Join("/", have) {
			return false
		}
	}
	return true
}

func (d *draft) isSameFile(a, b string) bool {
	first, err := d.System.Stat(a)
	if err != nil {
		return false
	}
	second, err := d.System.Stat(b)
	return err == nil && os.SameFile(first, second)
}

// isOnDevice reports whether a mount is that of a device or an image.
func (d *draft) isOnDevice(live *mounted, source string) (bool, error) {
	if source == live.source {
		return true, nil
	}
	device, err := d.devices.Resolve(source)
	if device == "" || err != nil {
		return false, err
	}
	liveDevice, err := d.devices.Resolve(live.source)
	if device == liveDevice || err != nil {
		return err == nil, err
	}
	info, err := d.System.Stat(device)
	if err != nil {
		return false, err
	}
	if info.Mode().IsRegular() {
		image, _ := d.System.ReadFile("/sys/dev/block/" + live.device + "/loop/backing_file") // Only a loop device has one.
		return d.isSameFile(device, strings.TrimSuffix(string(image), "\n")), nil
	}
	// The kernel calls the root's device /dev/root, if it has mounted that by itself.
	number := uint64(info.Sys().(*syscall.Stat_t).Rdev) //nolint:unconvert // narrower on macOS
	hasNumber := live.device == fmt.Sprintf("%d:%d", unix.Major(number), unix.Minor(number))
	return hasNumber || d.shareBtrfs(device, liveDevice), nil
}

// shareBtrfs reports whether two devices belong to one btrfs, which may go by any of them.
func (d *draft) shareBtrfs(a, b string) bool {
	for _, member := range d.System.Glob("/sys/fs/btrfs/*/devices/" + path.Base(a)) {
		if _, err := d.System.Stat(path.Dir(member) + "/" + path.Base(b)); err == nil {
			return true
		}
	}
	return false
}

// requireSource fails if the wanted source is a device or a path that will not be there, or if nothing tells its type.
func (d *draft) requireSource() error {
	source := d.want.Source
	effect, isPending := d.Pending.Get(fstab.DeviceKey(source))
	switch {
	case isPending && !effect.Gone:
		return nil
	case isTag(source):
		device, err := d.devices.Resolve(source)
		if device == "" && err == nil {
			return modules.Lacks("source", "device:"+source, "a device with "+source)
		}
		return err
	case isLocalPath(source, d.want.Type):
		exists, err := d.Exists(path.Clean(source))
		if !exists && err == nil {
			return modules.Lacks("source", fileplan.Key(path.Clean(source)), "the source "+source)
		}
		return err
	case d.want.Type == "auto" && !isShare(source) && !isBind(fstab.SplitOptions(d.want.Options)):
		return modules.Fail("source", "%s is no device, file or share, so mount cannot tell its file system; give `type`", source)
	}
	return nil
}

// isShare reports whether a source has the form of one of NFS or CIFS, by which mount knows its type.
func isShare(source string) bool {
	return strings.Contains(source, ":") || strings.HasPrefix(source, "//")
}
