package fleet

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"github.com/trueup-dev/trueup/engine"
	"github.com/trueup-dev/trueup/engine/graph"
	"github.com/trueup-dev/trueup/engine/planfile"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lib/parallel"
	"github.com/trueup-dev/trueup/modules/lib/progress"
	"github.com/trueup-dev/trueup/schema"
	"github.com/trueup-dev/trueup/schema/source"
)

// run gives one report for all the machines, or the problems of a state that is not valid.
func (s *spread) run(ctx context.Context) (*report.Document, []source.Problem) {
	defer s.hangUpAll()
	problems := s.prepare(ctx)
	if len(problems) > 0 {
		return nil, problems
	}
	names := s.names()
	pace, err := s.Pace.waves(len(names))
	if err != nil {
		return nil, source.ProblemsOf(err)
	}
	s.waves = pace
	if s.Job.FailFast {
		s.waves.maxFailures = 0
	}
	s.hasBegun = true
	if names[0] == schema.Controller {
		s.byJournal[journalID(s.Runtime.StateDir)] = s.machines[0]
	}
	// A server that could not be reached may be one that the run sets up.
	s.servers = parallel.Memo[*lxdconn.Server]{}
	doc := s.runAsPlanned(names, func(job jobFor) *tally { return s.runAll(ctx, names, job) })
	doc.Name = s.state.Doc.Name
	doc.Interleave(s.ranks, schema.Controller)
	return doc, nil
}

func (s *spread) hangUpAll() {
	all := slices.Collect(maps.Values(s.byName))
	parallel.Each(len(all), s.Pace.Forks, func(i int) { s.hangUp(all[i]) })
}

// hangUp ends a machine's session, if it has one, and gives its transport's complaint.
func (s *spread) hangUp(m *machine) string {
	s.mu.Lock()
	session := m.session
	m.session, m.hasServed = nil, false
	s.mu.Unlock()
	if session == nil {
		return ""
	}
	return session.hangUp()
}

// pass is one walk of all the machines: a plan, an apply, or the comparison of a saved plan.
type pass struct {
	*spread
	tally *tally
	// slots has an entry for each machine that is being worked on. One that waits for others gives its own up.
	slots chan struct{}
}

// runAll runs each machine's part, all at once.
func (s *spread) runAll(ctx context.Context, names []string, jobOf jobFor) *tally {
	p := &pass{spread: s, tally: s.newTally(names), slots: make(chan struct{}, s.Pace.Forks)}
	h := newHub()
	seats := make([]*seat, len(s.machines))
	for i, m := range s.machines {
		seats[i] = h.join(m)
	}
	var running sync.WaitGroup
	places := make(map[string]int, len(names))
	for i, name := range names {
		places[name] = i
	}
	for i, m := range s.machines {
		running.Go(func() {
			job := jobOf(m.Name)
			job.Compared = job.Apply
			job.Schedule = ""
			seat := seats[i]
			place, isReported := places[m.Name]
			if !isReported {
				p.leaveUnreached(ctx, m, seat, engine.Job{Request: job.Request, Inputs: job.Inputs, Local: job.Local}, engine.Unreached{})
				seat.leave(m.Name, true)
				return
			}
			result := p.runMachine(progress.For(ctx, m.Name), m, seat, job)
			// The next host starts only once this one's failure has been counted.
			p.tally.add(place, result)
			if seat.onIdle != nil {
				seat.onIdle()
			}
			seat.leave(m.Name, result.succeeded())
		})
	}
	running.Wait()
	if h.stuck != nil {
		slices.Sort(h.stuck)
		s.notices = append(s.notices, "every machine was waiting for another, so none went on; they waited for "+report.Listed(h.stuck, 8))
	}
	p.tally.interrupted = ctx.Err() != nil
	return p.tally
}

