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
	"github.com/trueup-dev/trueup/modules/lib/selinux"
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
	// Earlier, if set, is shared with the other commits that have the same BackupDir.
	Earlier *Earlier

	policy selinux.Lazy

	backupOnce sync.Once
	backup     *os.File
	backupErr  error

	mu sync.Mutex
	// dirty holds the paths to sync, with the device of each.
	dirty map[string]uint64
}

// Change is the operations of one resource.
type Change struct {
	Resource string
	// With names the other resources, if several make the change together.
	With []string
	Ops  []Op
	// Validate, if set, judges each staged file before anything is published.
	Validate func(ctx context.Context, candidate string) error
	// Touched is set once anything visible has changed.
	Touched bool

	// staged holds the files that wait for their names, by Op.Path.
	staged map[string]*staged
	// entries holds the staged copy of each archive entry.
	entries map[int]string
	// undone holds the paths whose operation is in the backup, and is not carried out yet.
	undone map[string]bool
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

// folderFlags open a folder to name its entries.
const folderFlags = openToSearch | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC

// descendTo opens a folder from the root, one name at a time.
func descendTo(path string) (int, error) {
	dir, err := unix.Open("/", folderFlags, 0)
	if err != nil {
		return -1, err
	}
	for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' }) {
		below, err := unix.Openat(dir, name, folderFlags, 0)
		_ = unix.Close(dir) // It was never written.
		if err != nil {
			return -1, err
		}
		dir = below
	}
	return dir, nil
}

// IsLeftover reports whether a name is that of something staged, which a killed run may leave behind.
func IsLeftover(name string) bool {
	return strings.HasPrefix(name, ".") && strings.HasSuffix(name, durable.TempSuffix)
}

// PackList is the name of the list that trueup keeps among a state's files where it has unpacked them.
const PackList = ".trueup-pack"

// IsOurs reports whether a name is that of something which trueup has put in a folder for itself. A copy of the folder leaves it out.
func IsOurs(name string) bool { return name == PackList || IsLeftover(name) }
