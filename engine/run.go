package engine

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/trueup-dev/trueup/engine/journal"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/schema"
)

// Options say how to run.
type Options struct {
	// Apply makes the changes. Without it they are only added to what is pending.
	Apply    bool
	Jobs     int
	FailFast bool
	// NoExec runs none of the user's programs, and NoSecrets reads no secret.
	NoExec, NoSecrets bool
	// ReadSecret, if set, gets the secrets from elsewhere.
	ReadSecret func(*schema.Secret) (string, error)
	// Forget names watchers that are gone, whose owed triggers are to be dropped.
	Forget []string
	// Prune removes what the state created and no longer declares.
	Prune bool
	// PruneAnyVars lets it also remove what was declared with other variables.
	PruneAnyVars bool
	// OwnFiles are those that the command line reads or writes beside the state, such as reports. Nothing removes them.
	OwnFiles []string
	// Allow, if set, lists the only actions that may be taken, and Expect is the only plan that may be applied.
	Allow  []string
	Expect *Saved
	// Digests makes a plan fit to be saved, or compared with a saved one.
	Digests bool
	// Transient is set for what is no standing state, such as an undo: it declares and creates nothing for the inventory.
	Transient bool
	// Mode names the run in its report, if it is no plan or apply.
	Mode string
	// Bundle is the one that the state came from, if any.
	Bundle *report.Bundle

	StateDir, CacheDir string
	Live               *report.Live
}

// progress is how far a node has come in a run.
type progress struct {
	waiting  int // preds that have not finished
	finished bool

	values   schema.Values
	resolved bool
	// waitsFor names what its unknown values wait for.
	waitsFor []string
	// admitted is set once a name that waited for an output is known and registered.
	admitted bool
	// unresolvable is set if its failure is one of evaluation.
	unresolvable bool
	conflict     string
	// blockedBy is the failed resource that caused it to be skipped.
	blockedBy *node
	// plan is the latest read. Unless it is fresh, it holds only until something changes.
	plan     *modules.Plan
	fresh    bool
	triggers []journal.Trigger
	// causes are the resources that triggered it in this run. Of its triggers, doubtful come from deferred ones.
	causes   []string
	doubtful int
	recorded []recorded
	attempts int
	rereads  int
	touched  bool

	// What a dry run cannot see past: a pending barrier or deferred resource, and any pending change in scope.
	behind, unsettled *node

	// removes holds the keys of what it deletes beside its object. newlyOwned is set if this run put it in the inventory.
	removes    []string
	newlyOwned bool
	// saved and watchersSaved say what of it the backup has.
	saved, watchersSaved bool
	// quiet keeps it out of the report, and hidden is set if the report hid any of its values.
	quiet, hidden bool
	// shownID is its id in the report.
	shownID string
	// lostOutputs is why the sensitive outputs of its last run cannot be read, if they cannot.
	lostOutputs error
	// spared are the uses that it was found to remove, and has been told to leave.
	spared []use
	// yields is set for a stray that a declared resource would put back.
	yields bool

	status  report.Status
	outcome modules.Plan
	failure *modules.Failure
	elapsed time.Duration
}

// run is one walk of a graph. Everything in it belongs to the goroutine of the
// loop: tasks get copies, and hand their results back as functions.
type run struct {
	*Graph
	Options
	journal *journal.Journal
	history journal.History
	// number is the run's in the history, from its first change.
	number    int
	inventory *journal.Inventory
	// restock is set if the declarations, whose digest this is, are not those that the inventory has.
	restock       bool
	digest        string
	digestsOfVars map[string]string
	expected      map[string]*SavedResource
	// writing holds, by key, the last resource that was planned to change it.
	writing       map[string]*node
	secretPlugins map[string]bool
	realFiles     map[string]string
	secrets       *Secrets
	env           modules.Env

	ready, toRead, toApply      []*node
	tasks                       []task
	running, inFlight, sleeping int
	results                     chan func()
	// disturbed is set once anything has begun to change, which ends the first reading of everything.
	disturbed   bool
	anyFailed   bool
	done, total int

	declarations []modules.Declaration
	// uses holds, by key, what is in use beside the declarations. It is gathered for the first removal.
	uses    map[string][]use
	idle    []*node
	unnamed []*node
	hints   int
}

// maxBatch bounds the resources of one call, and twice it those of all that are in flight, and so their memory.
const maxBatch = 4096

// Run plans or applies the graph, once. For an apply the caller holds the journal's lock.
func (g *Graph) Run(ctx context.Context, options Options) *report.Document {
	started := time.Now()
	options.Jobs, options.Mode = max(options.Jobs, 1), cmp.Or(options.Mode, report.ModeOf(options.Apply))
	r := &run{
		Graph: g, Options: options, history: journal.History{StateDir: options.StateDir}, results: make(chan func()),
		writing: map[string]*node{}, realFiles: map[string]string{}, secretPlugins: map[string]bool{},
		secrets: NewSecrets(ctx, g.doc, options),
		env:     modules.Env{Jobs: options.Jobs, StateDir: options.StateDir, CacheDir: options.CacheDir, Digests: options.Digests, StateFolders: g.doc.Folders},
	}
	doc := report.New(options.Mode)
	doc.Name, doc.Bundle = g.doc.Name, options.Bundle
	fault := func(err error) {
		if err != nil {
			doc.Problems = append(doc.Problems, schema.Problem{Message: err.Error()})
		}
	}
	if fault(r.open(doc)); doc.Succeeded() {
		r.walk(ctx)
		if r.describe(doc); options.Apply {
			fault(errors.Join(r.journal.Close(), r.closeInventory()))
		}
		fault(g.shortfall)
	}
	doc.Run, doc.Interrupted, doc.DurationMS = r.number, ctx.Err() != nil, time.Since(started).Milliseconds()
	if options.Apply {
		fault(r.history.End(doc))
	}
	return doc
}

// open reads what earlier runs have left, and adds what follows from that to the graph and the report.
func (r *run) open(doc *report.Document) (err error) {
	if r.journal, err = journal.Open(r.StateDir); err != nil {
		return err
	}
	if !r.Apply {
		r.env.Pending = r.env.Pending.Layer()
	}
	if r.Expect != nil {
		r.expected = r.Expect.byID()
	}
	r.markSecretFiles()
	for _, n := range r.nodes {
		if r.markSecret(n); n.Unlocated || n.unavailable() {
			r.unnamed = append(r.unnamed, n)
		}
		// Another resource may print what this one once gave, also in a run that never comes to it.
		if !n.selected || r.holdsSecret(n) {
			_, _ = r.unseal(n) // a resource that reads an output reports that
		}
	}
	if doc.Notices = r.notices; !r.Transient {
		doc.Notices = r.orphans()
	}
	strays, err := r.takeStock()
	if err == nil {
		doc.Strays, err = r.considerStrays(strays)
	}
	return err
}
