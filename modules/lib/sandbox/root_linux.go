package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// inert are the flags of a mount that holds no programs and no devices.
const inert = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC

// enter builds the sandbox's tree of mounts and makes it the root. The process must have a mount namespace of its own.
func (l layout) enter(withProc bool) error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("cannot make the mounts private: %w", err)
	}
	if err := errors.Join(makeFolder(l.root()), makeFolder(l.run())); err != nil {
		return err
	}
	if err := l.overlay(0, l.root()); err != nil {
		return fmt.Errorf("%w; the kernel needs overlayfs, and %s a local file system such as ext4", err, filepath.Dir(l.Folder))
	}
	for i := 1; i < len(l.Mounts); i++ {
		l.bringIn(i)
	}
	if err := l.mountOwn(withProc); err != nil {
		return err
	}
	if err := os.Chdir(l.root()); err != nil {
		return err
	}
	// This stacks the old root on the new one, from where it can be detached.
	if err := unix.PivotRoot(".", "."); err != nil {
		return fmt.Errorf("cannot change the root: %w", err)
	}
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil {
		return fmt.Errorf("cannot detach the host's root: %w", err)
	}
	return os.Chdir("/")
}

// target gives the place of a path in the new root. It fails if that is missing, or a program has put a link on the way.
func (l layout) target(path string) (string, error) {
	target := filepath.Join(l.root(), path)
	resolved, err := filepath.EvalSymlinks(target)
	if err == nil && resolved != target {
		return "", fmt.Errorf("cannot mount on %s, which is a link", path)
	}
	return target, err
}

// plainTypes are the file systems that overlayfs refuses, and that cannot hold a socket or a FIFO.
var plainTypes = []string{"exfat", "msdos", "vfat"}

// bringIn shows a mount of the host as an overlay, or else read-only, or else not at all. A read-only
// bind still lets programs use the sockets and FIFOs below it, whereas an overlay gives them inodes of their own.
func (l layout) bringIn(i int) {
	m := l.Mounts[i]
	target, err := l.target(m.Point)
	if err != nil {
		return
	}
	node, err := hostfs.Lstat(m.Point)
	if err != nil {
		return
	}
	if node.Is(hostfs.Dir) && l.overlay(i, target) == nil {
		return
	}
	_ = os.Remove(l.upper(i)) // Only an unused one is empty.
	if node.Is(hostfs.File) || slices.Contains(plainTypes, m.Type) {
		_ = bind(m.Point, target, unix.MS_RDONLY|unix.MS_NODEV) // It is left out, then.
	}
}

// overlay mounts the layer of one of the host's mounts, with that mount's restrictions.
func (l layout) overlay(i int, target string) error {
	m := l.Mounts[i]
	if err := l.prepareLayer(i); err != nil {
		return err
	}
	// Relative names spare the options the commas and colons that paths may hold.
	if err := os.Chdir(l.layer(i)); err != nil {
		return err
	}
	flags := uintptr(unix.MS_NODEV)
	for option, flag := range map[string]uintptr{"ro": unix.MS_RDONLY, "nosuid": unix.MS_NOSUID, "noexec": unix.MS_NOEXEC} {
		if slices.Contains(m.Options, option) {
			flags |= flag
		}
	}
	// Without metacopy, each file in the upper folder holds its own bytes.
	options := "lowerdir=lower,upperdir=upper,workdir=work,index=off,metacopy=off"
	if l.Attributes == userAttributes {
		options += ",userxattr"
	} else {
		options += ",redirect_dir=on"
	}
	// volatile skips each sync, including that of the host's whole file system at the unmount. It came with Linux 5.10.
	err := unix.Mount("overlay", target, "overlay", flags, options+",volatile")
	if errors.Is(err, unix.EINVAL) {
		err = unix.Mount("overlay", target, "overlay", flags, options)
	}
	if err != nil {
		return fmt.Errorf("cannot mount an overlay of %s: %w", m.Point, err)
	}
	return nil
}

