// Package proc runs programs so that they cannot prompt, outlive their time limit or flood memory.
package proc

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Command is a program to run.
type Command struct {
	Argv []string
	Dir  string
	// Env holds NAME=VALUE entries that are added to this process's own.
	Env   []string
	Stdin []byte
	// As is the user to run as, if not this process's own. That user can read the
	// program's environment, so it inherits only PATH and the locale.
	As *syscall.Credential
	// Orphaned, if set, is sent to the program and its children if this process is killed. Without it they are left to finish.
	Orphaned syscall.Signal
	// Limit is how many bytes are kept of each stream. The default is 1 MiB.
	Limit int
}

func (c Command) environment() []string {
	inherited := os.Environ()
	if c.As != nil {
		inherited = slices.DeleteFunc(inherited, func(entry string) bool { return !isHarmless(entry) })
	}
	return append(inherited, c.Env...)
}

// isHarmless reports whether an entry of the environment is one that any user may see.
func isHarmless(entry string) bool {
	name, _, _ := strings.Cut(entry, "=")
	return name == "PATH" || name == "LANG" || name == "TZ" || strings.HasPrefix(name, "LC_")
}

// Result is what a program did.
type Result struct {
	Stdout, Stderr []byte
	ExitCode       int
	// Truncated is set if the start of Stdout was dropped.
	Truncated bool
}

// Output is what the program printed, for a person to read.
func (r Result) Output() string {
	return strings.TrimSpace(strings.TrimRight(string(r.Stdout), "\n") + "\n" + string(r.Stderr))
}

// Value is printed text as a value: a single line loses its line ending, and several lines stay whole.
func Value(printed []byte) string {
	text := string(printed)
	line, ok := strings.CutSuffix(text, "\n")
	if ok && !strings.Contains(line, "\n") {
		return strings.TrimSuffix(line, "\r")
	}
	return text
}

// StartError says that a program never ran.
type StartError struct {
	Program string
	Err     error
}

func (e *StartError) Error() string { return fmt.Sprintf("cannot start %s: %v", e.Program, e.Err) }
func (e *StartError) Unwrap() error { return e.Err }

// Interrupt is the cause of a context that a signal ended. Running programs
// get that signal, and are waited for until Force is closed or their time is up.
type Interrupt struct {
	Signal syscall.Signal
	Force  <-chan struct{}
}

func (i *Interrupt) Error() string { return "the run was interrupted" }

// grace is how long a program that ran out of time has between SIGTERM and SIGKILL.
const grace = 2 * time.Second

// Run runs a program in a session of its own. An exit code other than zero is
// no error; not starting, being killed and running out of time are.
func Run(ctx context.Context, c Command) (Result, error) {
	if ctx.Err() != nil {
		return Result{}, &StartError{c.Argv[0], context.Cause(ctx)}
	}
	stdout := &Tail{Limit: cmp.Or(c.Limit, 1<<20)}
	stderr := &Tail{Limit: cmp.Or(c.Limit, 1<<20)}
	cmd := &exec.Cmd{
		Args:        c.Argv,
		Dir:         c.Dir,
		Env:         c.environment(),
		Stdout:      stdout,
		Stderr:      stderr,
		SysProcAttr: Detached(),
		// A daemon that the program leaves behind may hold the pipes for ever.
		WaitDelay: time.Second,
	}
	cmd.SysProcAttr.Credential = c.As
	if c.Stdin != nil {
		cmd.Stdin = bytes.NewReader(c.Stdin)
	}
	program, err := find(c)
	if err != nil {
		return Result{}, &StartError{Program: c.Argv[0], Err: err}
	}
	cmd.Path = program
	release, err := Start(cmd, Orphan{Signal: c.Orphaned, Grace: timeLeft(ctx)})
	if err != nil {
		return Result{}, &StartError{Program: c.Argv[0], Err: withoutPath(err)}
	}
	defer release()
	exited := make(chan struct{})
	stop := context.AfterFunc(ctx, func() { end(ctx, cmd.Process.Pid, exited) })
	_ = cmd.Wait() // The state below says all that matters.
	close(exited)
	signalled := !stop()
	result := Result{
		Stdout:    stdout.Bytes(),
		Stderr:    stderr.Bytes(),
		ExitCode:  cmd.ProcessState.ExitCode(),
		Truncated: stdout.Cut(),
	}
	_, interrupted := errors.AsType[*Interrupt](context.Cause(ctx))
	// A program that an interrupt has let finish its work has succeeded.
	finished := interrupted && result.ExitCode == 0
	if signalled && !finished {
		endChildren(cmd.Process.Pid)
		return result, context.Cause(ctx)
	}
	status := cmd.ProcessState.Sys().(syscall.WaitStatus)
	if status.Signaled() {
		return result, fmt.Errorf("%s was ended by a signal (%v)", c.Argv[0], status.Signal())
	}
	return result, nil
}

func withoutPath(err error) error {
	pathErr, ok := errors.AsType[*fs.PathError](err)
	if ok {
		return pathErr.Err
	}
	return err
}

// end signals a program's process group, and kills it if it does not exit in time.
func end(ctx context.Context, pid int, exited <-chan struct{}) {
	signal := syscall.SIGTERM
	wait := grace
	var force <-chan struct{}
	interrupt, ok := errors.AsType[*Interrupt](context.Cause(ctx))
	if ok {
		signal = interrupt.Signal
		force = interrupt.Force
		deadline, ok := ctx.Deadline()
		if ok {
			wait = time.Until(deadline)
		}
	}
	_ = syscall.Kill(-pid, signal) // The group may be gone already.
	select {
	case <-exited:
		return
	case <-force:
	case <-time.After(wait):
	}
	_ = syscall.Kill(-pid, syscall.SIGKILL)
}

// endChildren ends what is left of the group of a program that was cut short, so that the next run does not meet it.
func endChildren(pid int) {
	const poll = 20 * time.Millisecond
	err := syscall.Kill(-pid, syscall.SIGTERM)
	for waited := time.Duration(0); err == nil && waited < grace; waited += poll {
		time.Sleep(poll)
		err = syscall.Kill(-pid, 0)
	}
	if err == nil {
		_ = syscall.Kill(-pid, syscall.SIGKILL) // The group may be gone by now.
	}
}

// timeLeft is how long a program may still run.
func timeLeft(ctx context.Context) time.Duration {
	deadline, ok := ctx.Deadline()
	if !ok {
		return time.Hour
	}
	return max(time.Until(deadline), grace)
}
