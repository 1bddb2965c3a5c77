package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/trueup-dev/trueup/engine"
	"github.com/trueup-dev/trueup/engine/journal"
	"github.com/trueup-dev/trueup/engine/pack"
	"github.com/trueup-dev/trueup/engine/planfile"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/engine/secrets"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/modules/lib/progress"
	"github.com/trueup-dev/trueup/schema"
	"github.com/trueup-dev/trueup/schema/facts"
	"github.com/trueup-dev/trueup/schema/source"
)

// readyLimit is how long a host may take to get ready for its run.
const readyLimit = 10 * time.Minute

// hostRun is the controller's end of the run on one host.
type hostRun struct {
	*controller
	*session
	host *Host
	job  engine.Job
	// state is loaded with the host's variables and facts, and pack holds its files.
	state *engine.State
	pack  *pack.Pack
	// seat is set for one machine of a state with several.
	seat *seat
	// saved is the plan that the host has sent.
	saved *planfile.Plan
}

// outcome is what has come of a job on one host: a report, or an error.
type outcome struct {
	doc   *report.Document
	saved *planfile.Plan
	// reached is set if the run may have begun there.
	reached bool
	err     error
}

func (o outcome) succeeded() bool { return o.err == nil && o.doc.Succeeded() }

// runOn runs a job on the host with an index, in a session of its own.
func (c *controller) runOn(ctx context.Context, i int, job engine.Job) outcome {
	if c.unreachable[i] != nil {
		return outcome{err: c.unreachable[i]}
	}
	h := &c.hosts[i]
	if h.Local {
		c.local.Lock()
		defer c.local.Unlock()
	}
	progress.Report(ctx, "connecting")
	s, err := c.connect(ctx, h)
	if err != nil {
		return outcome{err: err}
	}
	r := &hostRun{controller: c, session: s, host: h, job: job}
	result := r.run(ctx, func(ctx context.Context) error {
		if err := r.greet(ctx); err != nil || job.Undo != nil {
			return err
		}
		return r.loadState(ctx)
	})
	complaint := s.hangUp()
	if result.err != nil {
		result.err = explain(result.err, complaint)
	}
	return result
}

// run has the host do the job, once prepare has greeted it and loaded its state.
func (r *hostRun) run(ctx context.Context, prepare func(context.Context) error) outcome {
	// Until the run has begun, an interrupt or a long silence just ends the connection.
	early, cancel := context.WithTimeout(ctx, readyLimit)
	defer cancel()
	keepOpen := context.AfterFunc(early, func() { r.hangUp() })
	var refusal *report.Document
	err := prepare(early)
	if err == nil {
		refusal, err = r.start(early)
	}
	if err != nil || refusal != nil {
		return outcome{doc: refusal, err: cmp.Or(context.Cause(early), err)}
	}
	if !keepOpen() {
		return outcome{err: context.Cause(early)}
	}
	doc, err := r.serve(ctx)
	return outcome{doc: doc, saved: r.saved, reached: true, err: err}
}

// greet starts the program on the host.
func (r *hostRun) greet(ctx context.Context) error {
	if err := r.binaries.start(ctx, &r.wire); err != nil {
		return err
	}
	return r.awaitHello()
}

func (r *hostRun) awaitHello() error {
	m, err := r.receive()
	if err != nil {
		return err
	}
	if m.Hello == nil || m.Hello.Version != r.Version {
		return fmt.Errorf("the program for its platform is not version %s", r.Version)
	}
	r.journal = m.Hello.Journal
	return nil
}

// loadState loads the state with the facts that the host tells.
func (r *hostRun) loadState(ctx context.Context) error {
	if err := r.ask(r.standIn.own); err != nil {
		return err
	}
	r.state = r.load(ctx, r.host, r.fact, func(host string) facts.Source { return r.factsOf(ctx, host) })
	return nil
}

// start sends the host the job and the files that it lacks. It gives a report only if the run cannot begin there.
func (r *hostRun) start(ctx context.Context) (*report.Document, error) {
	if r.job.Undo != nil {
		return nil, r.send(message{Order: &order{Job: r.job}})
	}
	if len(r.state.Problems) > 0 {
		return &report.Document{Problems: r.state.Problems}, nil
	}
	order, err := r.order(ctx)
	if err != nil {
		return nil, err
	}
	if err := r.send(message{Order: order}); err != nil {
		return nil, err
	}
	m, err := r.receive()
	switch {
	case m.Report != nil:
		return m.Report, nil
	case err != nil || m.Need == nil:
		return nil, cmp.Or(err, errLost)
	}
	return nil, r.sendFiles(ctx, *m.Need)
}

