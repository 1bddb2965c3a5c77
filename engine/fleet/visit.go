package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/trueup-dev/trueup/engine"
	"github.com/trueup-dev/trueup/engine/pack"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/modules/lib/progress"
	"github.com/trueup-dev/trueup/schema"
)

type visit struct {
	*Push
	*session
	state *schema.Document
	pack  *pack.Pack
	root  bool
}

// visit runs the job on one host. It reports whether the run may have begun there.
func (p *Push) visit(ctx context.Context, h *Host) (doc *report.Document, reached bool, err error) {
	progress.Report(ctx, "connecting")
	s, err := p.connect(ctx, h)
	if err != nil {
		return nil, false, err
	}
	// Until the run has begun, an interrupt or a long silence just ends the connection.
	const patience = 10 * time.Minute
	early, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	keep := context.AfterFunc(early, func() { s.hangUp() })
	v := &visit{Push: p, session: s}
	if doc, err = v.brief(early, h); err == nil && doc == nil && keep() {
		reached = true
		doc, err = v.attend(ctx)
	} else if early.Err() != nil {
		err = context.Cause(early)
	}
	if complaint := s.hangUp(); err != nil {
		err = explain(err, complaint)
	}
	return doc, reached, err
}

// brief starts the program on a host, and sends it the job and the files that it lacks. It gives a report only if the run cannot begin there.
func (v *visit) brief(ctx context.Context, h *Host) (*report.Document, error) {
	if err := v.binaries.start(ctx, &v.wire); err != nil {
		return nil, err
	}
	m, err := v.receive()
	if err != nil || m.Hello == nil || m.Hello.Version != v.Version {
		return nil, cmp.Or(err, fmt.Errorf("the program for its platform is not version %s", v.Version))
	}
	v.root = m.Hello.Root
	v.loading.Lock()
	graph, problems := v.Load(h, m.Hello.Facts)
	v.loading.Unlock()
	if len(problems) > 0 {
		return &report.Document{Problems: problems}, nil
	}
	job, err := v.jobFor(ctx, h, graph)
	if err == nil {
		err = v.send(message{Job: job})
	}
	if err == nil {
		m, err = v.receive()
	}
	if m.Report != nil {
		return m.Report, nil
	}
	if err != nil || m.Need == nil {
		return nil, cmp.Or(err, errLost)
	}
	for _, name := range *m.Need {
		i, packed := slices.BinarySearchFunc(v.pack.Entries, name, func(e pack.Entry, name string) int { return cmp.Compare(e.Path, name) })
		if !packed || v.pack.Entries[i].SHA256 == "" {
			return nil, fmt.Errorf("it asks for %q, which is not among its files", name)
		}
		if err := sendFile(ctx, v.out, filepath.Join(v.pack.Base, name), v.pack.Entries[i].Size); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

func (v *visit) jobFor(ctx context.Context, h *Host, graph *engine.Graph) (*Job, error) {
	v.state = graph.Document()
	paths, secrets, err := graph.Luggage()
	if err == nil {
		v.pack, err = v.packer.Pack(ctx, v.state.Dir, paths, secrets)
	}
	if err != nil {
		return nil, err
	}
	job := v.Job
	job.DefaultName, job.Layers, job.Env, job.Files = v.state.Name, h.Variables(), v.state.Env, v.pack.Entries
	if !v.state.Named {
		job.DefaultName = "pushed " + v.state.Name // on the host it is no path
	}
	for _, list := range []*[]string{&job.Request.Paths, &job.Request.VarFiles} {
		*list = slices.Clone(*list)
		for i, path := range *list {
			(*list)[i] = v.pack.Rel(path)
		}
	}
	return &job, nil
}

// attend serves a host's run to its end.
func (v *visit) attend(ctx context.Context) (*report.Document, error) {
	ended := make(chan struct{})
	defer close(ended)
	defer context.AfterFunc(ctx, func() {
		interrupt, ok := errors.AsType[*proc.Interrupt](context.Cause(ctx))
		if !ok {
			interrupt = &proc.Interrupt{Signal: syscall.SIGTERM}
		}
		_ = v.send(message{Signal: int(interrupt.Signal)}) // a lost connection ends the run too
		select {
		case <-interrupt.Force:
			_ = v.send(message{Signal: int(syscall.SIGKILL)})
		case <-ended:
		}
	})()
	for {
		m, err := v.receive()
		switch {
		case m.Report != nil:
			v.localise(m.Report)
			if !v.root && slices.ContainsFunc(m.Report.Resources, lacksRoot) {
				m.Report.Notices = append(m.Report.Notices, "the run was not root's; --sudo, or ansible_become in the inventory, makes it so")
			}
			return m.Report, nil
		case m.Ask != "":
			err = v.send(message{Secret: v.secret(ctx, m.Ask)})
		case m.Progress != "":
			progress.Report(ctx, m.Progress)
		}
		if err != nil {
			return nil, err
		}
	}
}

func lacksRoot(r report.Resource) bool {
	return slices.ContainsFunc([]string{"permission denied", "not permitted", "only root", "access denied", "authentication required"}, func(words string) bool {
		return strings.Contains(strings.ToLower(r.Error), words)
	})
}

// secret reads a secret for a host, if that host's own resources use it. Each is read once for all hosts.
func (v *visit) secret(ctx context.Context, name string) *secret {
	for _, s := range v.state.Secrets() {
		if s.Name == name && s.Used && !v.Job.NoSecrets && (!v.Job.NoExec || s.Command == nil) {
			source := fmt.Sprintf("%q %q %q %q", s.Env, s.File, s.Dir, s.Command)
			value, err := v.secrets.Get(ctx, source, func() (string, error) { return engine.ReadSecret(ctx, s) })
			if err != nil {
				return &secret{Error: err.Error()}
			}
			return &secret{Value: value}
		}
	}
	return &secret{Error: "nothing that is declared for this host uses it"}
}

// localise names the state's files as they are named here.
func (v *visit) localise(doc *report.Document) {
	here, _ := os.Getwd() // without one, the base stays absolute
	base, err := filepath.Rel(here, v.pack.Base)
	if err != nil {
		base = v.pack.Base
	}
	for i := range doc.Resources {
		r := &doc.Resources[i]
		if file, _ := r.Place(); file != "" {
			local := filepath.Join(base, file)
			r.Source = local + r.Source[len(file):]
			if rest, placed := strings.CutPrefix(r.Error, file+":"); placed {
				r.Error = local + ":" + rest
			}
		}
	}
}
