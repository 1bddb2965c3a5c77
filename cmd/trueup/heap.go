package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"sync"
)

// The heap may reach this much before its first collection.
const (
	heapPerStateByte = 40
	leastFirstHeap   = 32 << 20
	mostFirstHeap    = 400 << 20
)

var heapPrepared sync.Once

// prepareHeap puts off the first garbage collection until the heap is about what the state files at paths will take.
// Most of what a load allocates stays in use, so earlier collections only cost time. A GOGC of the user's is left alone.
func prepareHeap(paths []string) {
	if os.Getenv("GOGC") == "" {
		heapPrepared.Do(func() { expectHeap(heapPerStateByte * totalSize(paths)) })
	}
}

func expectHeap(expected int) {
	const runtimeGoal = 4 << 20 // that of a small heap, at a percentage of 100
	first := min(max(expected, leastFirstHeap), mostFirstHeap)
	debug.SetGCPercent(100 * (first / runtimeGoal))

	// Later collections come sooner than usual, since the heap is large. The largest states pay some time for a lower peak.
	later := 65
	if expected > mostFirstHeap {
		later = 35
	}
	runtime.AddCleanup(new([32]byte), func(percent int) { debug.SetGCPercent(percent) }, later)
}

func totalSize(paths []string) int {
	total := 0
	for _, path := range paths {
		info, err := os.Stat(path)
		if err == nil { // the load reports it
			total += int(info.Size())
		}
	}
	return total
}
