package plugin

import (
	"bufio"
	"bytes"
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

const (
	// maxMessage is the length of the longest line that a plugin may answer with.
	maxMessage = 256 << 20
	// maxExcerpt is how much of what a plugin printed goes with its failure.
	maxExcerpt = 8 << 10
)

// process is a plugin's one process for a run. It starts at the first call, and is not started again if it fails.
type process struct {
	name, path, dir string
	env             []string

	// mu allows one call at a time.
	mu    sync.Mutex
	cmd   *exec.Cmd
	stdin io.WriteCloser
	lines chan []byte
	// exited is closed once the process, and all that it started, are gone.
	exited chan struct{}
	stderr proc.Tail
	// failure is set once it can answer no more. Its message goes on from the plugin's name.
	failure *modules.Failure
}

// warm starts the process ahead of its first call.
func (p *process) warm() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.start()
}

func (p *process) start() {
	if p.cmd != nil || p.failure != nil {
		return
	}
	if err := p.launch(); err != nil {
		p.failure = &modules.Failure{Message: "cannot start: " + err.Error(), Untouched: true}
	}
}

// launch runs the executable, with one goroutine that waits for its end and one that reads its lines.
func (p *process) launch() error {
	p.stderr.Limit = maxExcerpt
	stdout, itsStdout, err := os.Pipe()
	if err != nil {
		return err
	}
	defer itsStdout.Close()
	cmd := &exec.Cmd{
		Path:        p.path,
		Args:        []string{p.path},
		Dir:         p.dir,
		Env:         p.env,
		Stdout:      itsStdout,
		Stderr:      &p.stderr,
		WaitDelay:   200 * time.Millisecond,
		SysProcAttr: proc.Detached(),
	}
	stdin, err := cmd.StdinPipe()
	if err != nil {
		stdout.Close()
		return err
	}
	release, err := proc.Start(cmd, proc.Orphan{Signal: syscall.SIGKILL})
	if err != nil {
		stdout.Close()
		return err
	}
	p.cmd = cmd
	p.stdin = stdin
	p.lines = make(chan []byte)
	p.exited = make(chan struct{})
	go func() {
		_ = cmd.Wait() // Its state says how it ended.
		// A child that is left would keep the pipe open.
		p.signal(syscall.SIGKILL)
		release()
		close(p.exited)
	}()
	go p.readLines(stdout)
	return nil
}

func (p *process) readLines(stdout *os.File) {
	defer close(p.lines)
	defer stdout.Close()
	scanner := bufio.NewScanner(stdout)
	scanner.Buffer(make([]byte, 256<<10), maxMessage)
	for scanner.Scan() {
		p.lines <- bytes.Clone(scanner.Bytes())
	}
}

// signal signals the process and all that it started, which may be gone already.
func (p *process) signal(s syscall.Signal) {
	_ = syscall.Kill(-p.cmd.Process.Pid, s)
}

// stop ends the process and all that it started, after it has had grace to end by itself.
func (p *process) stop(grace time.Duration) {
	if p.cmd == nil {
		return
	}
	_ = p.stdin.Close() // It may be gone.
	select {
	case <-p.exited:
	case <-time.After(grace):
		p.signal(syscall.SIGKILL)
		<-p.exited
	}
}

func (p *process) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stop(2 * time.Second)
}

// fail ends the process for good. What it last printed goes with the failure, as the output of a program does.
func (p *process) fail(format string, args ...any) error {
	p.stop(0)
	p.failure = &modules.Failure{
		Message: fmt.Sprintf(format, args...),
		Mixed:   true,
		Output:  strings.TrimSpace(string(p.stderr.Bytes())),
	}
	return &pluginError{plugin: p.name, cause: p.failure}
}

// call sends a request and waits for its answer, as long as the plugin is never silent for longer than limit.
func call[T any](ctx context.Context, p *process, request sdk.Request, limit time.Duration) (result T, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if ctx.Err() != nil {
		return result, &modules.Failure{Message: context.Cause(ctx).Error(), NotStarted: true, Untouched: true}
	}
	p.start()
	if p.failure != nil {
		return result, &pluginError{plugin: p.name, cause: modules.Untouched(p.failure)}
	}
	request.Protocol = sdk.Protocol
	go func() {
		// If the request cannot be written, no answer comes, and that is reported.
		_, _ = p.stdin.Write(append(modules.JSON(request), '\n'))
	}()
	silence := time.NewTimer(limit)
	interrupted := ctx.Done()
	defer silence.Stop()
	var forced <-chan struct{}
	for {
		select {
		case <-silence.C:
			return result, p.fail("gave no answer for %s", limit)
		case <-interrupted:
			interrupted = nil
			interrupt, ok := errors.AsType[*proc.Interrupt](context.Cause(ctx))
			if ok {
				p.signal(interrupt.Signal)
				forced = interrupt.Force
			}
		case <-forced:
			return result, p.fail("was killed, as the run was interrupted")
		case line, open := <-p.lines:
			if !open {
				p.stop(time.Second)
				return result, p.fail("ended without an answer (%s)", p.cmd.ProcessState)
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

// decode reads one line of a plugin. A line that breaks the protocol ends the process.
func decode[T any](p *process, line []byte) (sdk.Reply[T], error) {
	var reply sdk.Reply[T]
	err := json.Unmarshal(line, &reply)
	protocol := reply.Protocol
	if err != nil {
		// The answer of another protocol need not fit Reply.
		protocol = cmp.Or(protocolOf(line), protocol)
	}
	switch {
	case protocol != 0 && protocol != sdk.Protocol:
		return reply, p.fail("speaks protocol %d, and this trueup speaks %d", protocol, sdk.Protocol)
	case err != nil:
		return reply, p.failOnLine(line, err)
	case protocol == 0:
		return reply, p.failOnLine(line, errors.New("it has no `protocol`"))
	case reply.Error != "":
		return reply, &refusal{plugin: p.name, message: reply.Error}
	}
	return reply, nil
}

// protocolOf gives the protocol that a line names, or zero.
func protocolOf(line []byte) int {
	var version struct {
		Protocol int `json:"protocol"`
	}
	_ = json.Unmarshal(line, &version) // The caller has a fuller error.
	return version.Protocol
}

// failOnLine is fail for a line that is no answer. The line and its fault join the failure's output.
func (p *process) failOnLine(line []byte, fault error) error {
	err := p.fail("printed something that is no answer")
	excerpt := line[:min(len(line), maxExcerpt)]
	p.failure.Output = strings.TrimSpace(fmt.Sprintf("%s\nits standard output: %s\n%v", p.failure.Output, excerpt, fault))
	return err
}
