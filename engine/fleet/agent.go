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
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"github.com/trueup-dev/trueup/engine"
	"github.com/trueup-dev/trueup/engine/pack"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/schema"
	"github.com/trueup-dev/trueup/schema/source"
)

// agent is a host's end of a push. It lives for one run.
type agent struct {
	wire
	version string
	runtime engine.Runtime
	answers chan *secret
}

// Serve takes one job from a controller, runs it, and answers with its report. It changes the working directory to that of the job's files.
func Serve(ctx context.Context, in io.Reader, out io.Writer, version string, rt engine.Runtime) error {
	a := &agent{
		wire:    wire{in: bufio.NewReaderSize(in, 64<<10), out: out},
		version: version,
		runtime: rt,
		answers: make(chan *secret),
	}
	doc, err := a.serve(ctx)
	if err != nil {
		return a.send(message{Fault: err.Error()})
	}
	return a.send(message{Report: doc})
}

func (a *agent) serve(ctx context.Context) (*report.Document, error) {
	order, err := a.takeOrder()
	if err != nil {
		return nil, errors.Join(err, errLost)
	}
	// A state keeps its folder, so that what a relative path names is the same from run to run.
	dir := filepath.Join(a.runtime.CacheDir, "pushed", fmt.Sprintf("%.16x", sha256.Sum256([]byte(order.Job.DefaultName))))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock, refusal := lockFolder(ctx, dir, time.Duration(order.Job.LockWait))
	if refusal != nil {
		return refusal, nil
	}
	defer lock.Close()
	if err := a.receiveFiles(ctx, dir, order.Files); err != nil {
		return nil, err
	}
	if err := os.Chdir(dir); err != nil {
		return nil, err
	}
	return a.execute(a.listen(ctx), order.Job), nil
}

// takeOrder greets the controller, and tells it the facts that it asks for until it sends a job.
func (a *agent) takeOrder() (*order, error) {
	reply := message{Hello: &hello{Version: a.version}}
	for {
		if err := a.send(reply); err != nil {
			return nil, err
		}
		m, err := a.receive()
		switch {
		case err != nil || m.Order != nil:
			return m.Order, err
		case m.Gather == nil:
			return nil, errors.New("the controller has sent no job")
		}
		reply = message{Facts: gather(m.Gather)}
	}
}

// lockFolder gives the lock, or the report of a run that cannot have it.
func lockFolder(ctx context.Context, dir string, wait time.Duration) (*flock.Flock, *report.Document) {
	lock := flock.New(dir + ".lock")
	ctx, cancel := context.WithTimeout(ctx, wait+time.Second)
	defer cancel()
	if _, err := lock.TryLockContext(ctx, 50*time.Millisecond); err != nil {
		holder, _ := os.ReadFile(lock.Path()) // it may be just starting
		message := fmt.Sprintf("another run of this state holds the lock: %s; --lock-wait waits for it", holder)
		return nil, &report.Document{Problems: []source.Problem{{Message: message}}}
	}
	holder := fmt.Appendf(nil, "pid %d, since %s", os.Getpid(), time.Now().Format(time.RFC3339))
	_ = os.WriteFile(lock.Path(), holder, 0o600) // it only names the holder
	return lock, nil
}

func (a *agent) receiveFiles(ctx context.Context, dir string, entries []pack.Entry) error {
	folder, err := pack.OpenFolder(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	needed, err := folder.Prepare(ctx, entries)
	if err != nil {
		return err
	}
	names := make([]string, len(needed))
	for i, e := range needed {
		names[i] = e.Path
	}
	if err := a.send(message{Need: &names}); err != nil {
		return err
	}
	for _, e := range needed {
		if err := folder.Put(ctx, e, a.in); err != nil {
			return err
		}
	}
	return nil
}

func (a *agent) execute(ctx context.Context, job engine.Job) *report.Document {
	rt := a.runtime
	rt.ReadSecret = a.askSecret
	rt.Live = report.NewLive(job.Title(), report.Relay(a.sendProgress))
	defer rt.Live.Close()
	doc, _ := engine.Execute(ctx, job, rt) // the report says it all
	denied := slices.ContainsFunc(doc.Resources, func(r report.Resource) bool { return r.Denied })
	if denied && os.Geteuid() != 0 {
		doc.Notices = append(doc.Notices, "the run was not root's; --sudo, or ansible_become in the inventory, makes it so")
	}
	return doc
}

// listen takes the controller's messages during the run. If the connection
// drops, the run is interrupted with no signal, so that the steps in flight finish.
func (a *agent) listen(parent context.Context) context.Context {
	ctx, cancel := context.WithCancelCause(parent)
	force := make(chan struct{})
	kill := sync.OnceFunc(func() { close(force) })
	go func() {
		defer close(a.answers)
		for {
			m, err := a.receive()
			switch {
			case err != nil:
				cancel(&proc.Interrupt{Force: force})
				return
			case m.Secret != nil:
				a.answers <- m.Secret
			case m.Signal == int(syscall.SIGKILL):
				kill()
			case m.Signal != 0:
				cancel(&proc.Interrupt{Signal: syscall.Signal(m.Signal), Force: force})
			}
		}
	}()
	return ctx
}

// askSecret is the secrets.Reader that asks the controller, which has its own time limit.
func (a *agent) askSecret(_ context.Context, s *schema.Secret, _ time.Duration) (string, error) {
	if err := a.send(message{Ask: s.Name}); err != nil {
		return "", errLost
	}
	answer := <-a.answers
	switch {
	case answer == nil:
		return "", errLost
	case answer.Error != "":
		return "", errors.New(answer.Error)
	}
	return answer.Value, nil
}

func (a *agent) sendProgress(text string) {
	_ = a.send(message{Progress: text}) // listen sees a lost connection
}