// runMachine runs a machine's part, once what must come before it is done.
func (p *pass) runMachine(ctx context.Context, m *machine, seat *seat, job engine.Job) outcome {
	if m.isController() {
		job.Cache = nil
		return p.runHere(ctx, m, seat, job, p.Runtime)
	}
	news := seat.await(ctx, m.gates)
	unreached := m.whyUnreached(news)
	if unreached != nil {
		return p.leaveUnreached(ctx, m, seat, job, *unreached)
	}
	p.slots <- struct{}{}
	seat.onIdle = sync.OnceFunc(func() { <-p.slots })
	switch {
	case ctx.Err() != nil:
		return p.leaveUnreached(ctx, m, seat, job, engine.Unreached{Reason: "the run was interrupted", IsFinal: true})
	case p.tally.failures() > p.waves.maxFailures:
		return p.leaveUnreached(ctx, m, seat, job, engine.Unreached{Reason: "the run stopped before this host", IsFinal: true})
	}
	err := p.reachAtTurn(ctx, m, news)
	pending := firstWith(m.gates, news, report.Pending)
	switch {
	case err != nil && pending != nil:
		return p.leaveUnreached(ctx, m, seat, job, engine.Unreached{Reason: "waits for " + pending.ID + ": " + m.Name + " cannot be reached yet"})
	case err != nil:
		return outcome{err: err}
	}
	return p.runThere(ctx, m, seat, job, firstWith(m.gates, news, report.Changed) != nil)
}

func firstWith(gates []schema.Ref, news map[schema.Ref]engine.News, status report.Status) *schema.Ref {
	i := slices.IndexFunc(gates, func(gate schema.Ref) bool { return news[gate].Status == status })
	if i < 0 {
		return nil
	}
	return &gates[i]
}

// whyUnreached says why the news of a machine's gates leave no point in reaching it, if they do.
func (m *machine) whyUnreached(news map[schema.Ref]engine.News) *engine.Unreached {
	if m.instance != nil {
		made := news[*m.instance]
		isToBeMade := made.Action == modules.Create || made.Action == modules.Replace
		switch {
		case made.Status == report.Failed:
			return &engine.Unreached{Reason: "its prerequisite " + made.Culprit + " failed", IsFinal: true}
		case made.Status == report.Pending && isToBeMade:
			return &engine.Unreached{Reason: "waits for " + made.ID + ": " + m.Name + " is still to be made"}
		}
	}
	hasFailed := func(need graph.Need) bool {
		return need.On.IsImport() && news[need.On.Crossing.Ref].Status == report.Failed
	}
	mayGoOn := func(n *graph.Node) bool {
		return n.Selected && n.Crossing == nil && !slices.ContainsFunc(n.Needs, hasFailed)
	}
	if firstWith(m.gates, news, report.Failed) == nil || slices.ContainsFunc(m.state.Nodes, mayGoOn) {
		return nil
	}
	return &engine.Unreached{IsFinal: true}
}

// reachAtTurn keeps the session that has told a machine's facts, unless the run has changed its instance since.
func (p *pass) reachAtTurn(ctx context.Context, m *machine, news map[schema.Ref]engine.News) error {
	isRemade := m.instance != nil && news[*m.instance].Status == report.Changed
	if isRemade {
		p.hangUp(m)
	}
	switch {
	case m.session != nil:
		return nil
	case m.unreachable != nil && firstWith(m.gates, news, report.Changed) == nil:
		return m.unreachable
	}
	return p.reach(ctx, m, isRemade)
}

// reach starts a machine's session, and asks it for the facts that the state uses.
func (s *spread) reach(ctx context.Context, m *machine, mayBeBooting bool) error {
	progress.Report(ctx, "connecting")
	session, err := s.connect(ctx, &m.Host)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, readyLimit)
	defer cancel()
	keepOpen := context.AfterFunc(ctx, func() { session.hangUp() })
	defer keepOpen()
	err = (&hostRun{controller: s.controller, session: session, host: &m.Host}).greet(ctx)
	if err == nil {
		err = s.claimJournal(m, session.journal)
	}
	if err == nil && mayBeBooting {
		progress.Report(ctx, "waiting for it to boot")
		_, err = awaitBoot.askOne(session, struct{}{})
	}
	s.mu.Lock()
	asked := slices.Clone(s.asked)
	s.mu.Unlock()
	if err == nil && m.hasFactsUsed {
		err = session.ask(asked)
	}
	if err != nil {
		return explain(cmp.Or(context.Cause(ctx), err), session.hangUp())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	m.session = session
	m.known = maps.Clone(session.facts)
	return nil
}

