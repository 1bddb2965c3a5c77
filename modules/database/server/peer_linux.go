package server

import (
	"fmt"
	"net"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// dialAs connects to a socket with another effective uid, which the kernel records for the server to ask about.
// Only one thread changes its uid, and nothing else runs on it meanwhile.
func dialAs(uid int, dial func() (net.Conn, error)) (conn net.Conn, err error) {
	own := os.Geteuid()
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		if err = setThreadUID(uid); err == nil {
			conn, err = dial()
		}
		// A thread that stays locked ends with its goroutine. That is the last resort, since
		// the end of a thread sends the parent-death signal to the programs that it once started.
		if setThreadUID(own) == nil {
			runtime.UnlockOSThread()
		}
	}()
	<-done
	return conn, err
}

// setThreadUID makes the system call itself, because the library's wrapper changes every thread.
func setThreadUID(uid int) error {
	const unchanged = ^uintptr(0)
	_, _, errno := unix.RawSyscall(unix.SYS_SETRESUID, unchanged, uintptr(uid), unchanged)
	if errno != 0 {
		return fmt.Errorf("cannot take the uid %d for peer authentication: %w", uid, errno)
	}
	return nil
}
