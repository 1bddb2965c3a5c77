package engine

import (
	"cmp"
	"context"
	"iter"
	"path/filepath"
	"time"

	"github.com/trueup-dev/trueup/engine/graph"
	"github.com/trueup-dev/trueup/engine/journal"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/engine/secrets"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/sandbox"
	"github.com/trueup-dev/trueup/schema"
	"github.com/trueup-dev/trueup/schema/source"
)

// run is what the parts of one walk of a graph share. All of it belongs to the
// goroutine of the loop: tasks get copies, and hand their results back as functions.
type run struct {
	job   Job
	state *State
	doc   *schema.Document
	live  *report.Live
	// onlyNews is as in Runtime.
	onlyNews bool
	// peers is nil unless the state has other machines.
	peers Peers
	// nodes holds the run's own node for each of the graph's, by its Serial.
	nodes   []*node
	secrets *secrets.Store
	// journal is never written in a dry run, which may therefore change it just as an apply does.
	journal *journal.Journal
	env     modules.Env
	reach   *reach
	// disturbed is set once anything has begun to change, after which no prefetched plan holds.
	disturbed bool
}

func newRun(ctx context.Context, state *State, job Job, rt Runtime) *run {
	job.Jobs = max(job.Jobs, 1)
	reading := job.Secrets()
	reading.Read = rt.ReadSecret
	r := &run{
		job:     job,
		state:   state,
		doc:     state.Doc,
		live:    rt.Live,
		peers:   rt.Peers,
		reach:   newReach(),
		secrets: secrets.New(ctx, state.Doc, reading),
		env:     modules.Env{Jobs: job.Jobs, StateDir: rt.StateDir, CacheDir: rt.CacheDir, StateFolders: state.Doc.Folders},
	}
	if state.Doc.Named {
		r.env.StateName = state.Doc.Name
	}
	if !job.Apply {
		r.env.Sight = cmp.Or(job.Sight, modules.SeesPackages)
		r.env.Untrusted = job.NoExec
		r.env.Pending = r.env.Pending.Layer()
	}
	r.adoptNodes()
	return r
}

// adoptNodes makes the run's own nodes for those that the graph has gained.
func (r *run) adoptNodes() {
	added := r.state.All()[len(r.nodes):]
	own := make([]node, len(added))
	for i, n := range added {
		own[i].init(n)
		r.nodes = append(r.nodes, &own[i])
	}
}

// own gives the run's node for one of the graph's.
func (r *run) own(n *graph.Node) *node { return r.nodes[n.Serial] }

// each goes through the run's nodes for some of the graph's.
func (r *run) each(nodes []*graph.Node) iter.Seq[*node] {
	return func(yield func(*node) bool) {
		for _, n := range nodes {
			if !yield(r.own(n)) {
				return
			}
		}
	}
}

// newReport starts the run's report.
func (r *run) newReport() *report.Document {
	doc := report.New(r.job.Mode())
	doc.Name = r.doc.Name
	doc.Bundle = r.state.Bundle
	doc.Rollout = r.job.Rollout
	doc.Folders = r.doc.Folders
	return doc
}

// execute plans or applies the state, once. For an apply the caller holds the journal's lock.
func (r *run) execute(ctx context.Context) *report.Document {
	started := time.Now()
	doc := r.newReport()
	refuse := func(err error) {
		if err != nil {
			doc.Problems = append(doc.Problems, source.Problem{Message: err.Error()})
		}
	}
	w := newWalk(r)
	err := w.open(doc)
	if err == nil && r.env.Sight == modules.SeesScripts {
		r.env.Sandbox, err = sandbox.New(ctx, filepath.Join(r.env.CacheDir, "sandbox"))
	}
	refuse(err)
	if err == nil {
		w.walk(ctx)
		doc.Orphans = w.pruner.notes()
		newReporter(r).describe(doc)
		refuse(w.recorder.close(doc.Succeeded() && ctx.Err() == nil))
		refuse(r.state.shortfall)
	}
	if r.env.Sandbox != nil {
		refuse(r.env.Sandbox.Close())
	}
	doc.Interrupted = ctx.Err() != nil
	doc.DurationMS = time.Since(started).Milliseconds()
	refuse(w.recorder.recordRun(doc))
	return doc
}
