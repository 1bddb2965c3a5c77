package bundle

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

const poll = 50 * time.Millisecond

// ErrBusy says that the repository's folder cannot be changed now, or that its bundle is on trial in another run.
var ErrBusy = errors.New("another run is trying this bundle, or using another version of it; --lock-wait waits for it")

// Checkout is a version in its repository's folder, which is the same for every version. Nobody changes the folder until Close.
type Checkout struct {
	io.Closer
	// Paths are the state files.
	Paths []string
}

// Checkout unpacks the version. Runs of one version share the folder; a run of another waits for them, up to wait.
func (v *Version) Checkout(ctx context.Context, wait time.Duration) (*Checkout, error) {
	deadline := time.Now().Add(wait + time.Second)
	for {
		checkout, err := v.tryCheckout(ctx)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", v.remote, err)
		}
		if checkout != nil {
			return checkout, nil
		}
		if time.Now().After(deadline) {
			return nil, fmt.Errorf("%s: %w", v.remote, ErrBusy)
		}
		time.Sleep(poll)
	}
}

// tryCheckout gives nil if the folder is in use with another version.
func (v *Version) tryCheckout(ctx context.Context) (*Checkout, error) {
	// The turn covers the moment between the exclusive lock and the shared one.
	turn, err := lockFile(ctx, v.home, "turn.lock")
	if err != nil {
		return nil, err
	}
	defer turn.Close()
	dir := filepath.Join(v.home, "files")
	marker := filepath.Join(v.home, "unpacked")
	use := flock.New(filepath.Join(v.home, "use.lock"))
	alone, err := use.TryLock()
	if err != nil {
		return nil, err
	}
	var index *Index
	if alone {
		index, err = v.unpack(ctx, dir, marker)
		err = errors.Join(err, use.Unlock())
	} else {
		index, err = v.indexIfUnpacked(marker)
	}
	if err != nil || index == nil {
		return nil, err
	}
	if err := use.RLock(); err != nil {
		return nil, err
	}
	checkout := &Checkout{Closer: use}
	for _, name := range index.Paths {
		checkout.Paths = append(checkout.Paths, filepath.Join(dir, name))
	}
	return checkout, nil
}

// indexIfUnpacked gives nil unless the marker says that the folder holds this version.
func (v *Version) indexIfUnpacked(marker string) (index *Index, err error) {
	current, _ := os.ReadFile(marker) // A marker that cannot be read names no version.
	if string(current) != v.Digest {
		return nil, nil
	}
	err = read(v.Archive, func(x *Index, _ *tar.Reader) error {
		index = x
		return nil
	})
	return index, err
}

// unpack also mends a folder that has the version already. The marker is only read while its writer's lock is held, so it need not be durable.
func (v *Version) unpack(ctx context.Context, dir, marker string) (*Index, error) {
	index, err := Unpack(ctx, v.Archive, dir)
	if err != nil {
		return nil, err
	}
	current, err := os.ReadFile(marker)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if string(current) == v.Digest {
		return index, nil
	}
	return index, os.WriteFile(marker, []byte(v.Digest), 0o600)
}

func lockFile(ctx context.Context, dir, name string) (*flock.Flock, error) {
	lock := flock.New(filepath.Join(dir, name))
	_, err := lock.TryLockContext(ctx, poll)
	return lock, err
}
