package hostfs

import "golang.org/x/sys/unix"

// openToSearch opens a folder only to name its entries, which takes no permission to read it.
const openToSearch = unix.O_PATH

// errNoAttribute is the answer for an extended attribute that a file does not have.
const errNoAttribute = unix.ENODATA

// openFolder opens a folder without following any link. One call does that, unless the kernel is older than 5.6 or a
// sandbox forbids it. The long way also tells best what is wrong with a path.
func openFolder(path string) (int, error) {
	dir, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: folderFlags, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err != nil {
		return descendTo(path)
	}
	return dir, nil
}

func mountedAt(dir int, name string) bool {
	var st unix.Statx_t
	err := unix.Statx(dir, name, unix.AT_SYMLINK_NOFOLLOW, 0, &st)
	return err == nil && st.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
}

// flush makes an open file durable, or with wide its whole file system. It reports whether it did the latter.
func flush(fd int, wide bool) (bool, error) {
	if wide {
		return true, unix.Syncfs(fd)
	}
	return false, unix.Fsync(fd)
}

// lockFlag names the attribute that keeps a file or a folder from being changed, if it has one.
func lockFlag(path string) string {
	var st unix.Statx_t
	_ = unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, 0, &st) // What cannot be read has none.
	switch {
	case st.Attributes&unix.STATX_ATTR_IMMUTABLE != 0:
		return "immutable"
	case st.Attributes&unix.STATX_ATTR_APPEND != 0:
		return "append-only"
	}
	return ""
}
