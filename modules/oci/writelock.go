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

// writeLock is the sole right to write a layout. All writes go through root, so no link leads them out of the folder.
type writeLock struct {
	// users counts the resources that have begun and not ended.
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
	// The first write is in the nearest folder that exists.
	nearest := at.Path
	node := at.Node
	if node == nil {
		firstMissing := at.Path
		if len(at.Missing) > 0 {
			firstMissing = at.Missing[0]
		}
		nearest = filepath.Dir(firstMissing)
		node = at.Parent
	}
	return at.Path, errors.Join(at.CheckWritable(), hostfs.CanWriteIn(nearest, node))
}

// begin makes the folder and waits until no other process writes it. Each begin needs an end.
func (l *layout) begin(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.writeLock != nil {
		l.writeLock.users++
		return nil
	}
	dir, err := l.locate()
	if err != nil {
		return err
	}
	w, err := lockLayout(ctx, dir)
	if err != nil {
		return err
	}
	l.writeLock = w
	l.current = nil
	l.staged = map[string]*v1.Descriptor{}
	return nil
}

// lockLayout takes the lock of a folder, which it makes a layout if need be.
func lockLayout(ctx context.Context, dir string) (*writeLock, error) {
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return nil, err
	}
	// The images may have come from behind a password.
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return nil, fmt.Errorf("cannot lock %s, which another run may be writing: %w", dir, err)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	w := &writeLock{users: 1, lock: lock, root: root}
	if err := w.prepare(); err != nil {
		return nil, errors.Join(err, root.Close(), lock.Close())
	}
	return w, nil
}

// prepare marks the folder as a layout, and clears what a killed writer left half done.
func (w *writeLock) prepare() error {
	folders, err := w.blobFolders()
	if err != nil {
		return err
	}
	for _, folder := range folders {
		leftovers, err := fs.Glob(w.root.FS(), folder+"/.*"+durable.TempSuffix)
		for _, path := range leftovers {
			err = errors.Join(err, w.root.Remove(path))
		}
		if err != nil {
			return err
		}
	}
	if _, err := w.root.Stat("oci-layout"); err == nil {
		return nil
	}
	return w.write("oci-layout", bytes.NewReader([]byte(`{"imageLayoutVersion":"1.0.0"}`)))
}

// blobFolders lists the folder of each digest algorithm, and then the one above them.
// It leaves out whatever is no folder: to open a FIFO would wait for ever.
func (w *writeLock) blobFolders() ([]string, error) {
	if !w.isFolder("blobs") {
		return nil, nil
	}
	entries, err := fs.Glob(w.root.FS(), "blobs/*")
	folders := slices.DeleteFunc(entries, func(path string) bool { return !w.isFolder(path) })
	return append(folders, "blobs"), err
}

func (w *writeLock) isFolder(path string) bool {
	info, err := w.root.Stat(path)
	return err == nil && info.IsDir()
}

func (l *layout) end() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	w := l.writeLock
	w.users--
	if w.users > 0 {
		return nil
	}
	l.writeLock = nil
	return errors.Join(w.root.Close(), w.lock.Close())
}

// write replaces a file, so that it is never seen in part. Its name is durable once its folder is synced.
func (w *writeLock) write(path string, content io.Reader) error {
	temp := durable.TempName(path)
	if err := w.root.Remove(temp); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := w.root.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	f, err := w.root.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	if err = errors.Join(err, f.Sync(), f.Close()); err == nil {
		err = w.root.Rename(temp, path)
	}
	if err != nil {
		return errors.Join(err, w.root.Remove(temp))
	}
	return nil
}

// writeIndex replaces index.json durably, after the names of the blobs that it may refer to.
func (w *writeLock) writeIndex(data []byte) error {
	if err := w.syncBlobs(); err != nil {
		return err
	}
	if err := w.write("index.json", bytes.NewReader(data)); err != nil {
		return err
	}
	return w.sync(".")
}

func (w *writeLock) sync(folder string) error {
	return durable.SyncDir(filepath.Join(w.root.Name(), folder))
}

// syncBlobs makes the names of all the blobs durable.
func (w *writeLock) syncBlobs() error {
	folders, err := w.blobFolders()
	for _, folder := range folders {
		err = errors.Join(err, w.sync(folder))
	}
	return err
}
