package oci

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/trueup-dev/trueup/modules/lib/durable"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/parallel"
)

// tenure is the sole right to write a layout. All writes go through root, so no link leads them out of the folder.
type tenure struct {
	users int
	lock  *flock.Flock
	root  *os.Root
	// blobs keeps two writers from one blob's temporary file.
	blobs parallel.Locks
}

// locate gives the folder's real path, if this process may write there.
func (l *layout) locate() (string, error) {
	at, err := new(hostfs.View).Resolve(l.dir, true)
	if err != nil {
		return "", err
	}
	nearest, node := at.Path, at.Node
	if node == nil {
		nearest, node = filepath.Dir(append(at.Missing, at.Path)[0]), at.Parent
	}
	return at.Path, errors.Join(at.CheckWritable(), hostfs.CanWriteIn(nearest, node))
}

// begin makes the folder and waits until no other process writes it. Each begin needs an end.
func (l *layout) begin(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.tenure != nil {
		l.tenure.users++
		return nil
	}
	dir, err := l.locate()
	if err == nil {
		err = os.MkdirAll(filepath.Dir(dir), 0o755)
	}
	if err == nil {
		// The images may have come from behind a password.
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return err
	}
	t := &tenure{users: 1, lock: flock.New(dir, flock.SetFlag(os.O_RDONLY))}
	if _, err := t.lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return fmt.Errorf("cannot lock %s, which another run may be writing: %w", dir, err)
	}
	if t.root, err = os.OpenRoot(dir); err != nil {
		return errors.Join(err, t.lock.Close())
	}
	if err := t.prepare(); err != nil {
		return errors.Join(err, t.root.Close(), t.lock.Close())
	}
	l.tenure, l.current, l.staged = t, nil, map[string]*v1.Descriptor{}
	return nil
}

// prepare marks the folder as a layout, and clears what a killed writer left half done.
func (t *tenure) prepare() error {
	folders, err := t.blobFolders()
	if err != nil {
		return err
	}
	for _, folder := range folders {
		leftovers, err := fs.Glob(t.root.FS(), folder+"/.*"+durable.TempSuffix)
		for _, path := range leftovers {
			err = errors.Join(err, t.root.Remove(path))
		}
		if err != nil {
			return err
		}
	}
	if _, err := t.root.Stat("oci-layout"); err == nil {
		return nil
	}
	return t.write("oci-layout", bytes.NewReader([]byte(`{"imageLayoutVersion":"1.0.0"}`)))
}

// blobFolders lists the folder of each digest algorithm, and then the one above them.
// It leaves out whatever is no folder: to open a FIFO would wait for ever.
func (t *tenure) blobFolders() ([]string, error) {
	if !t.isFolder("blobs") {
		return nil, nil
	}
	entries, err := fs.Glob(t.root.FS(), "blobs/*")
	folders := slices.DeleteFunc(entries, func(path string) bool { return !t.isFolder(path) })
	return append(folders, "blobs"), err
}

func (t *tenure) isFolder(path string) bool {
	info, err := t.root.Stat(path)
	return err == nil && info.IsDir()
}

func (l *layout) end() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	t := l.tenure
	if t.users--; t.users > 0 {
		return nil
	}
	l.tenure = nil
	return errors.Join(t.root.Close(), t.lock.Close())
}

// write replaces a file, so that it is never seen in part. Its name is durable once its folder is synced.
func (t *tenure) write(path string, content io.Reader) error {
	temp := durable.TempName(path)
	if err := t.root.Remove(temp); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := t.root.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	f, err := t.root.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	if err = errors.Join(err, f.Sync(), f.Close()); err == nil {
		err = t.root.Rename(temp, path)
	}
	if err != nil {
		return errors.Join(err, t.root.Remove(temp))
	}
	return nil
}

func (t *tenure) sync(folder string) error {
	return durable.SyncDir(filepath.Join(t.root.Name(), folder))
}

// syncBlobs makes the names of all the blobs durable.
func (t *tenure) syncBlobs() error {
	folders, err := t.blobFolders()
	for _, folder := range folders {
		err = errors.Join(err, t.sync(folder))
	}
	return err
}
