package report

import (
	"cmp"

	"github.com/trueup-dev/trueup/schema/source"
)

// AddUndo tells, in the report of an apply, how it has been taken back after a failure.
func (d *Document) AddUndo(undo *Document) {
	d.Undone = true
	d.Interrupted = d.Interrupted || undo.Interrupted
	notices, problems := undo.asUndo()
	d.Notices = append(d.Notices, notices...)
	d.Problems = append(d.Problems, problems...)
}

// asUndo words the report of an undo for that of the run which it takes back.
func (d *Document) asUndo() (notices []string, problems []source.Problem) {
	const failing = "the undo has failed: "
	var restored, reacted []string
	for _, problem := range d.Problems {
		problems = append(problems, source.Problem{Message: failing + problem.Message})
	}
	for _, r := range d.Resources {
		switch {
		case r.Status == Failed || r.Status == Skipped:
			problems = append(problems, source.Problem{Message: failing + r.ID + ": " + cmp.Or(r.ownError(), r.Reason)})
		case r.Status == Changed && r.TriggeredBy != nil:
			reacted = append(reacted, r.ID)
		case r.Status == Changed:
			restored = append(restored, r.ID)
		}
	}
	notice := "the run was undone: restored " + cmp.Or(Listed(restored, 5), "nothing") + only(reacted != nil, "; triggered "+Listed(reacted, 5))
	return append([]string{notice}, d.Notices...), problems
}

// AddUndo tells how a host's run has been taken back with its wave, or the error that has kept it from that.
func (m *Merger) AddUndo(host int, undo *Document, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err != nil {
		problem := source.Problem{Message: "its run may not have been undone; `trueup undo` with the same hosts does that: " + err.Error()}
		share(m.problems, problem, problem, host, 0)
		return
	}
	if len(undo.Resources) == 0 && undo.Succeeded() {
		return
	}
	m.doc.Undone = true
	m.doc.Hosts[host].Undone = true
	notices, problems := undo.asUndo()
	for i, notice := range notices {
		share(m.notices, notice, notice, host, i)
	}
	for i, problem := range problems {
		share(m.problems, problem, problem, host, i)
	}
}
