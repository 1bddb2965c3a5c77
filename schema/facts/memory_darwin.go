package facts

import "golang.org/x/sys/unix"

func memoryBytes() (int, error) {
	size, err := unix.SysctlUint64("hw.memsize")
	return int(size), err
}
