package main

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// useHugePages asks the kernel to back the next bytes of the heap with huge pages, since faulting in small ones takes a
// sixth of a large run. Many systems give them only when asked. The advice outlasts the block, whose room is used again.
func useHugePages(size int) {
	_ = unix.Madvise(make([]byte, size), unix.MADV_HUGEPAGE) // a kernel without them is only slower
	runtime.GC()
}
