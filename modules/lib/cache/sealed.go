package cache

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"time"
	"unsafe"

	"github.com/trueup-dev/trueup/modules/lib/durable"
)

// keepSealed is how long a file stays after it was last written. One that is still in use is then made again.
const keepSealed = 30 * 24 * time.Hour

// PutSealed keeps bytes that only this very program file is to read back, in a folder of their like. It removes the old ones there.
func PutSealed(path string, data []byte) error {
	sum, err := seal(data)
	if err != nil {
		return err
	}
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	removeOld(dir)
	return durable.WriteCached(path, append(data, sum...))
}

// GetSealed reads what PutSealed has kept. It is empty if that is missing or damaged, or another program has written it.
func GetSealed(path string) string {
	file, err := os.ReadFile(path)
	if err != nil || len(file) <= crc32.Size {
		return ""
	}
	data, kept := file[:len(file)-crc32.Size], file[len(file)-crc32.Size:]
	sum, err := seal(data)
	if err != nil || !bytes.Equal(sum, kept) {
		return ""
	}
	return unsafe.String(&data[0], len(data)) // Nothing else has these bytes, so they never change.
}

// seal is a checksum of some bytes together with the identity of the running program's file. It guards against accidents
// only, since nobody else can write in the cache.
func seal(data []byte) ([]byte, error) {
	program, err := os.Stat(runningProgram())
	if err != nil {
		return nil, err
	}
	hash := crc32.NewIEEE()
	_, _ = fmt.Fprintln(hash, program.Sys().(*syscall.Stat_t).Ino, program.Size(), program.ModTime().UnixNano()) // a hash takes it all
	hash.Write(data)
	return hash.Sum(nil), nil
}

// runningProgram leads to the program's file. On Linux it does so even if an upgrade has just replaced that.
func runningProgram() string {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe"
	}
	path, _ := os.Executable() // without one, nothing is kept
	return path
}

func removeOld(dir string) {
	entries, _ := os.ReadDir(dir) // what stays takes only room
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && time.Since(info.ModTime()) > keepSealed {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}
