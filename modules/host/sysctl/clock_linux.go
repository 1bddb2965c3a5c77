package sysctl

import (
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// ticksPerSecond is the kernel's HZ. The coarse clock advances once in each tick.
var ticksPerSecond = sync.OnceValue(func() int64 {
	var resolution unix.Timespec
	err := unix.ClockGetres(unix.CLOCK_MONOTONIC_COARSE, &resolution)
	tick := resolution.Nano()
	if err != nil || tick == 0 {
		return 1000 // At this rate nothing is rounded.
	}
	nearest := (int64(time.Second) + tick/2) / tick
	return max(nearest, 1)
})
