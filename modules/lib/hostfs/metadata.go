package hostfs

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/trueup-dev/trueup/modules/lib/capability"
)

func chown(fd int, node *Node) error { return unix.Fchown(fd, node.UID, node.GID) }

// changeMetadata changes the owner and mode of what is there.
func (c *Commit) changeMetadata(dir int, name string, op Op) error {
	f, err := openAt(dir, name, unix.O_RDONLY)
	if errors.Is(err, unix.EACCES) && euid != 0 && op.New.Managed == nil {
		// An owner may change what it cannot open, and a link can mislead only root.
		return errors.Join(unix.Fchownat(dir, name, op.New.UID, op.New.GID, 0), unix.Fchmodat(dir, name, op.New.Mode, 0))
	}
	if err != nil {
		return err
	}
	defer f.Close()
	var st unix.Stat_t
	if err := unix.Fstat(int(f.Fd()), &st); err != nil || !nodeOf(&st).same(op.Old) {
		return errors.Join(err, ErrStale)
	}
	return errors.Join(setMetadata(int(f.Fd()), op), c.mark(op.Path, int(f.Fd())))
}

// setMetadata never lets the old mode meet the new owner, nor the reverse.
func setMetadata(fd int, op Op) error {
	if op.Old.UID != op.New.UID || op.Old.GID != op.New.GID {
		if err := changeOwner(fd, op); err != nil {
			return errors.Join(err, unix.Fchmod(fd, op.Old.Mode))
		}
	}
	if err := setManaged(fd, op.New); err != nil {
		return err
	}
	return unix.Fchmod(fd, op.New.Mode)
}

// changeOwner narrows the mode to what the old and the new one share, and then gives the file away.
func changeOwner(fd int, op Op) error {
	// A change of owner clears a file's capabilities, which nobody asked for.
	kept, _ := sized(func(b []byte) (int, error) { return unix.Fgetxattr(fd, capability.Attribute, b) }) // Most files have none.
	if err := unix.Fchmod(fd, op.Old.Mode&op.New.Mode); err != nil {
		return err
	}
	if err := chown(fd, op.New); err != nil {
		return err
	}
	if kept == nil {
		return nil
	}
	return unix.Fsetxattr(fd, capability.Attribute, kept, 0)
}
