package hostfs

import (
	"errors"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/trueup-dev/trueup/modules/lib/durable"
)

// Publish puts a staged change in place.
func (c *Commit) Publish(change *Change) error {
	for _, op := range change.Ops {
		if op.makesDir() {
			continue
		}
		if err := c.in(op, func(dir int, name string) error { return c.publish(change, dir, name, op) }); err != nil {
			return err
		}
		change.touch(op)
	}
	return nil
}

// publish carries out one operation, if its path is still as it was read.
func (c *Commit) publish(change *Change, dir int, name string, op Op) error {
	now, err := statAt(dir, name)
	switch {
	case err != nil:
		return err
	case now == nil && op.New == nil:
		return nil
	case !now.same(op.Old):
		return ErrStale
	}
	file := change.staged[op.Path]
	switch {
	case op.New == nil && op.Old.Type == Dir:
		err = unix.Unlinkat(dir, name, unix.AT_REMOVEDIR)
	case op.New == nil:
		err = unix.Unlinkat(dir, name, 0)
	case op.New.Type == Link:
		err = c.putLink(dir, name, op)
	case op.New.Type == Dir && op.Old.Type != Dir:
		if err := unix.Unlinkat(dir, name, 0); err != nil {
			return err
		}
		change.touch(op)
		return c.makeDir(dir, name, op)
	case file == nil:
		return c.changeMetadata(dir, name, op)
	case file.inPlace:
		return c.writeInPlace(change, dir, name, op, file.path)
	default:
		err = change.rename(dir, name, op)
	}
	if err != nil {
		return err
	}
	if file != nil && op.Old != nil {
		c.Earlier.noteWritten(op.Path, file.sum)
	}
	return c.mark(filepath.Dir(op.Path), dir)
}

// rename gives a staged file its real name.
func (change *Change) rename(dir int, name string, op Op) error {
	file := change.staged[op.Path]
	temp := filepath.Base(file.path)
	// The temporary name is fixed, so another process could have taken it over. What is there is then not ours to discard.
	now, _ := statAt(dir, temp)
	if now == nil || now.Inode != file.inode {
		delete(change.staged, op.Path)
		return ErrStale
	}
	if err := unix.Renameat(dir, temp, dir, name); err != nil {
		return err
	}
	delete(change.staged, op.Path)
	return nil
}

// makingDirs keeps two resources that need the same folder from sharing its temporary name.
var makingDirs sync.Mutex

// makeDir gives a folder its name only once it has its owner and mode.
func (c *Commit) makeDir(dir int, name string, op Op) error {
	makingDirs.Lock()
	defer makingDirs.Unlock()
	now, err := statAt(dir, name)
	if err != nil || now != nil {
		return errors.Join(err, ErrStale)
	}
	temp := durable.TempName(name)
	_ = unix.Unlinkat(dir, temp, unix.AT_REMOVEDIR) // A killed run may have left one.
	if err := unix.Mkdirat(dir, temp, 0o700); err != nil {
		return err
	}
	err = c.setUpDir(dir, temp, op)
	if err == nil {
		err = unix.Renameat(dir, temp, dir, name)
	}
	if err != nil {
		return errors.Join(err, unix.Unlinkat(dir, temp, unix.AT_REMOVEDIR))
	}
	return c.mark(filepath.Dir(op.Path), dir)
}

// setUpDir gives a new folder its owner, attributes and mode.
func (c *Commit) setUpDir(dir int, temp string, op Op) error {
	fd, err := unix.Openat(dir, temp, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	return errors.Join(
		chown(fd, op.New),
		c.label(dir, temp, op),
		setAttributes(fd, op.New.Attributes, op.New),
		unix.Fchmod(fd, op.New.Mode),
		c.mark(op.Path, fd),
		unix.Close(fd),
	)
}

// putLink makes a symbolic link under a temporary name, and renames it over what is there.
func (c *Commit) putLink(dir int, name string, op Op) error {
	temp := durable.TempName(name)
	_ = unix.Unlinkat(dir, temp, 0) // A killed run may have left one.
	if err := unix.Symlinkat(op.New.Target, dir, temp); err != nil {
		return err
	}
	err := unix.Fchownat(dir, temp, op.New.UID, op.New.GID, unix.AT_SYMLINK_NOFOLLOW)
	if err == nil {
		err = c.label(dir, temp, op)
	}
	if err == nil && op.Old.Is(Dir) {
		err = unix.Unlinkat(dir, name, unix.AT_REMOVEDIR)
	}
	if err == nil {
		err = unix.Renameat(dir, temp, dir, name)
	}
	if err != nil {
		return errors.Join(err, unix.Unlinkat(dir, temp, 0))
	}
	return nil
}
