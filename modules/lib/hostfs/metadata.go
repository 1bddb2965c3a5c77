package hostfs

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sys/unix"
)

func chown(fd int, node *Node) error { return unix.Fchown(fd, node.UID, node.GID) }

// changeMetadata changes the owner and mode of what is there.
func (c *Commit) changeMetadata(dir int, name string, op Op) error {
	f, err := openAt(dir, name, unix.O_RDONLY)
	if errors.Is(err, unix.EACCES) && euid != 0 {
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
	return unix.Fchmod(fd, op.New.Mode)
}

// changeOwner narrows the mode to what the old and the new one share, and then gives the file away.
func changeOwner(fd int, op Op) error {
	// A change of owner clears a file's capabilities, which nobody asked for.
	const capability = "security.capability"
	kept, _ := sized(func(b []byte) (int, error) { return unix.Fgetxattr(fd, capability, b) }) // Most files have none.
	if err := unix.Fchmod(fd, op.Old.Mode&op.New.Mode); err != nil {
		return err
	}
	if err := chown(fd, op.New); err != nil {
		return err
	}
	if kept == nil {
		return nil
	}
	return unix.Fsetxattr(fd, capability, kept, 0)
}

const accessACL = "system.posix_acl_access"

// inheritAttributes gives a replacement the ACL and extended attributes of the file at name, and no others.
func inheritAttributes(dir int, name string, to int, mode uint32) error {
	old, err := openAt(dir, name, unix.O_RDONLY)
	if err != nil {
		return err
	}
	defer old.Close()
	values, err := attributes(int(old.Fd()))
	if err != nil {
		return err
	}
	_ = unix.Fremovexattr(to, accessACL) // There is one only if the folder has a default ACL.
	return setAttributes(to, values, mode)
}

// attributes reads the extended attributes of an open file, less those that vouch for its present bytes.
func attributes(fd int) (map[string][]byte, error) {
	names, err := sized(func(b []byte) (int, error) { return unix.Flistxattr(fd, b) })
	if errors.Is(err, unix.ENOTSUP) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	values := map[string][]byte{}
	for name := range strings.FieldsFuncSeq(string(names), func(r rune) bool { return r == 0 }) {
		if name == "security.ima" || name == "security.evm" {
			continue
		}
		value, err := sized(func(b []byte) (int, error) { return unix.Fgetxattr(fd, name, b) })
		if err != nil {
			return nil, err
		}
		values[name] = value
	}
	return values, nil
}

func setAttributes(fd int, values map[string][]byte, mode uint32) (err error) {
	for name, value := range values {
		if name == accessACL {
			limitACL(value, mode)
		} else if euid != 0 {
			// Setting an attribute takes permission to write.
			err = unix.Fchmod(fd, 0o700)
		}
		if err = errors.Join(err, unix.Fsetxattr(fd, name, value, 0)); err != nil {
			return fmt.Errorf("cannot keep its attribute %s: %w", name, err)
		}
	}
	return nil
}

// limitACL narrows an ACL as chmod is about to, so that it never grants more in between.
func limitACL(acl []byte, mode uint32) {
	// The sizes of the attribute's parts, and the tags of the two entries that a mode limits.
	const (
		header = 4
		entry  = 8
		mask   = 0x10
		other  = 0x20
	)
	for i := header; i+entry <= len(acl); i += entry {
		switch binary.LittleEndian.Uint16(acl[i:]) {
		case mask:
			acl[i+2] = byte(mode >> 3 & 7)
		case other:
			acl[i+2] = byte(mode & 7)
		}
	}
}

// sized makes a call that first says how large a buffer it needs.
func sized(call func([]byte) (int, error)) ([]byte, error) {
	size, err := call(nil)
	if err != nil || size == 0 {
		return nil, err
	}
	buffer := make([]byte, size)
	size, err = call(buffer)
	return buffer[:max(size, 0)], err
}