// claimJournal refuses a second name for one machine. Each part would take what the other has made for its own, and no longer declared.
func (s *spread) claimJournal(m *machine, journal string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	other := s.byJournal[journal]
	if other != nil && other != m {
		return fmt.Errorf("it is the same machine as %s; give it one name in all includes", other.Name)
	}
	s.byJournal[journal] = m
	return nil
}

// runThere runs a job in a machine's session. The session ends with it, unless an apply is to follow.
func (p *pass) runThere(ctx context.Context, m *machine, seat *seat, job engine.Job, mayHaveChanged bool) outcome {
	r := &hostRun{controller: p.controller, session: m.session, host: &m.Host, job: job, seat: seat, state: m.state}
	result := r.run(ctx, func(ctx context.Context) error {
		if m.isGuess || (mayHaveChanged && m.hasFactsUsed) {
			r.state = p.loadPart(ctx, m)
			r.state.Refuse(m.checkImports(r.state))
		}
		if !m.hasServed {
			return nil
		}
		return cmp.Or(r.send(message{Next: true}), r.awaitHello())
	})
	m.hasServed = true
	if result.succeeded() && job.Apply != p.Job.Apply {
		return result
	}
	complaint := p.hangUp(m)
	if result.err != nil {
		result.err = explain(result.err, complaint)
	}
	return result
}

// checkImports refuses a part that, with its real facts, waits for more than the other machines have been asked to tell.
func (m *machine) checkImports(state *engine.State) error {
	for _, n := range state.Nodes {
		if !n.IsImport() {
			continue
		}
		wanted, isKnown := m.imports[n.Crossing.Ref]
		isNew := func(output string) bool { return !slices.Contains(wanted, output) }
		if !isKnown || slices.ContainsFunc(n.Wanted, isNew) {
			return fmt.Errorf("it uses %s only with its own facts, which could not be asked for when the run began; run it again", n.ID)
		}
	}
	return nil
}

// runHere runs a machine's part in this process.
func (p *pass) runHere(ctx context.Context, m *machine, seat *seat, job engine.Job, rt engine.Runtime) (result outcome) {
	load := rt.Load
	rt.Load = func(ctx context.Context, job engine.Job) *engine.State {
		p.loading.Lock()
		defer p.loading.Unlock()
		return load(ctx, job)
	}
	rt.Peers = seat
	rt.Interruptible = nil
	rt.Live = nil
	rt.Saved = func(plan *planfile.Plan) error {
		result.saved = plan
		return nil
	}
	// The report says it all.
	result.doc, _ = engine.Execute(ctx, p.jobOf(ctx, m, job), rt)
	result.reached = true
	return result
}

// leaveUnreached lists a machine's resources without reaching it, and tells the others of them.
func (p *pass) leaveUnreached(ctx context.Context, m *machine, seat *seat, job engine.Job, why engine.Unreached) outcome {
	if job.Apply {
		job.Expect = nil
	}
	job.Apply = false
	job.Transient = true
	job.Unreached = &why
	load := func(ctx context.Context, job engine.Job) *engine.State {
		state := p.Load(ctx, job)
		// They have been reported, or are those of facts that only stand in.
		state.Problems = nil
		return state
	}
	// It has no journal here.
	rt := engine.Runtime{Load: load, StateDir: filepath.Join(p.Runtime.StateDir, "none"), CacheDir: p.Runtime.CacheDir}
	return p.runHere(ctx, m, seat, job, rt)
}
