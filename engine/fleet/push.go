package fleet

import (
	"context"
	"crypto/rand"
	"encoding/json/jsontext"
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/trueup-dev/trueup/engine"
	"github.com/trueup-dev/trueup/engine/graph"
	"github.com/trueup-dev/trueup/engine/pack"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lib/parallel"
	"github.com/trueup-dev/trueup/modules/lib/progress"
	"github.com/trueup-dev/trueup/schema"
	"github.com/trueup-dev/trueup/schema/facts"
	"github.com/trueup-dev/trueup/schema/source"
)

// Push is one job for many hosts.
type Push struct {
	// Job names its files as they are named here.
	Job     engine.Job
	Targets Targets
	Pace    Pace
	// Sudo becomes root on every ssh host. SSHConfig is a file for ssh, in place of the user's.
	Sudo      bool
	SSHConfig string

	// Version is this program's, which every host must run too.
	Version string
	// Load gives a job's state, checked but not made ready to run here. Calls never overlap.
	Load func(ctx context.Context, job engine.Job) *engine.State
	// Declared gives a job's state without its resources, for its connections. It is empty if there is no state.
	Declared func(ctx context.Context, job engine.Job) (*schema.Document, error)
	// Runtime is for this machine's own part of a state with several. Its Saved also gets the plan of all hosts.
	Runtime engine.Runtime
	// Interruptible is as in engine.Runtime. Live starts to show the progress, or gives nil.
	Interruptible func(context.Context) (context.Context, func())
	Live          func() *report.Live
}

// Pace says how fast a push goes through its hosts. Its numbers of hosts may be percentages.
type Pace struct {
	// Forks is how many are worked on at once.
	Forks int
	// Batches are the sizes of the waves, the last repeating.
	Batches []string
	// MaxFailures is how many may fail before no more start.
	MaxFailures string
}

// ErrUnsuited is the error of a job that only this machine can run.
var ErrUnsuited = errors.New("a run on other hosts needs its state in files")

// Run gives one report for all the hosts: those that the targets name, or those of a state's includes.
// With engine.ErrInvalid, none has been changed. With any other error there is no report.
func (p Push) Run(ctx context.Context) (*report.Document, error) {
	started := time.Now()
	if p.Job.Generated == nil && slices.Contains(p.Job.Paths, source.Stdin) {
		return nil, ErrUnsuited
	}
	c := newController(p)
	c.Job.AmongHosts = true
	if c.Job.Apply {
		c.Job.Rollout = newRollout()
	}
	doc, problems := c.run(ctx)
	if doc == nil {
		refusal := report.New(report.ModeOf(c.Job.Apply))
		refusal.Problems = problems
		return refusal, engine.ErrInvalid
	}
	if c.Job.Apply && !doc.Refused() {
		doc.Rollout = c.Job.Rollout
	}
	doc.Notices = append(doc.Notices, c.notices...)
	doc.DurationMS = time.Since(started).Milliseconds()
	return doc, nil
}

// newRollout makes an id that sorts by time.
func newRollout() string {
	return time.Now().UTC().Format("20060102-150405.000-") + strings.ToLower(rand.Text()[:4])
}

// IsRollout reports whether a text has the form of a rollout's id.
func IsRollout(text string) bool {
	return regexp.MustCompile(`^\d{8}-\d{6}\.\d{3}-\w{4}$`).MatchString(text)
}

// run gives the report, or the problems of a state that is not valid.
func (c *controller) run(ctx context.Context) (*report.Document, []source.Problem) {
	var problems []source.Problem
	if c.Job.Undo != nil {
		problems = source.ProblemsOf(c.chooseHostsWithoutState(ctx))
	} else if c.namesHosts() {
		problems = c.checkHere(ctx, leaveFactsToHosts)
	}
	if len(problems) > 0 {
		return nil, problems
	}
	ctx, end := c.begin(ctx)
	defer end()
	if c.Job.Undo == nil && c.isSpread() {
		return newSpread(c).run(ctx)
	}
	if c.standIn.others != nil {
		c.survey(ctx)
	}
	if c.askFirst {
		problems = c.checkWithFacts(ctx)
	}
	if len(problems) > 0 {
		return nil, problems
	}
	return c.runAsPlanned(c.hostNames(), func(job jobFor) *tally { return c.runWaves(ctx, job) }), nil
}

