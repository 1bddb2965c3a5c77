package hostfs

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/trueup-dev/trueup/modules/lib/acl"
	"github.com/trueup-dev/trueup/modules/lib/selinux"
)

// Attribute gives an extended attribute of the node at a real path, as pending changes leave it. It is empty if there is none.
// It fails if the file system cannot hold such an attribute, also for a node that is nil or still to be made.
func Attribute(path string, node *Node, name string) ([]byte, error) {
	value, err := storedAttribute(path, node, name)
	if err != nil {
		return nil, &fs.PathError{Op: "cannot read the attribute " + name + " of", Path: path, Err: err}
	}
	if name == acl.AccessAttribute && node != nil {
		return acl.Chmod(value, node.Mode), nil
	}
	return value, nil
}

func storedAttribute(path string, node *Node, name string) ([]byte, error) {
	if node != nil {
		if value, isPending := node.Managed[name]; isPending {
			return value, nil
		}
	}
	value, err := sized(func(b []byte) (int, error) { return unix.Lgetxattr(path, name, b) })
	switch {
	case errors.Is(err, errNoAttribute):
		return nil, nil
	case errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR):
		_, err := storedAttribute(filepath.Dir(path), nil, name)
		return nil, err
	case node == nil || node.Inode == 0:
		return nil, err
	}
	return value, err
}

// setManaged gives an open file the attributes that are declared for it.
func setManaged(fd int, node *Node) error {
	for name, value := range node.Managed {
		if err := setAttribute(fd, name, value); err != nil {
			return fmt.Errorf("cannot set its attribute %s: %w", name, err)
		}
	}
	return nil
}

// setAttribute removes one whose value is empty. It looks first, since even removing what is not there takes rights.
func setAttribute(fd int, name string, value []byte) error {
	if len(value) > 0 {
		return unix.Fsetxattr(fd, name, value, 0)
	}
	_, err := unix.Fgetxattr(fd, name, nil)
	if errors.Is(err, errNoAttribute) {
		return nil
	}
	return unix.Fremovexattr(fd, name)
}

// inheritAttributes gives a replacement the ACL and extended attributes of the file at name, and no others.
func inheritAttributes(dir int, name string, to int, node *Node) error {
	old, err := openAt(dir, name, unix.O_RDONLY)
	if err != nil {
		return err
	}
	defer old.Close()
	values, err := attributes(int(old.Fd()))
	if err != nil {
		return err
	}
	_ = unix.Fremovexattr(to, acl.AccessAttribute) // There is one only if the folder has a default ACL.
	return setAttributes(to, values, node)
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

// setAttributes gives a new file the attributes that are kept for it, and then those that are declared.
func setAttributes(fd int, kept map[string][]byte, node *Node) (err error) {
	kept = maps.Clone(kept)
	for name := range node.Managed {
		delete(kept, name)
	}
	for name, value := range kept {
		switch {
		case name == acl.AccessAttribute:
			// It is narrowed as chmod is about to, so that it never grants more in between.
			value = acl.Chmod(value, node.Mode)
		case name == selinux.Attribute && selinux.TypeOf(selinux.Decode(value)) == "unlabeled_t":
			// That is how the kernel shows a file without a label.
			continue
		case euid != 0:
			// Setting an attribute takes permission to write.
			err = unix.Fchmod(fd, 0o700)
		}
		err = errors.Join(err, unix.Fsetxattr(fd, name, value, 0))
		mountDecides := name == selinux.Attribute && errors.Is(err, unix.ENOTSUP)
		if err != nil && !mountDecides {
			return fmt.Errorf("cannot keep its attribute %s: %w", name, err)
		}
		err = nil
	}
	return setManaged(fd, node)
}

// SELinuxClass is what the policy calls a type.
func (t Type) SELinuxClass() selinux.Class {
	switch t {
	case Dir:
		return selinux.Folder
	case Link:
		return selinux.Symlink
	}
	return selinux.File
}

// label gives what was just made under a temporary name the label that the policy has for its real path.
// The kernel has labelled it by its folder and by that temporary name.
func (c *Commit) label(dir int, temp string, op Op) error {
	if !selinux.Enabled() {
		return nil
	}
	label, err := c.policy.Lookup(op.Path, op.New.Type.SELinuxClass())
	if err != nil || label == "" {
		return err
	}
	path := fmt.Sprintf("/proc/self/fd/%d/%s", dir, temp)
	given, err := sized(func(b []byte) (int, error) { return unix.Lgetxattr(path, selinux.Attribute, b) })
	if err == nil && selinux.TypeOf(selinux.Decode(given)) == selinux.TypeOf(label) {
		return nil
	}
	err = unix.Lsetxattr(path, selinux.Attribute, selinux.Encode(label), 0)
	// A file system that is mounted with one label takes no other.
	if err != nil && !errors.Is(err, unix.ENOTSUP) {
		return fmt.Errorf("cannot give it the SELinux label %s: %w", label, err)
	}
	return nil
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
