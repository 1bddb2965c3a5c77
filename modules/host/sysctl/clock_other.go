//go:build !linux

package sysctl

// ticksPerSecond is a rate at which nothing is rounded. Only Linux has /proc/sys.
func ticksPerSecond() int64 { return 1000 }
