package sysctl

import (
	"sync"

	"golang.org/x/sys/unix"
)

// ticksPerSecond is the kernel's HZ. The coarse clock advances once in each tick.
var ticksPerSecond = sync.OnceValue(func() int64 {
	var tick unix.Timespec
	if err := unix.ClockGetres(unix.CLOCK_MONOTONIC_COARSE, &tick); err != nil || tick.Nano() == 0 {
		return 1000 // at which nothing is rounded
	}
	return max((1e9+tick.Nano()/2)/tick.Nano(), 1)
})
