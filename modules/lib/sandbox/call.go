package sandbox

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os/exec"
	"syscall"
	"time"

	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// request is the job of an init process: a command, changes, or neither. Messages are in gob, since paths need not be UTF-8.
type request struct {
	Layout   layout
	Command  *proc.Command
	WorkDir  string
	Deadline time.Time
	Changes  []Change
}

// stop follows a request when the caller's context ends. A second one forces an interrupt.
type stop struct {
	// Signal is set if the cause is a proc.Interrupt.
	Signal syscall.Signal
}

// reply is the outcome of a request.
type reply struct {
	Result proc.Result
	// Error is the text of a failure. Errno and NotFound keep the causes that callers test for.
	Error    string
	Errno    syscall.Errno
	NotFound bool
	// NotStarted is set if the failure came before the program ran, and Stopped if it is the end of the context.
	NotStarted, Stopped bool
}

// initError is a failure in the init process.
type initError struct {
	text  string
	cause error
}

func (e initError) Error() string { return e.text }
func (e initError) Unwrap() error { return e.cause }

func (r reply) err(ctx context.Context) error {
	switch {
	case r.Stopped:
		<-ctx.Done() // The init process may be the first to see the deadline pass.
		return context.Cause(ctx)
	case r.NotFound:
		return exec.ErrNotFound
	case r.Errno != 0:
		return initError{text: r.Error, cause: r.Errno}
	case r.Error != "":
		return initError{text: r.Error}
	}
	return nil
}

// call has a new init process do a job. When it returns, the namespaces are empty.
func (s *Sandbox) call(ctx context.Context, job request) (reply, error) {
	if s.lock == nil {
		return reply{NotStarted: true}, errClosed
	}
	if ctx.Err() != nil {
		return reply{NotStarted: true}, context.Cause(ctx)
	}
	job.Layout = s.layout
	job.Deadline, _ = ctx.Deadline()
	var output bytes.Buffer
	complaints := &proc.Tail{Limit: 4 << 10}
	cmd := initCommand()
	cmd.Stdout = &output
	cmd.Stderr = complaints
	// The init process exits when this pipe closes, as it does if this process is killed.
	input, err := cmd.StdinPipe()
	if err != nil {
		return reply{NotStarted: true}, err
	}
	if err := cmd.Start(); err != nil {
		return reply{NotStarted: true}, fmt.Errorf("cannot make namespaces, which takes CAP_SYS_ADMIN: %w", err)
	}
	messages := gob.NewEncoder(input)
	_ = messages.Encode(job) // If the process is gone, its state says why.
	exited := make(chan struct{})
	release := context.AfterFunc(ctx, func() {
		relayStop(ctx, messages, exited)
		_ = cmd.Process.Kill() // It has nearly always exited by now.
	})
	_ = cmd.Wait() // The answer, or else the state, says all that matters.
	close(exited)
	release()
	var answer reply
	err = gob.NewDecoder(&output).Decode(&answer)
	switch {
	case err == nil:
		return answer, answer.err(ctx)
	case ctx.Err() != nil:
		return reply{}, context.Cause(ctx)
	}
	return reply{}, fmt.Errorf("the sandbox ended without an answer (%v): %s", cmd.ProcessState, bytes.TrimSpace(complaints.Bytes()))
}

// patience is longer than proc.Run takes to end a program. An init process that needs more is stuck in a system call.
const patience = 6 * time.Second

// relayStop passes the end of a context on, and returns when the init process has exited or has had its time.
func relayStop(ctx context.Context, messages *gob.Encoder, exited <-chan struct{}) {
	var message stop
	var force <-chan struct{}
	wait := patience
	if interrupt, ok := errors.AsType[*proc.Interrupt](context.Cause(ctx)); ok {
		message.Signal = interrupt.Signal
		force = interrupt.Force
		deadline, _ := ctx.Deadline()
		wait += max(time.Until(deadline), 0)
	}
	for {
		_ = messages.Encode(message) // The process may be gone already.
		select {
		case <-force:
			force = nil
			wait = patience
		case <-exited:
			return
		case <-time.After(wait):
			return
		}
	}
}
