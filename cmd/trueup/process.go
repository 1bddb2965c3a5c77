package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"os/user"
	"path/filepath"
	"syscall"

	"github.com/trueup-dev/trueup/modules/lib/proc"
)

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