func (l layout) prepareLayer(i int) error {
	point := l.Mounts[i].Point
	// A volatile mount leaves a mark in its work folder that forbids the next one.
	work := filepath.Join(l.layer(i), "work")
	if err := errors.Join(os.RemoveAll(work), os.MkdirAll(work, 0o700)); err != nil {
		return err
	}
	err := os.Symlink(point, filepath.Join(l.layer(i), "lower"))
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	var host unix.Stat_t
	if err := unix.Stat(point, &host); err != nil {
		return &fs.PathError{Op: "cannot read", Path: point, Err: err}
	}
	err = os.Mkdir(l.upper(i), 0o700)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	// The top of an overlay has the owner and mode of its upper folder.
	return errors.Join(err, os.Chown(l.upper(i), int(host.Uid), int(host.Gid)), unix.Chmod(l.upper(i), host.Mode&0o7777))
}

// mountOwn mounts what the sandbox does not take from the host.
func (l layout) mountOwn(withProc bool) error {
	// overlayfs answers ELOOP for its own folders, which would trip a program that walks the tree.
	own, err := l.target(l.Folder)
	if err == nil {
		if err := mountNew("tmpfs", own, inert|unix.MS_RDONLY, "mode=700"); err != nil {
			return err
		}
	}
	targets := map[string]string{}
	for _, dir := range replaced {
		targets[dir], err = l.target(dir)
		if err != nil {
			return err
		}
	}
	if withProc {
		// All of /proc is read-only, since which of its files reach the kernel depends on the drivers.
		if err := mountNew("proc", targets["/proc"], inert|unix.MS_RDONLY, ""); err != nil {
			return err
		}
	}
	return errors.Join(
		mountNew("sysfs", targets["/sys"], inert|unix.MS_RDONLY, ""),
		bind(l.run(), targets["/run"], unix.MS_NOSUID|unix.MS_NODEV),
		mountDev(targets["/dev"]),
	)
}

var devLinks = map[string]string{
	"fd":     "/proc/self/fd",
	"stdin":  "/proc/self/fd/0",
	"stdout": "/proc/self/fd/1",
	"stderr": "/proc/self/fd/2",
	"ptmx":   "pts/ptmx",
}

func mountDev(dev string) error {
	if err := mountNew("tmpfs", dev, inert, "mode=755"); err != nil {
		return err
	}
	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
		target := filepath.Join(dev, name)
		if err := os.WriteFile(target, nil, 0o600); err != nil {
			return err
		}
		// A device on a read-only mount can be written to, but keeps its mode and owner, which are the host's.
		if err := bind("/dev/"+name, target, unix.MS_RDONLY); err != nil {
			return err
		}
	}
	for name, target := range devLinks {
		if err := os.Symlink(target, filepath.Join(dev, name)); err != nil {
			return err
		}
	}
	pts := filepath.Join(dev, "pts")
	shm := filepath.Join(dev, "shm")
	return errors.Join(
		makeFolder(pts),
		mountNew("devpts", pts, unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=0666,mode=0620"),
		makeFolder(shm),
		mountNew("tmpfs", shm, unix.MS_NOSUID|unix.MS_NODEV, "mode=1777"),
	)
}

// makeFolder makes a folder of mode 755, whatever the umask, unless it exists.
func makeFolder(path string) error {
	err := os.Mkdir(path, 0o755)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return errors.Join(err, os.Chmod(path, 0o755))
}

func mountNew(kind, target string, flags uintptr, options string) error {
	if err := unix.Mount(kind, target, kind, flags, options); err != nil {
		return fmt.Errorf("cannot mount %s: %w", kind, err)
	}
	return nil
}

// bind mounts source with more restrictions than it has, or not at all.
func bind(source, target string, flags uintptr) error {
	var st unix.Statfs_t
	if err := unix.Statfs(source, &st); err != nil {
		return &fs.PathError{Op: "cannot read", Path: source, Err: err}
	}
	// A user namespace may not lift a restriction. statfs reports these ones in the bits that mount takes.
	flags |= uintptr(st.Flags) & (inert | unix.MS_RDONLY)
	if err := unix.Mount(source, target, "", unix.MS_BIND, ""); err != nil {
		return fmt.Errorf("cannot bind %s: %w", source, err)
	}
	if err := unix.Mount("", target, "", unix.MS_BIND|unix.MS_REMOUNT|flags, ""); err != nil {
		if unix.Unmount(target, unix.MNT_DETACH) != nil {
			panic("a writable mount of the host's " + source + " cannot be taken out of the sandbox")
		}
		return fmt.Errorf("cannot restrict %s: %w", source, err)
	}
	return nil
}
