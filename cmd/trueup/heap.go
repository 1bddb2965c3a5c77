package main

import (
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
)

// The program may take this much memory before its first garbage collection.
const (
	memoryPerStateByte = 40
	leastFirstLimit    = 40 << 20
	mostFirstLimit     = 400 << 20
)

var collectionDelayed sync.Once

// delayCollection puts off the first collection until the heap is about what the state files at paths will take. Most of
// what a load allocates stays in use, so earlier collections only cost time. The user's own settings are left alone.
func delayCollection(paths []string) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	collectionDelayed.Do(func() { collectFirstAt(memoryPerStateByte * totalSize(paths)) })
}

func collectFirstAt(expected int64) {
	// Later collections come sooner than usual, since the heap is large. The largest states pay some time for a lower peak.
	laterPercent := 65
	if expected > mostFirstLimit {
		laterPercent = 25
	}
	// A cleanup may miss a collection. Under a limit the next one then comes soon, where a large percentage would multiply the heap.
	debug.SetMemoryLimit(min(max(expected, leastFirstLimit), mostFirstLimit))
	debug.SetGCPercent(-1)
	runtime.AddCleanup(new([32]byte), collectAsUsual, laterPercent)
}

func collectAsUsual(percent int) {
	debug.SetGCPercent(percent)
	debug.SetMemoryLimit(math.MaxInt64)
}

func totalSize(paths []string) int64 {
	var total int64
	for _, path := range paths {
		info, err := os.Stat(path)
		if err == nil { // the load reports a fault
			total += info.Size()
		}
	}
	return total
}
