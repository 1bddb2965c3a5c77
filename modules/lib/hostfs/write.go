package hostfs

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/durable"
)

// stageFile writes a file's next version under a temporary name, complete with its metadata.
func (c *Commit) stageFile(ctx context.Context, opener *content.Opener, change *Change, dir int, name string, op Op) error {
	if op.Old != nil && mountedAt(dir, name) {
		return c.stageElsewhere(ctx, opener, change, op)
	}
	source, err := change.open(ctx, opener, op.New.Content)
	if err != nil {
		return err
	}
	defer source.Close()
	fd, err := createTemp(dir, durable.TempName(name), op.New.Mode&0o600)
	if err != nil {
		return err
	}
	file := &staged{path: durable.TempName(op.Path)}
	change.staged[op.Path] = file
	change.entries[op.New.Content.Entry] = file.path
	f := os.NewFile(uintptr(fd), op.Path)
	err = c.label(dir, durable.TempName(name), op)
	if err == nil {
		file.sum, err = fill(ctx, f, source, op.New.Content)
	}
	if err == nil {
		err = c.finishFile(file, fd, dir, name, op)
	}
	return errors.Join(err, f.Close())
}

// createTemp makes a new file under a temporary name, in place of one that a killed run has left there.
func createTemp(dir int, temp string, mode uint32) (int, error) {
	const flags = unix.O_WRONLY | unix.O_CREAT | unix.O_EXCL | unix.O_CLOEXEC
	fd, err := unix.Openat(dir, temp, flags, mode)
	if !errors.Is(err, unix.EEXIST) {
		return fd, err
	}
	unlinkErr := unix.Unlinkat(dir, temp, 0)
	if unlinkErr != nil {
		return fd, err
	}
	return unix.Openat(dir, temp, flags, mode)
}

// finishFile gives a staged file, which is open as fd, its owner, attributes and mode. Its target is name in dir.
func (c *Commit) finishFile(file *staged, fd, dir int, name string, op Op) error {
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return err
	}
	file.inode = st.Ino
	made := nodeOf(&st)
	if made.UID != op.New.UID || made.GID != op.New.GID {
		if err := chown(fd, op.New); err != nil {
			return err
		}
	}
	var err error
	if op.Old.Is(File) {
		err = inheritAttributes(dir, name, fd, op.New)
	} else {
		err = setAttributes(fd, op.New.Attributes, op.New)
	}
	if err != nil {
		return err
	}
	if err := unix.Fchmod(fd, op.New.Mode); err != nil {
		return err
	}
	c.markOn(file.path, made.Device)
	return nil
}

// open reads content. An archive's entry that was staged already (a hard link
// to it) is read from that copy, which spares a second pass over the archive.
func (change *Change) open(ctx context.Context, opener *content.Opener, c *content.Content) (r io.ReadCloser, err error) {
	copied := change.entries[c.Entry]
	if c.Archive != nil && copied != "" {
		err = inDir(copied, func(dir int, name string) error {
			r, err = openAt(dir, name, unix.O_RDONLY)
			return err
		})
		return r, err
	}
	return opener.Open(ctx, c)
}

func openAt(dir int, name string, flags int) (*os.File, error) {
	fd, err := unix.Openat(dir, name, flags|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}

// fill copies content, gives its checksum, and checks that against the one that it should have.
func fill(ctx context.Context, w io.Writer, source io.Reader, c *content.Content) (sum string, err error) {
	if c.InMemory() {
		_, err = w.Write(c.Bytes)
		sum = fmt.Sprintf("%x", sha256.Sum256(c.Bytes))
	} else {
		sum, _, err = content.Hash(ctx, io.TeeReader(source, w))
		if err == nil && c.SHA256 != "" && sum != c.SHA256 {
			return sum, fmt.Errorf("its source: %w", ErrStale)
		}
	}
	// The caller names the path.
	withPath, ok := errors.AsType[*fs.PathError](err)
	if ok && withPath.Op == "write" {
		err = withPath.Err
	}
	return sum, err
}

// rescuePath names the copy of a file that is being written in place.
func rescuePath(rescueDir, path string, node *Node) string {
	return filepath.Join(rescueDir, fmt.Sprintf("%x-%d.old", sha256.Sum256([]byte(path)), node.Inode))
}

// stageElsewhere stages a bind-mounted file, which cannot be renamed over and
// whose folder may well be read-only.
func (c *Commit) stageElsewhere(ctx context.Context, opener *content.Opener, change *Change, op Op) error {
	source, err := opener.Open(ctx, op.New.Content)
	if err != nil {
		return err
	}
	defer source.Close()
	if err := os.MkdirAll(c.RescueDir, 0o700); err != nil {
		return err
	}
	dir, err := filepath.EvalSymlinks(c.RescueDir)
	if err != nil {
		return err
	}
	path := rescuePath(dir, op.Path, op.Old) + ".new"
	file := &staged{path: path, inPlace: true}
	change.staged[op.Path] = file
	return durable.Write(path, 0o600, func(w io.Writer) (err error) {
		file.sum, err = fill(ctx, w, source, op.New.Content)
		return err
	})
}

// writeInPlace overwrites a file, keeping a copy of it until the new bytes are
// durable. If that copy outlives the run, the next one reads it in place of the file.
func (c *Commit) writeInPlace(change *Change, dir int, name string, op Op, candidate string) error {
	f, err := openAt(dir, name, unix.O_RDWR)
	if err != nil {
		return err
	}
	defer f.Close()
	kept := rescuePath(c.RescueDir, op.Path, op.Old)
	if !op.Old.Torn {
		err := durable.Write(kept, 0o600, func(w io.Writer) error {
			_, err := io.Copy(w, f)
			return err
		})
		if err != nil {
			return fmt.Errorf("cannot keep a copy of it: %w", err)
		}
	}
	change.touch(op)
	// Permissions are narrowed before the new bytes arrive, and widened only after.
	fd := int(f.Fd())
	err = unix.Fchmod(fd, op.Old.Mode&op.New.Mode)
	if err == nil {
		err = overwrite(f, candidate)
	}
	if err == nil {
		err = errors.Join(setMetadata(fd, op), f.Sync())
	} else {
		restoreErr := errors.Join(overwrite(f, kept), unix.Fchmod(fd, op.Old.Mode), f.Sync())
		if restoreErr != nil {
			return fmt.Errorf("%w; its old content is kept in %s", err, kept)
		}
	}
	return errors.Join(err, os.Remove(kept), durable.SyncDir(c.RescueDir))
}

func overwrite(f *os.File, from string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	size, err := io.Copy(io.NewOffsetWriter(f, 0), source)
	if err != nil {
		return err
	}
	return f.Truncate(size)
}
