package swap

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"
	"syscall"

	"github.com/trueup-dev/trueup/modules/host/fstab"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

// readActive gives the priority of each area that is in use, by its real path.
func readActive(system *tool.System) (map[string]int, error) {
	data, err := system.ReadFile("/proc/swaps")
	active := map[string]int{}
	for line := range strings.Lines(string(data)) {
		// The heading has no path, and nor has the stand-in that a container is shown.
		fields := strings.Fields(line)
		if len(fields) == 5 && path.IsAbs(fields[0]) {
			active[fstab.Unescape(fields[0])], _ = strconv.Atoi(fields[4]) // The kernel writes a number.
		}
	}
	return active, tool.IgnoreNotExist(err) // A kernel without swap has no list.
}

// openArea opens a file or a device without waiting, as it would for a FIFO.
func openArea(system *tool.System, path string) (*os.File, error) {
	return os.OpenFile(system.Path(path), os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// holdsSwap reports whether a file or a device has the signature of swap. One with a hibernated system has another.
func holdsSwap(system *tool.System, path string) (bool, error) {
	const signature = "SWAPSPACE2"
	file, err := openArea(system, path)
	if err != nil {
		return false, err
	}
	defer file.Close()
	found := make([]byte, len(signature))
	_, err = file.ReadAt(found, int64(os.Getpagesize()-len(signature)))
	if errors.Is(err, io.EOF) {
		return false, nil
	}
	return string(found) == signature, err
}

// isBlank reports whether a device has only zeros at both ends, where file systems, partition tables and arrays have their marks.
func isBlank(system *tool.System, path string) (bool, error) {
	file, err := openArea(system, path)
	if err != nil {
		return false, err
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil || size < minSize {
		return false, err
	}
	end := make([]byte, minSize)
	for _, offset := range []int64{0, size - minSize} {
		_, err := file.ReadAt(end, offset)
		if err != nil || bytes.Count(end, []byte{0}) != len(end) {
			return false, err
		}
	}
	return true, nil
}

// hasHoles reports whether a file takes less room than its size, which the kernel refuses in a swap file.
func hasHoles(info fs.FileInfo) bool { return info.Sys().(*syscall.Stat_t).Blocks*512 < info.Size() }

func isBlockDevice(info fs.FileInfo) bool { return info.Mode().Type() == fs.ModeDevice }