func (c *controller) namesHosts() bool { return c.Targets.Hosts != nil || c.Targets.Inventories != nil }

// isSpread reports whether the state says itself where it runs.
func (c *controller) isSpread() bool { return !c.namesHosts() || c.state.Doc.IsSpread() }

func (c *controller) hostNames() []string {
	names := make([]string, len(c.hosts))
	for i, h := range c.hosts {
		names[i] = h.Name
	}
	return names
}

// begin starts to take signals and to show the progress.
func (c *controller) begin(ctx context.Context) (_ context.Context, end func()) {
	ctx, release := c.Interruptible(ctx)
	c.live = c.Live()
	if c.live != nil {
		ctx = progress.With(ctx, c.live.Status)
	}
	return ctx, func() {
		c.live.Close()
		release()
	}
}

// Validate checks the state for each host, with this machine's facts. It reaches none of them.
func (p Push) Validate(ctx context.Context) []source.Problem {
	c := newController(p)
	if c.namesHosts() {
		problems := c.checkHere(ctx, useOwnFacts)
		if len(problems) > 0 || !c.isSpread() {
			return problems
		}
	}
	return newSpread(c).validate(ctx)
}

// Draw gives the resources of all the machines of a state's includes, or its problems. It reaches none of them.
func (p Push) Draw(ctx context.Context) (graph.Drawing, []source.Problem) {
	c := newController(p)
	if c.namesHosts() {
		if err := c.chooseHosts(ctx); err != nil {
			return nil, source.ProblemsOf(err)
		}
	}
	s := newSpread(c)
	problems := s.validate(ctx)
	if len(problems) > 0 {
		return nil, problems
	}
	return s.draw(), nil
}

// Roster reads the inventories, and chooses the hosts. It reaches none of them.
func (p Push) Roster(ctx context.Context) (*Roster, error) { return newController(p).readRoster(ctx) }

func (c *controller) readRoster(ctx context.Context) (*Roster, error) {
	targets := c.Targets
	targets.Connect = func(s Server) (*lxdconn.Server, error) { return c.server(ctx, s) }
	if targets.Notify == nil {
		targets.Notify = func(notice string) { c.notices = append(c.notices, notice) }
	}
	return targets.Roster(c.Job)
}

// controller is this machine's end of a push.
type controller struct {
	Push
	roster *Roster
	hosts  []Host
	// places holds the index of each host.
	places  map[string]int
	waves   waves
	standIn standIn
	// surveyed holds, for each host, the facts that others use.
	surveyed []map[string]toldFact
	// unreachable holds, for each host, why it could not be asked for its facts.
	unreachable []error
	// askFirst has the state validated with every host's own facts, before the run starts on any.
	askFirst bool
	// state is the last that was loaded ahead of the run.
	state *engine.State
	live  *report.Live
	// notices go into the report.
	notices []string

	loading sync.Mutex
	// local is held for a run on this machine. Several hosts may stand for it, and they share its lock.
	local sync.Mutex

	// sshEnv is the environment without the secrets.
	sshEnv   []string
	logins   logins
	binaries binaries
	packer   pack.Packer
	// connections holds the state's own LXD connections, under "".
	connections parallel.Memo[map[string]jsontext.Value]
	servers     parallel.Memo[*lxdconn.Server]
	secrets     parallel.Memo[string]
}

func newController(p Push) *controller {
	c := &controller{Push: p, places: map[string]int{}}
	c.Job.Keyring = c.Job.KeyringOrNew()
	c.Job.Cache = schema.NewCache()
	c.sshEnv = os.Environ()
	c.standIn.known = map[string]toldFact{}
	c.Pace.Forks = max(p.Pace.Forks, 1)
	c.binaries.version = p.Version
	c.logins.retrying = make(chan struct{}, maxRetrying)
	return c
}

// load gives the state as a host will have it, with some facts of its own and of the others.
func (c *controller) load(ctx context.Context, h *Host, own facts.Source, others func(host string) facts.Source) *engine.State {
	job := c.Job
	job.Layers = h.Variables()
	job.Inventory = c.roster.view(h.Name, others)
	job.Facts = own
	c.loading.Lock()
	defer c.loading.Unlock()
	return c.Load(ctx, job)
}
