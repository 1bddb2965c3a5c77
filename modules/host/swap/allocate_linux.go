package swap

import (
	"os"

	"golang.org/x/sys/unix"
)

// allocate gives an empty file its blocks without writing them.
func allocate(file *os.File, size int64) error {
	// btrfs takes only a file that is not copied on write. Other file systems refuse the flag, and do not need it.
	const noCopyOnWrite = 0x00800000
	fd := int(file.Fd())
	flags, err := unix.IoctlGetUint32(fd, unix.FS_IOC_GETFLAGS)
	if err == nil {
		_ = unix.IoctlSetPointerInt(fd, unix.FS_IOC_SETFLAGS, int(flags|noCopyOnWrite))
	}
	return unix.Fallocate(fd, 0, 0, size)
}
