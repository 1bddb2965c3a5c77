package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"os/user"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"sync"
	"syscall"

	"github.com/trueup-dev/trueup/modules/lib/proc"
)

var collectionDelayed sync.Once

// delayCollection puts off the first garbage collection until the heap is about what the state files at paths will take:
// from 32 to 400 MiB. Most of what a load allocates stays in use, so earlier collections only cost time; and later
// ones come sooner than usual, since a large state's heap is large. The largest states pay some time for a lower peak.
func delayCollection(paths []string) {
	if os.Getenv("GOGC") != "" {
		return
	}
	collectionDelayed.Do(func() {
		const heapPerByte, firstGoal = 40, 4 << 20 // the runtime's first goal is for a percentage of 100
		const largest = 400 << 20
		var heap int64
		for _, path := range paths {
			info, err := os.Stat(path)
			if err == nil {
				heap += heapPerByte * info.Size()
			}
		}
		debug.SetGCPercent(int(100 * min(max(heap, 32<<20), largest) / firstGoal))
		later := 65
		if heap > largest {
			later = 35
		}
		runtime.AddCleanup(new([32]byte), func(percent int) { debug.SetGCPercent(percent) }, later)
	})
}

// interruptible ends a context at the first signal. A second one kills the programs that are still running.
func interruptible(parent context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(parent)
	signals := make(chan os.Signal, 2)
	force := make(chan struct{})
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		if first, ok := (<-signals).(syscall.Signal); ok {
			cancel(&proc.Interrupt{Signal: first, Force: force})
			<-signals
			close(force)
			signal.Stop(signals)
		}
	}()
	return ctx, func() {
		signal.Stop(signals)
		close(signals)
		cancel(nil)
	}
}

// homes are the folders of the journal and of the cache.
type homes struct{ state, cache string }

func directories() (homes, error) {
	state, stateErr := directory("TRUEUP_STATE_DIR", "/var/lib", "XDG_STATE_HOME", ".local/state")
	cache, cacheErr := directory("TRUEUP_CACHE_DIR", "/var/cache", "XDG_CACHE_HOME", ".cache")
	return homes{state: state, cache: cache}, errors.Join(stateErr, cacheErr)
}

func directory(override, system, xdg, inHome string) (string, error) {
	dir := os.Getenv(override)
	if dir != "" {
		return filepath.Abs(dir)
	}
	if os.Geteuid() == 0 {
		return filepath.Join(system, "trueup"), nil
	}
	home := os.Getenv("HOME")
	if home == "" && os.Getenv(xdg) == "" {
		account, err := user.Current()
		if err != nil {
			return "", errors.New("there is no home folder; set " + override)
		}
		home = account.HomeDir
	}
	return filepath.Abs(filepath.Join(cmp.Or(os.Getenv(xdg), filepath.Join(home, inHome)), "trueup"))
}
