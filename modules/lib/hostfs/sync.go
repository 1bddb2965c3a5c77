package hostfs

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/go-multierror"
	"github.com/trueup-dev/trueup/modules/lib/parallel"
	"golang.org/x/sys/unix"
)

// mark notes that the open file or folder at path must be synced.
func (c *Commit) mark(path string, fd int) error {
	c.mu.Lock()
	_, isMarked := c.dirty[path]
	c.mu.Unlock()
	if isMarked {
		return nil
	}
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return err
	}
	c.markOn(path, nodeOf(&st).Device)
	return nil
}

// markOn is mark for a path whose device is known.
func (c *Commit) markOn(path string, device uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.dirty == nil {
		c.dirty = map[string]uint64{}
	}
	c.dirty[path] = device
}

// mostSyncedSingly is the number of paths up to which each is synced by itself. Syncing a whole file system is far
// quicker for many, but also waits for all that other programs have written to it.
const mostSyncedSingly = 256

// Sync makes all that was written durable.
func (c *Commit) Sync() error {
	paths := slices.Collect(maps.Keys(c.dirty))
	errs := make([]error, len(paths))
	sync := func(i int, wide bool) bool {
		whole, err := syncPath(paths[i], wide)
		// EINVAL says that the file system has nothing to sync.
		if err != nil && !errors.Is(err, unix.EINVAL) {
			errs[i] = fmt.Errorf("cannot make %s durable: %w", paths[i], err)
		}
		return whole
	}
	if len(paths) <= mostSyncedSingly {
		// Syncs that wait side by side share the commits of the file system's journal.
		const sideBySide = 32
		parallel.Each(len(paths), sideBySide, func(i int) { sync(i, false) })
	} else {
		synced := map[uint64]bool{}
		for i, path := range paths {
			device := c.dirty[path]
			if !synced[device] {
				synced[device] = sync(i, true)
			}
		}
	}
	c.dirty = nil
	err := multierror.Append(nil, errs...).ErrorOrNil()
	if err == nil && c.backup != nil && c.Earlier != nil {
		c.Earlier.listIsDurable.Store(true)
	}
	return err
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
