// Package parallel runs the steps of a loop on several goroutines.
package parallel

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
)

// Each calls step with each number below n, starting them in order, on up to
// workers goroutines. A panic in a step reaches the caller, who can recover it.
func Each(n, workers int, step func(i int)) {
	if n == 1 || workers <= 1 {
		for i := range n {
			step(i)
		}
		return
	}
	var next atomic.Int64
	var panicked atomic.Pointer[string]
	var group sync.WaitGroup
	for range min(n, workers) {
		group.Go(func() {
			defer func() {
				cause := recover()
				if cause != nil {
					panicked.Store(new(fmt.Sprintf("%v\n%s", cause, debug.Stack())))
				}
			}()
			for {
				i := int(next.Add(1)) - 1
				if i >= n {
					return
				}
				step(i)
			}
		})
	}
	group.Wait()
	cause := panicked.Load()
	if cause != nil {
		panic(*cause)
	}
}

// Chunks is Each for steps that only compute, and are too small to hand out one at a time.
func Chunks(n int, step func(i int)) {
	const size = 64
	Each((n+size-1)/size, runtime.GOMAXPROCS(0), func(chunk int) {
		for i := chunk * size; i < min(n, (chunk+1)*size); i++ {
			step(i)
		}
	})
}
