package hostfs

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/hashicorp/go-multierror"
	"golang.org/x/sys/unix"

	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/durable"
)

// Op turns what was read at a real path into what is wanted there. A nil Old
// creates and a nil New removes. A file whose New has no Content keeps its bytes.
type Op struct {
	Path string `json:"path"`
	Old  *Node  `json:"old,omitempty"`
	New  *Node  `json:"new,omitempty"`
	// KeepByLink asks that the backup of the file it destroys be a hard link, where one can be made, and not a copy.
	KeepByLink bool `json:"keep_by_link,omitzero"`
}

// Destroys reports whether the operation does away with what was there, and not just with its mode or owner.
func (op Op) Destroys() bool {
	if op.Old == nil {
		return false
	}
	return op.New == nil || op.New.Content != nil || op.New.Type != op.Old.Type
}

// makesDir reports whether the operation creates a folder. That is done while staging, so that files can be staged in it.
func (op Op) makesDir() bool { return op.Old == nil && op.New.Type == Dir }

// ErrStale says that a path is no longer as it was read.
var ErrStale = errors.New("something else changed it after it was read")

// Commit applies the operations of many changes, sharing the cost of making them durable.
//
// The order is Stage for each change, Sync, Publish for each, Sync. Content is
// durable before its name leads to it, so a crash leaves each file old or new.
// Different changes may be staged or published concurrently.
type Commit struct {
	CacheDir  string
	RescueDir string
	// BackupDir, if set, gets a record of each operation and a copy of what it destroys.
	BackupDir string

	backupOnce sync.Once
	backup     *os.File
	backupErr  error

	mu    sync.Mutex
	dirty map[string]uint64 // paths to sync, with the device of each
}

// Change is the operations of one resource.
type Change struct {
	Resource string
	Ops      []Op
	// Validate, if set, judges each staged file before anything is published.
	Validate func(ctx context.Context, candidate string) error
	// Touched is set once anything visible has changed.
	Touched bool

	staged  map[string]*staged // by Op.Path
	entries map[int]string     // the staged copy of each archive entry
	undone  map[string]bool    // the paths whose operation is in the backup, and is not carried out yet
}

// staged is a file's next version, under its temporary name.
type staged struct {
	path  string
	inode uint64
	sum   string
	// inPlace is set if the target is a mount point, so gets the bytes and not the name.
	inPlace bool
}

// Stage makes a change's new folders, and writes its files beside their targets.
func (c *Commit) Stage(ctx context.Context, change *Change) error {
	opener := content.Opener{CacheDir: c.CacheDir}
	defer opener.Close()
	change.staged = map[string]*staged{}
	change.entries = map[int]string{}
	change.undone = map[string]bool{}
	if err := c.announce(change); err != nil {
		return err
	}
	for _, op := range change.Ops {
		if err := c.stage(ctx, &opener, change, op); err != nil {
			return err
		}
	}
	return nil
}

// stage prepares one operation, and records it in the backup.
func (c *Commit) stage(ctx context.Context, opener *content.Opener, change *Change, op Op) error {
	if op.New != nil && op.New.Content != nil {
		err := c.in(op, func(dir int, name string) error { return c.stageFile(ctx, opener, change, dir, name, op) })
		if err != nil {
			return err
		}
		if change.Validate != nil {
			if err := change.Validate(ctx, change.staged[op.Path].path); err != nil {
				return err
			}
		}
	}
	if err := c.save(ctx, change, op); err != nil {
		return err
	}
	if !op.makesDir() {
		return nil
	}
	if err := c.in(op, func(dir int, name string) error { return c.makeDir(dir, name, op) }); err != nil {
		return err
	}
	change.touch(op)
	return nil
}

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

// touch notes that an operation has taken effect.
func (change *Change) touch(op Op) {
	change.Touched = true
	delete(change.undone, op.Path)
}

