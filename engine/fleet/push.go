package fleet

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/trueup-dev/trueup/engine"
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
var ErrUnsuited = errors.New("a run on other hosts needs its state in files, and has no saved plan or schedule")

// Run gives one report for all the hosts. With engine.ErrInvalid, none has been changed. With any other error there is no report.
func (p Push) Run(ctx context.Context) (*report.Document, error) {
	started := time.Now()
	job := &p.Job
	if job.Expect != nil || job.SaveTo != "" || job.Schedule != "" || slices.Contains(job.Paths, source.Stdin) {
		return nil, ErrUnsuited
	}
	c := newController(p)
	refusal := report.New(report.ModeOf(job.Apply))
	refusal.Problems = c.checkHere(ctx, leaveFactsToHosts)
	if len(refusal.Problems) > 0 {
		return refusal, engine.ErrInvalid
	}
	ctx, release := p.Interruptible(ctx)
	defer release()
	c.live = p.Live()
	defer c.live.Close()
	if c.live != nil {
		ctx = progress.With(ctx, c.live.Status)
	}
	if c.standIn.others != nil {
		c.survey(ctx)
	}
	if c.askFirst {
		refusal.Problems = c.checkWithFacts(ctx)
	}
	if len(refusal.Problems) > 0 {
		return refusal, engine.ErrInvalid
	}
	doc := c.runWaves(ctx)
	doc.DurationMS = time.Since(started).Milliseconds()
	return doc, nil
}

// Validate checks the state for each host, with this machine's facts. It reaches none of them.
func (p Push) Validate(ctx context.Context) []source.Problem {
	return newController(p).checkHere(ctx, useOwnFacts)
}

// Roster reads the inventories, and chooses the hosts. It reaches none of them.
func (p Push) Roster(ctx context.Context) (*Roster, error) { return newController(p).readRoster(ctx) }

func (c *controller) readRoster(ctx context.Context) (*Roster, error) {
	targets := c.Targets
	targets.Connect = func(connection string) (*lxdconn.Server, error) { return c.server(ctx, connection) }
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

// waves is a Pace for some number of hosts.
type waves struct {
	sizes       []int
	maxFailures int
}

func (p Pace) waves(hosts int) (waves, error) {
	w := waves{maxFailures: hosts}
	for _, text := range p.Batches {
		size, err := portion(text, hosts)
		if err != nil {
			return w, fmt.Errorf("--batch: %w", err)
		}
		w.sizes = append(w.sizes, max(size, 1))
		w.maxFailures = 0 // with waves, the first failure stops the run
	}
	if w.sizes == nil {
		w.sizes = []int{hosts}
	}
	if p.MaxFailures == "" {
		return w, nil
	}
	most, err := portion(p.MaxFailures, hosts)
	if err != nil {
		return w, fmt.Errorf("--max-failures: %w", err)
	}
	w.maxFailures = most
	return w, nil
}

// portion reads a number of hosts, or a percentage of total that is rounded down.
func portion(text string, total int) (int, error) {
	digits, percent := strings.CutSuffix(text, "%")
	n, err := strconv.Atoi(digits)
	if err != nil || n < 0 || (percent && n > 100) {
		return 0, fmt.Errorf("%q is neither a number of hosts nor a percentage", text)
	}
	if percent {
		return total * n / 100, nil
	}
	return n, nil
}

func (w waves) size(wave int) int { return w.sizes[min(wave, len(w.sizes)-1)] }

func (c *controller) runWaves(ctx context.Context) *report.Document {
	names := make([]string, len(c.hosts))
	for i, h := range c.hosts {
		names[i] = h.Name
	}
	merger := report.NewMerger(report.ModeOf(c.Job.Apply), names)
	var failures, done atomic.Int64
	runHost := func(i int) {
		if ctx.Err() != nil || failures.Load() > int64(c.waves.maxFailures) {
			return
		}
		doc, reached, err := c.runOn(progress.For(ctx, names[i]), i)
		merger.Add(i, doc, reached, err)
		if err != nil || !doc.Succeeded() {
			failures.Add(1)
		}
		c.live.Status(names[i], "")
		c.live.Count(int(done.Add(1)), len(c.hosts))
	}
	c.live.Count(0, len(c.hosts))
	first := 0
	for wave := 0; first < len(c.hosts); wave++ {
		size := min(c.waves.size(wave), len(c.hosts)-first)
		parallel.Each(size, c.Pace.Forks, func(i int) { runHost(first + i) })
		first += size
	}
	doc := merger.Document()
	doc.Interrupted = doc.Interrupted || ctx.Err() != nil
	return doc
}