// order packs the state's files, and gives the job as the host is to see it.
func (r *hostRun) order(ctx context.Context) (*order, error) {
	doc := r.state.Doc
	paths, err := r.state.SourceFiles()
	if err != nil {
		return nil, err
	}
	job := r.job
	here := doc.Dir
	if job.Generated != nil {
		// Its relative paths start at the working directory.
		here, err = os.Getwd()
	}
	if err == nil {
		r.pack, err = r.packer.Pack(ctx, here, paths, doc.SecretFiles())
	}
	if err != nil {
		return nil, err
	}
	base, err := os.Stat(r.pack.Base)
	if err != nil {
		return nil, err
	}
	o := &order{Files: r.pack.Entries, Mode: uint32(base.Mode().Perm()), Dir: "."}
	if job.Generated != nil {
		o.Dir = r.pack.Rel(here)
	}
	job.Paths = r.inPack(o.Dir, doc.Paths)
	job.VarFiles = r.inPack(o.Dir, job.VarFiles)
	job.VaultPasswordFiles = nil
	job.Inputs = engine.Inputs{
		DefaultName: doc.Name,
		Inventory:   doc.Excerpt(),
		Env:         doc.Env,
		Vaults:      doc.Vaults,
		Part:        doc.Part,
		Generated:   job.Generated,
	}
	if r.seat == nil {
		job.Layers = r.host.Variables()
	} else {
		o.Imports = cap(r.seat.inbox)
		job.Layers = r.job.Layers
	}
	if !doc.Named {
		job.DefaultName = journal.PushedPrefix + doc.Name
	}
	o.Job = job
	return o, nil
}

// inPack names some files from a folder of the pack.
func (r *hostRun) inPack(dir string, paths []string) []string {
	names := slices.Clone(paths)
	for i, path := range paths {
		if path != source.Stdin {
			names[i], _ = filepath.Rel(dir, r.pack.Rel(path)) // Both are relative.
		}
	}
	return names
}

func (r *hostRun) sendFiles(ctx context.Context, names []string) error {
	entries := r.pack.Entries
	for _, name := range names {
		i, packed := slices.BinarySearchFunc(entries, name, func(e pack.Entry, name string) int { return cmp.Compare(e.Path, name) })
		if !packed || entries[i].SHA256 == "" {
			return fmt.Errorf("it asks for %q, which is not among its files", name)
		}
		if err := sendFile(ctx, r.out, filepath.Join(r.pack.Base, name), entries[i].Size); err != nil {
			return err
		}
	}
	return nil
}

// serve answers the host until its run has ended.
func (r *hostRun) serve(ctx context.Context) (*report.Document, error) {
	ended := make(chan struct{})
	stop := context.AfterFunc(ctx, func() { r.passInterrupt(context.Cause(ctx), ended) })
	defer stop()
	if r.seat != nil {
		var passing sync.WaitGroup
		passing.Go(func() { r.passNews(ended) })
		defer passing.Wait()
	}
	defer close(ended)
	for {
		m, err := r.receive()
		switch {
		case m.Report != nil && r.pack == nil:
			return m.Report, nil
		case m.Report != nil:
			m.Report.MoveFiles(r.baseFromHere())
			return m.Report, nil
		case m.Plan != nil:
			r.saved = m.Plan
		case m.News != nil && r.seat != nil:
			r.seat.Tell(*m.News)
		case m.Idle != nil && r.seat != nil:
			r.seat.Idle(*m.Idle)
		case m.Ask != "":
			err = r.send(message{Secret: r.secret(ctx, m.Ask)})
		case m.Progress != "":
			progress.Report(ctx, m.Progress)
		}
		if err != nil {
			return nil, err
		}
	}
}

// passNews sends the host what it waits for from other machines.
func (r *hostRun) passNews(ended <-chan struct{}) {
	for {
		select {
		case news := <-r.seat.Hear():
			_ = r.send(message{News: &news}) // serve sees a lost connection
		case <-ended:
			return
		}
	}
}

// passInterrupt sends the host the first signal, and a second one as SIGKILL. A lost connection ends the run too.
func (r *hostRun) passInterrupt(cause error, ended <-chan struct{}) {
	interrupt, ok := errors.AsType[*proc.Interrupt](cause)
	if !ok {
		interrupt = &proc.Interrupt{Signal: syscall.SIGTERM}
	}
	_ = r.send(message{Signal: int(interrupt.Signal)})
	select {
	case <-interrupt.Force:
		_ = r.send(message{Signal: int(syscall.SIGKILL)})
	case <-ended:
	}
}

// secret reads a secret for the host, if that host's own resources use it. Each is read once for all hosts.
func (r *hostRun) secret(ctx context.Context, name string) *secret {
	var s *schema.Secret
	if r.state != nil {
		s = r.state.Doc.Secret(name)
	}
	if s == nil || !s.Used || !r.Job.Secrets().Allows(s) {
		return &secret{Error: "nothing that is declared for this host uses it"}
	}
	origin := fmt.Sprintf("%q %q %q %q %q", s.Env, s.File, s.Dir, s.Command, s.Sealed)
	text, err := r.secrets.Get(ctx, origin, func() (string, error) { return secrets.Read(ctx, s, 0) })
	if err != nil {
		return &secret{Error: err.Error()}
	}
	return &secret{Value: text}
}

// baseFromHere is the folder from which the host names the state's files.
func (r *hostRun) baseFromHere() string {
	here, _ := os.Getwd() // without one, the base stays absolute
	base, err := filepath.Rel(here, r.pack.Base)
	if err != nil {
		return r.pack.Base
	}
	return base
}
