package main

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

func thp(n int64) {
	if os.Getenv("THP") == "" {
		return
	}
	b := make([]byte, n)
	unix.Madvise(b, unix.MADV_HUGEPAGE)
	b = nil
	runtime.GC()
}
func gc1() {
	if os.Getenv("GC1") != "" {
		runtime.GC()
	}
}
