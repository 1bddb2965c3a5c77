package fleet

import (
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/trueup-dev/trueup/engine/pack"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/schema"
)

// Agent is a host's end of a push. It lives for one run.
type Agent struct {
	wire
	secrets chan *secret
}

// Runner runs a job, whose files are in the working directory.
type Runner func(ctx context.Context, agent *Agent, job *Job) *report.Document

// Serve takes one job from a controller, runs it, and answers with its report.
func Serve(ctx context.Context, in io.Reader, out io.Writer, version, cacheDir string, run Runner) error {
	a := &Agent{wire: wire{in: bufio.NewReaderSize(in, 64<<10), out: out}, secrets: make(chan *secret)}
	doc, err := a.serve(ctx, version, cacheDir, run)
	if err != nil {
		return a.send(message{Fault: err.Error()})
	}
	return a.send(message{Report: doc})
}

func (a *Agent) serve(ctx context.Context, version, cacheDir string, run Runner) (*report.Document, error) {
	facts, err := schema.Facts()
	if err == nil {
		err = a.send(message{Hello: &hello{version, facts, os.Geteuid() == 0}})
	}
	var m message
	if err == nil {
		m, err = a.receive()
	}
	if err != nil || m.Job == nil {
		return nil, errors.Join(err, errLost)
	}
	// A state keeps its folder, so that what a relative path names is the same from run to run.
	dir := filepath.Join(cacheDir, "pushed", fmt.Sprintf("%.16x", sha256.Sum256([]byte(m.Job.DefaultName))))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(dir + ".lock")
	waiting, cancel := context.WithTimeout(ctx, time.Duration(m.Job.LockWait)+time.Second)
	defer cancel()
	if _, err := lock.TryLockContext(waiting, 50*time.Millisecond); err != nil {
		holder, _ := os.ReadFile(lock.Path()) // it may be just starting
		message := fmt.Sprintf("another run of this state holds the lock: %s; --lock-wait waits for it", holder)
		return &report.Document{Problems: []schema.Problem{{Message: message}}}, nil //nolint:nilerr // the report says it
	}
	defer lock.Close()
	_ = os.WriteFile(lock.Path(), fmt.Appendf(nil, "pid %d, since %s", os.Getpid(), time.Now().Format(time.RFC3339)), 0o600) // it only names the holder
	if err := errors.Join(a.receiveFiles(ctx, dir, m.Job.Files), os.Chdir(dir)); err != nil {
		return nil, err
	}
	return run(a.listen(ctx), a, m.Job), nil
}

func (a *Agent) receiveFiles(ctx context.Context, dir string, entries []pack.Entry) error {
	folder, err := pack.OpenFolder(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	needed, err := folder.Prepare(ctx, entries)
	names := make([]string, len(needed))
	for i, e := range needed {
		names[i] = e.Path
	}
	if err == nil {
		err = a.send(message{Need: &names})
	}
	for i := 0; err == nil && i < len(needed); i++ {
		err = folder.Put(ctx, needed[i], a.in)
	}
	return err
}

// listen takes the controller's messages during the run. If the connection
// drops, the run is interrupted with no signal, so that the steps in flight finish.
func (a *Agent) listen(parent context.Context) context.Context {
	ctx, cancel := context.WithCancelCause(parent)
	force := make(chan struct{})
	kill := sync.OnceFunc(func() { close(force) })
	go func() {
		defer close(a.secrets)
		for {
			switch m, err := a.receive(); {
			case err != nil:
				cancel(&proc.Interrupt{Force: force})
				return
			case m.Secret != nil:
				a.secrets <- m.Secret
			case m.Signal == int(syscall.SIGKILL):
				kill()
			case m.Signal != 0:
				cancel(&proc.Interrupt{Signal: syscall.Signal(m.Signal), Force: force})
			}
		}
	}()
	return ctx
}

// Secret asks the controller for a secret.
func (a *Agent) Secret(s *schema.Secret) (string, error) {
	if err := a.send(message{Ask: s.Name}); err != nil {
		return "", errLost
	}
	switch answer := <-a.secrets; {
	case answer == nil:
		return "", errLost
	case answer.Error != "":
		return "", errors.New(answer.Error)
	default:
		return answer.Value, nil
	}
}

// Progress tells the controller how the run is going.
func (a *Agent) Progress(text string) {
	_ = a.send(message{Progress: text}) // listen sees a lost connection
}
