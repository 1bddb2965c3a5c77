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
	"github.com/trueup-dev/trueup/engine/planfile"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/schema"
	"github.com/trueup-dev/trueup/schema/source"
)

// Agent is a host's end of a push.
type Agent struct {
	Version string
	Runtime engine.Runtime
	// Errands are what a controller may ask for besides a run.
	Errands []Answerer
}

// agent is one conversation of an Agent.
type agent struct {
	wire
	Agent
}

// Serve takes jobs from a controller until that hangs up, and answers each with its report. It changes the working directory to that of a job's files.
func (a Agent) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	conversation := &agent{wire: wire{in: bufio.NewReaderSize(in, 64<<10), out: out}, Agent: a}
	for {
		run := &agentRun{agent: conversation, answers: make(chan *secret), ended: make(chan bool, 1)}
		doc, err := run.serve(ctx)
		if err != nil {
			return conversation.send(message{Fault: err.Error()})
		}
		if err := conversation.send(message{Report: doc}); err != nil {
			return err
		}
		if run.news == nil || !<-run.ended {
			return nil
		}
	}
}

// agentRun is one job. It is the engine.Peers of that.
type agentRun struct {
	*agent
	answers chan *secret
	// news is nil until the run has begun. ended then tells whether the controller has another job.
	news  chan engine.News
	ended chan bool
}

func (a *agentRun) serve(ctx context.Context) (*report.Document, error) {
	order, err := a.takeOrder(ctx)
	if err != nil {
		return nil, errors.Join(err, errLost)
	}
	if order.Job.Undo != nil {
		return a.execute(ctx, order), nil
	}
	// A state keeps its folder, so that what a relative path names is the same from run to run.
	dir := filepath.Join(a.Runtime.CacheDir, "pushed", fmt.Sprintf("%.16x", sha256.Sum256([]byte(order.Job.DefaultName))))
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
	// The folder above it keeps others out.
	if err := os.Chmod(dir, os.FileMode(order.Mode)|0o700); err != nil {
		return nil, err
	}
	here := filepath.Join(dir, order.Dir)
	if err := errors.Join(os.MkdirAll(here, 0o755), os.Chdir(here)); err != nil {
		return nil, err
	}
	return a.execute(ctx, order), nil
}

// takeOrder greets the controller, and answers its questions until it sends a job.
func (a *agent) takeOrder(ctx context.Context) (*order, error) {
	reply := message{Hello: &hello{Version: a.Version, Journal: journalID(a.Runtime.StateDir)}}
	for {
		if err := a.send(reply); err != nil {
			return nil, err
		}
		m, err := a.receive()
		switch {
		case err != nil || m.Order != nil:
			return m.Order, err
		case m.Errand != nil:
			reply = message{Answer: a.runErrand(ctx, m.Errand)}
		case m.Gather != nil:
			reply = message{Facts: gather(m.Gather)}
		default:
			return nil, errors.New("the controller has sent no job")
		}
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

func (a *agentRun) execute(ctx context.Context, order *order) *report.Document {
	job := order.Job
	a.news = make(chan engine.News, order.Imports)
	ctx = a.listen(ctx)
	rt := a.Runtime
	rt.ReadSecret = a.askSecret
	rt.Peers = a
	rt.Saved = func(plan *planfile.Plan) error { return a.send(message{Plan: plan}) }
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
func (a *agentRun) listen(parent context.Context) context.Context {
	ctx, cancel := context.WithCancelCause(parent)
	force := make(chan struct{})
	kill := sync.OnceFunc(func() { close(force) })
	go func() {
		defer close(a.answers)
		for {
			m, err := a.receive()
			switch {
			case err != nil || m.Next:
				cancel(&proc.Interrupt{Force: force})
				a.ended <- m.Next
				return
			case m.News != nil:
				a.news <- *m.News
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
func (a *agentRun) askSecret(_ context.Context, s *schema.Secret, _ time.Duration) (string, error) {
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

func (a *agentRun) Hear() <-chan engine.News { return a.news }

func (a *agentRun) Tell(news engine.News) {
	_ = a.send(message{News: &news}) // listen sees a lost connection
}

func (a *agentRun) Idle(heard int) {
	_ = a.send(message{Idle: &heard}) // listen sees a lost connection
}
