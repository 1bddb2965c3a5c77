package plugin

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/modules/lib/progress"
	"github.com/trueup-dev/trueup/modules/plugin/sdk"
)

const maxMessage = 256 << 20

// process is a plugin's one process for a run. It starts at the first call, and is not started again if it fails.
type process struct {
	name, path, dir string
	env             []string

	mu    sync.Mutex // one call at a time
	cmd   *exec.Cmd
	stdin io.WriteCloser
	lines chan []byte
	// exited is closed once the process, and all that it started, are gone.
	exited chan struct{}
	stderr proc.Tail
	// fault is set once it can answer no more.
	fault *modules.Failure
}

// warm starts the process ahead of its first call.
func (p *process) warm() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.start()
}

func (p *process) start() {
	if p.cmd != nil || p.fault != nil {
		return
	}
	p.stderr.Limit = 8 << 10
	cmd := &exec.Cmd{
		Path: p.path, Args: []string{p.path}, Dir: p.dir, Env: p.env, Stderr: &p.stderr, WaitDelay: 200 * time.Millisecond,
		SysProcAttr: proc.Detached(),
	}
	stdin, errIn := cmd.StdinPipe()
	stdout, its, errOut := os.Pipe()
	cmd.Stdout = its
	defer its.Close()
	release, errStart := proc.Start(cmd, proc.Orphan{Signal: syscall.SIGKILL})
	if err := cmp.Or(errIn, errOut, errStart); err != nil {
		p.fault = &modules.Failure{Message: fmt.Sprintf("the plugin %s cannot start: %v", p.name, err), Untouched: true}
		return
	}
	p.cmd, p.stdin, p.lines, p.exited = cmd, stdin, make(chan []byte), make(chan struct{})
	go func() {
		_ = cmd.Wait()                                      // its state says how it ended
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // a child that is left would keep the pipe open
		release()
		close(p.exited)
	}()
	go func() {
		defer close(p.lines)
		defer stdout.Close()
		scanner := bufio.NewScanner(stdout)
		for scanner.Buffer(make([]byte, 256<<10), maxMessage); scanner.Scan(); {
			p.lines <- append([]byte{}, scanner.Bytes()...)
		}
	}()
}

// stop ends the process and all that it started, after it has had grace to end by itself.
func (p *process) stop(grace time.Duration) {
	if p.cmd == nil {
		return
	}
	_ = p.stdin.Close() // it may be gone
	select {
	case <-p.exited:
	case <-time.After(grace):
		_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL)
		<-p.exited
	}
}

func (p *process) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stop(2 * time.Second)
}

// fail ends the process for good. What it last printed goes with the failure, as the output of a program does.
func (p *process) fail(format string, args ...any) *modules.Failure {
	p.stop(0)
	what := strings.ReplaceAll(fmt.Sprintf(format, args...), "{state}", p.cmd.ProcessState.String())
	p.fault = &modules.Failure{Message: "the plugin " + p.name + " " + what, Mixed: true, Output: strings.TrimSpace(string(p.stderr.Bytes()))}
	return p.fault
}

// call sends a request and waits for its answer, as long as the plugin is never silent for longer than limit.
func call[T any](ctx context.Context, p *process, request sdk.Request, limit time.Duration) (result T, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if ctx.Err() != nil {
		return result, &modules.Failure{Message: context.Cause(ctx).Error(), NotStarted: true, Untouched: true}
	}
	if p.start(); p.fault != nil {
		return result, modules.Untouched(p.fault)
	}
	request.Protocol = sdk.Protocol
	go func() { _, _ = p.stdin.Write(append(modules.JSON(request), '\n')) }() // if it cannot be written, no answer comes
	silence, interrupted := time.NewTimer(limit), ctx.Done()
	defer silence.Stop()
	var forced <-chan struct{}
	for {
		select {
		case <-silence.C:
			return result, p.fail("gave no answer for %s", limit)
		case <-interrupted:
			interrupted = nil
			if interrupt, ok := errors.AsType[*proc.Interrupt](context.Cause(ctx)); ok {
				forced, _ = interrupt.Force, syscall.Kill(-p.cmd.Process.Pid, interrupt.Signal)
			}
		case <-forced:
			return result, p.fail("was killed, as the run was interrupted")
		case line, open := <-p.lines:
			if !open {
				p.stop(time.Second)
				return result, p.fail("ended without an answer ({state})")
			}
			reply, err := decode[T](p, line)
			if err != nil || reply.Progress == nil {
				return reply.Result, err
			}
			silence.Reset(limit)
			progress.Report(progress.For(ctx, reply.Progress.ID), reply.Progress.Status)
		}
	}
}

// refusal is an error that a plugin has given as its answer.
type refusal struct{ plugin, message string }

func (r *refusal) Error() string { return "the plugin " + r.plugin + ": " + r.message }

func decode[T any](p *process, line []byte) (reply sdk.Reply[T], err error) {
	err = json.Unmarshal(line, &reply)
	var version struct {
		Protocol int `json:"protocol"`
	}
	if version.Protocol = reply.Protocol; err != nil {
		_ = json.Unmarshal(line, &version) // a line that has none is rubbish
	}
	switch {
	case version.Protocol != 0 && version.Protocol != sdk.Protocol:
		return reply, p.fail("speaks protocol %d, and this trueup speaks %d", version.Protocol, sdk.Protocol)
	case err != nil || version.Protocol == 0:
		failure := p.fail("printed something that is no answer")
		failure.Output = strings.TrimSpace(fmt.Sprintf("%s\nits standard output: %s\n%v", failure.Output, line[:min(len(line), 8<<10)], cmp.Or(err, errors.New("it has no `protocol`"))))
		return reply, failure
	case reply.Error != "":
		return reply, &refusal{p.name, reply.Error}
	}
	return reply, nil
}
