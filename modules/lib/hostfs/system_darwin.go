package hostfs

import (
	"errors"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// openToSearch takes permission to read the folder, since macOS has no O_PATH.
const openToSearch = unix.O_RDONLY

// errNoAttribute is the answer for an extended attribute that a file does not have.
const errNoAttribute = unix.ENOATTR

// openFolder opens a folder without following any link.
func openFolder(path string) (int, error) { return descendTo(path) }

// mountedAt compares devices, which is enough where there are no bind mounts.
func mountedAt(dir int, name string) bool {
	var st, above unix.Stat_t
	if err := unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return false
	}
	if err := unix.Fstatat(dir, filepath.Dir(name), &above, 0); err != nil {
		return false
	}
	return st.Dev != above.Dev
}

// flush makes one open file durable, and never its whole file system: macOS has no syncfs.
// Its fsync stops at the drive's cache, so that serves only where the full one is not supported.
func flush(fd int, _ bool) (bool, error) {
	_, err := unix.FcntlInt(uintptr(fd), unix.F_FULLFSYNC, 0)
	if errors.Is(err, unix.ENOTSUP) || errors.Is(err, unix.ENOTTY) || errors.Is(err, unix.EINVAL) {
		err = unix.Fsync(fd)
	}
	return false, err
}

// lockFlag names the flag that keeps a file or a folder from being changed, if it has one.
func lockFlag(path string) string {
	var st unix.Stat_t
	_ = unix.Lstat(path, &st) // What cannot be read has none.
	switch {
	case st.Flags&(unix.UF_IMMUTABLE|unix.SF_IMMUTABLE) != 0:
		return "immutable"
	case st.Flags&(unix.UF_APPEND|unix.SF_APPEND) != 0:
		return "append-only"
	}
	return ""
}
