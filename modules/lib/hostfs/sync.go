package hostfs

import (
	"errors"
	"fmt"

	"github.com/hashicorp/go-multierror"
	"golang.org/x/sys/unix"
)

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
