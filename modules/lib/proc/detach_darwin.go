package proc

import "syscall"

// Detached starts a program in a session of its own. macOS cannot signal it if this process is killed.
func Detached(syscall.Signal) *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
