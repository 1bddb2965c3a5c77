package engine

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"maps"
	"slices"

	"github.com/trueup-dev/trueup/engine/graph"
	"github.com/trueup-dev/trueup/engine/journal"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// recorder keeps what later runs must know: the journal, the state's ownership, the backup's watchers and the history.
type recorder struct {
	*run
	ownership *ownership
	history   journal.History
	// number is the run's in the history, from its first change.
	number int
	// savedWatchersAhead is set by the first saveWatchers.
	savedWatchersAhead bool
	// required holds what requiredWatchers has found.
	required map[*graph.Node][]string
	// realFiles holds where the path of each state file leads.
	realFiles map[string]string
}

func newRecorder(r *run, owner *ownership) *recorder {
	return &recorder{
		run:       r,
		ownership: owner,
		history:   journal.History{StateDir: r.env.StateDir},
		required:  map[*graph.Node][]string{},
		realFiles: map[string]string{},
	}
}

// open marks what is secret from the start.
func (r *recorder) open() {
	// A change to a secret's file, or a copy of it, is hidden whatever its mode.
	for _, path := range r.doc.SecretFiles() {
		r.journal.MarkSecret(modules.PathKey(path))
	}
	for n := range r.each(r.state.Nodes) {
		r.markSecret(n)
		// Another resource may print what this one once gave, also in a run that never comes to it.
		if !n.Selected || r.holdsSecret(n) {
			_, _ = r.unseal(n) // a resource that reads an output reports that
		}
	}
}

// recordIntent notes what follows from a change, before it is made.
func (r *recorder) recordIntent(n *node) {
	r.recordTriggers(n)
	r.markSecret(n)
	for _, change := range n.outcome.Changes {
		if r.journal.HeldSecret(change.CopyOf) {
			r.journal.MarkSecret(change.Object)
		}
	}
}

// writeAhead makes durable all that must be known of changes before they are made. It writes what it can beside an error.
func (r *recorder) writeAhead(nodes []*node) error {
	var err error
	if r.number == 0 {
		r.number, err = r.history.Begin(r.newReport())
		r.env.BackupDir = r.history.BackupDir(r.number)
		r.env.Earlier = &hostfs.Earlier{}
		if r.job.UndoOnFailure {
			r.journal.SetOnTrial(r.doc.Name, append(r.journal.OnTrial(r.doc.Name), r.number))
		}
	}
	for _, n := range nodes {
		err = cmp.Or(err, r.ownership.recordCreation(n))
	}
	return cmp.Or(r.journal.Sync(), err, r.ownership.managed.Sync(), r.saveWatchers(nodes))
}

// recordSuccess notes that a node is as declared, or in a dry run would be.
func (r *recorder) recordSuccess(n *node, status report.Status) {
	r.journal.Settle(n.Key, n.triggers.owed...)
	switch {
	case n.Checked.Object != "":
		r.updateProtection(n)
	case status == report.Changed:
		r.rememberOutputs(n)
	case status == report.Unchanged && n.outcome.Outputs == nil:
		r.recallOutputs(n)
	}
	r.markSecret(n)
	r.ownership.recordRemovals(n)
	r.ownership.recordRenames(n)
}

// rememberOutputs keeps what a command printed for the runs in which it does
// not run, so that what uses it stays as it is. What is sensitive is kept sealed.
func (r *recorder) rememberOutputs(n *node) {
	plain := modules.Outputs{}
	sensitive := modules.Outputs{}
	request := n.Request(n.values.Values)
	for name, output := range n.outcome.Outputs {
		switch {
		case !request.Wants(name):
		case name != modules.ExitCode && r.isSensitiveOutput(n, name):
			sensitive[name] = output
		default:
			plain[name] = output
		}
	}
	r.journal.Remember(n.Key, plain)
	if err := r.journal.RememberSealed(n.Key, sensitive); err != nil {
		n.outcome.Notice = "its sensitive outputs cannot be kept for later runs: " + err.Error()
	}
}

func (r *recorder) recallOutputs(n *node) {
	n.outcome.Outputs = r.journal.Outputs(n.Key)
	sealed, err := r.unseal(n)
	n.outcome.lostOutputs = err
	if len(sealed) == 0 {
		return
	}
	n.outcome.SecretOutputs = slices.AppendSeq(n.outcome.SecretOutputs, maps.Keys(sealed))
	maps.Copy(sealed, n.outcome.Outputs)
	n.outcome.Outputs = sealed
}

// unseal gives the sensitive outputs of a node's last run, and has them scrubbed from then on.
func (r *recorder) unseal(n *node) (modules.Outputs, error) {
	sealed, err := r.journal.SealedOutputs(n.Key)
	for _, output := range sealed {
		r.conceal(output)
	}
	return sealed, err
}

// conceal has a sensitive output scrubbed from now on, if it is text.
func (r *run) conceal(output jsontext.Value) {
	var text string
	if json.Unmarshal(output, &text) == nil {
		r.secrets.Conceal(text)
	}
}

// updateProtection sets or lifts `protect`.
func (r *recorder) updateProtection(n *node) {
	if !n.Protect && !r.journal.ProtectsAny() {
		return
	}
	for key := range n.outcome.Renames {
		if r.protectionFollows(n, &n.outcome.Plan, key) {
			r.journal.Protect(key, r.doc.Name, false)
		}
	}
	for _, key := range n.Objects() {
		if n.Protect || r.liftsProtection(n, key) {
			r.journal.Protect(key, r.doc.Name, n.Protect)
		}
	}
}

// liftsProtection reports whether a node without `protect: true` ends that of a key.
// Another state's takes `protect: false`, on a resource that manages the whole object.
func (r *recorder) liftsProtection(n *node, key string) bool {
	stillAsked := slices.ContainsFunc(r.state.Providers(key), func(other *graph.Node) bool { return other.Protect })
	by, _ := r.journal.Protector(key)
	overrides := n.Unprotect && !n.Checked.Shared
	return !stillAsked && (by == r.doc.Name || overrides)
}

// close writes what an apply has changed.
func (r *recorder) close(succeeded bool) error {
	if !r.job.Apply {
		return nil
	}
	// A narrowed run may have left out the very check that decides.
	isProof := succeeded && (!r.state.Narrowed || r.number != 0)
	if r.job.Undo == nil && (isProof || !r.job.UndoOnFailure) {
		r.journal.SetOnTrial(r.doc.Name, nil)
	}
	return errors.Join(r.journal.Close(), r.ownership.close())
}

// recordRun puts an apply in the history, and its number in the report.
func (r *recorder) recordRun(doc *report.Document) error {
	if !r.job.Apply {
		return nil
	}
	doc.Run = r.number
	return r.history.End(doc)
}