// Discard removes what was staged and not published, and says in the backup what was not carried out.
func (c *Commit) Discard(change *Change) error {
	errs := multierror.Append(nil, c.withdraw(change))
	for _, s := range change.staged {
		err := inDir(s.path, func(dir int, name string) error { return unix.Unlinkat(dir, name, 0) })
		if !errors.Is(err, unix.ENOENT) {
			errs = multierror.Append(errs, err)
		}
	}
	return errs.ErrorOrNil()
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
		err = putLink(dir, name, op)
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
	_ = unix.Unlinkat(dir, temp, unix.AT_REMOVEDIR) // left by a killed run, if it is there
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
		setAttributes(fd, op.New.Attributes, op.New.Mode),
		unix.Fchmod(fd, op.New.Mode),
		c.mark(op.Path, fd),
		unix.Close(fd),
	)
}

// putLink makes a symbolic link under a temporary name, and renames it over what is there.
func putLink(dir int, name string, op Op) error {
	temp := durable.TempName(name)
	_ = unix.Unlinkat(dir, temp, 0) // left by a killed run, if it is there
	if err := unix.Symlinkat(op.New.Target, dir, temp); err != nil {
		return err
	}
	err := unix.Fchownat(dir, temp, op.New.UID, op.New.GID, unix.AT_SYMLINK_NOFOLLOW)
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

// in runs a step in the folder of an operation, and names the path in its error.
func (c *Commit) in(op Op, step func(dir int, name string) error) error {
	err := inDir(op.Path, step)
	if err == nil {
		return nil
	}
	if op.New == nil {
		return fmt.Errorf("cannot remove %s: %w", op.Path, err)
	}
	return fmt.Errorf("cannot write %s: %w", op.Path, err)
}

// inDir opens the folder of a real path without following any link, so that
// one that was put there after the path was resolved leads nowhere.
func inDir(path string, step func(dir int, name string) error) error {
	parent, name := filepath.Split(path)
	dir, err := openFolder(parent)
	if errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ENOENT) {
		return errors.Join(err, ErrStale)
	}
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	if name == "" {
		name = "."
	}
	return step(dir, name)
}

// openFolder descends to a folder from the root, one name at a time.
func openFolder(path string) (int, error) {
	const flags = openToSearch | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC
	dir, err := unix.Open("/", flags, 0)
	if err != nil {
		return -1, err
	}
	for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' }) {
		below, err := unix.Openat(dir, name, flags, 0)
		_ = unix.Close(dir) // It was never written.
		if err != nil {
			return -1, err
		}
		dir = below
	}
	return dir, nil
}

// mark notes that the open file or folder at path must be synced.
func (c *Commit) mark(path string, fd int) error {
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.dirty == nil {
		c.dirty = map[string]uint64{}
	}
	c.dirty[path] = uint64(st.Dev) //nolint:unconvert // 32 bits on macOS
	return nil
}

// Sync makes all that was written durable. A few paths are synced one by one;
// for many it is far quicker to sync each of their file systems once.
func (c *Commit) Sync() error {
	const many = 16
	var errs *multierror.Error
	synced := map[uint64]bool{}
	for path, device := range c.dirty {
		if synced[device] {
			continue
		}
		whole, err := syncPath(path, len(c.dirty) > many)
		synced[device] = whole
		// EINVAL says that the file system has nothing to sync.
		if err != nil && !errors.Is(err, unix.EINVAL) {
			errs = multierror.Append(errs, fmt.Errorf("cannot make %s durable: %w", path, err))
		}
	}
	c.dirty = nil
	return errs.ErrorOrNil()
}

// syncPath is flush for a path.
func syncPath(path string, wide bool) (whole bool, err error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	switch {
	case errors.Is(err, unix.ENOENT):
		// It has been removed or discarded since, and its folder is marked.
		return false, nil
	case errors.Is(err, unix.EACCES):
		unix.Sync()
		return false, nil
	case err != nil:
		return false, err
	}
	whole, err = flush(fd, wide)
	return whole, errors.Join(err, unix.Close(fd))
}

// IsLeftover reports whether a name is that of something staged, which a killed run may leave behind.
func IsLeftover(name string) bool {
	return strings.HasPrefix(name, ".") && strings.HasSuffix(name, durable.TempSuffix)
}
