package proc

import "syscall"

// Detached starts a program in a session of its own. Unless orphaned is zero, it gets that signal if this process is killed.
func Detached(orphaned syscall.Signal) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: orphaned}
}
