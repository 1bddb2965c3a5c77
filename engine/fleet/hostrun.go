package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/trueup-dev/trueup/engine"
	"github.com/trueup-dev/trueup/engine/pack"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/engine/secrets"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/modules/lib/progress"
	"github.com/trueup-dev/trueup/schema/facts"
)

// readyLimit is how long a host may take to get ready for its run.
const readyLimit = 10 * time.Minute

// hostRun is the controller's end of the run on one host.
type hostRun struct {
	*controller
	*session
	host *Host
	// state is loaded with the host's variables and facts, and pack holds its files.
	state *engine.State
	pack  *pack.Pack
}

// runOn runs the job on the host with an index. It reports whether the run may have begun there.
func (c *controller) runOn(ctx context.Context, i int) (doc *report.Document, reached bool, err error) {
	if c.unreachable[i] != nil {
		return nil, false, c.unreachable[i]
	}
	h := &c.hosts[i]
	if h.Local {
		c.local.Lock()
		defer c.local.Unlock()
	}
	progress.Report(ctx, "connecting")
	s, err := c.connect(ctx, h)
	if err != nil {
		return nil, false, err
	}
	doc, reached, err = (&hostRun{controller: c, session: s, host: h}).run(ctx)
	complaint := s.hangUp()
	if err != nil {
		err = explain(err, complaint)
	}
	return doc, reached, err
}

func (r *hostRun) run(ctx context.Context) (doc *report.Document, reached bool, err error) {
	// Until the run has begun, an interrupt or a long silence just ends the connection.
	early, cancel := context.WithTimeout(ctx, readyLimit)
	defer cancel()
	keepOpen := context.AfterFunc(early, func() { r.hangUp() })
	refusal, err := r.start(early)
	if err != nil || refusal != nil {
		return refusal, false, cmp.Or(context.Cause(early), err)
	}
	if !keepOpen() {
		return nil, false, context.Cause(early)
	}
	doc, err = r.serve(ctx)
	return doc, true, err
}

// greet starts the program on the host.
func (r *hostRun) greet(ctx context.Context) error {
	if err := r.binaries.start(ctx, &r.wire); err != nil {
		return err
	}
	m, err := r.receive()
	if err != nil {
		return err
	}
	if m.Hello == nil || m.Hello.Version != r.Version {
		return fmt.Errorf("the program for its platform is not version %s", r.Version)
	}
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

// start greets the host, and sends it the job and the files that it lacks. It gives a report only if the run cannot begin there.
func (r *hostRun) start(ctx context.Context) (*report.Document, error) {
	if err := r.greet(ctx); err != nil {
		return nil, err
	}
	if err := r.loadState(ctx); err != nil {
		return nil, err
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
	r.pack, err = r.packer.Pack(ctx, doc.Dir, paths, doc.SecretFiles())
	if err != nil {
		return nil, err
	}
	job := r.Job
	job.Paths = r.inPack(doc.Paths)
	job.VarFiles = r.inPack(job.VarFiles)
	job.VaultPasswordFiles = nil
	job.Inputs = engine.Inputs{
		DefaultName: doc.Name,
		Layers:      r.host.Variables(),
		Inventory:   doc.Excerpt(),
		Env:         doc.Env,
		Vaults:      doc.Vaults,
	}
	if !doc.Named {
		job.DefaultName = "pushed " + doc.Name // on the host it is no path
	}
	return &order{Job: job, Files: r.pack.Entries}, nil
}

func (r *hostRun) inPack(paths []string) []string {
	names := make([]string, len(paths))
	for i, path := range paths {
		names[i] = r.pack.Rel(path)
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
	defer close(ended)
	stop := context.AfterFunc(ctx, func() { r.passInterrupt(context.Cause(ctx), ended) })
	defer stop()
	for {
		m, err := r.receive()
		switch {
		case m.Report != nil:
			m.Report.MoveFiles(r.baseFromHere())
			return m.Report, nil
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
	s := r.state.Doc.Secret(name)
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
