package bundle

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/trueup-dev/trueup/engine/journal"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules/lib/cache"
	"github.com/trueup-dev/trueup/modules/lib/durable"
)

// undonePrefix starts the name of an empty file for each digest that the host has undone.
const undonePrefix = "undone@"

// trial is an apply that is undone if it fails. It is noted before it starts, so that
// the next run can tell from the history what has come of one that was killed.
type trial struct {
	Digest string `json:"digest"`
	// After is the number of the last run in the history before it.
	After int `json:"after"`
}

func (m *Memory) trialFile() string { return filepath.Join(m.dir, "trial") }

// AwaitTurn waits for the repository's other trials, and holds later ones back until Close. It comes
// before Fetch, or a run that has waited for another would try the version which that one has just undone.
func (m *Memory) AwaitTurn(ctx context.Context, wait time.Duration) (io.Closer, error) {
	if err := m.makeFolder(); err != nil {
		return nil, err
	}
	turn := flock.New(filepath.Join(m.dir, "trial.lock"))
	limited, cancel := context.WithTimeout(ctx, wait+time.Second)
	defer cancel()
	_, err := turn.TryLockContext(limited, poll)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, ErrBusy
	}
	return turn, err
}

// BeginTrial notes that the version is about to be applied, and undone if that fails.
func (v *Version) BeginTrial() {
	numbers, _ := journal.History{StateDir: v.memory.stateDir}.Numbers() // The run reports a history that cannot be read.
	// A full disk must not stop the run that may clear it. Without the note, a kill costs one more try at most.
	_ = cache.Put(v.memory.trialFile(), trial{Digest: v.Digest, After: slices.Max(append(numbers, 0))})
}

// EndApply remembers what has come of an apply of the version on this host.
func (v *Version) EndApply(ctx context.Context, doc *report.Document, onTrial bool) error {
	var err error
	switch {
	case doc.Refused() || doc.Interrupted:
		// The next run finishes it, and its undo too.
		return nil
	case doc.Undone:
		err = v.memory.markUndone(v.Digest)
	case doc.Succeeded() || !onTrial:
		err = v.keepAsApplied(ctx)
	}
	if err != nil {
		return err
	}
	return os.RemoveAll(v.memory.trialFile())
}

// settleTrial marks the version of a run that was killed between its undo and EndApply.
func (m *Memory) settleTrial() error {
	t := cache.Get[trial](m.trialFile())
	if t.Digest == "" || !t.wasUndone(m.stateDir) {
		return nil
	}
	if err := m.markUndone(t.Digest); err != nil {
		return err
	}
	return os.RemoveAll(m.trialFile())
}

// wasUndone reports whether an undo has followed a run of the version, and has left nothing of its state on trial.
func (t trial) wasUndone(stateDir string) bool {
	history := journal.History{StateDir: stateDir}
	numbers, _ := history.Numbers() // The run reports a history that cannot be read.
	var before *report.Document
	for _, number := range numbers {
		if number <= t.After {
			continue
		}
		run, err := history.Read(number)
		if err != nil {
			continue
		}
		followsVersion := before != nil && before.Bundle != nil && before.Bundle.Digest == t.Digest
		if followsVersion && run.Report.Mode == "undo" {
			j, err := journal.Open(stateDir)
			return err == nil && len(j.OnTrial(before.Name)) == 0
		}
		before = run.Report
	}
	return false
}

func (m *Memory) undoneFile(digest string) string { return filepath.Join(m.dir, undonePrefix+digest) }

func (m *Memory) hasUndone(digest string) bool {
	_, err := os.Lstat(m.undoneFile(digest))
	return err == nil
}

func (m *Memory) markUndone(digest string) error {
	if err := m.makeFolder(); err != nil {
		return err
	}
	return errors.Join(os.WriteFile(m.undoneFile(digest), nil, 0o600), durable.SyncDir(m.dir))
}

// Retry lets the host try again what it has undone: the digest that the reference is, or else all of its repository. It gives those digests.
func (r *Remote) Retry(stateDir string) ([]string, error) {
	m := r.Memory(stateDir)
	if err := m.settleTrial(); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(m.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var digests []string
	for _, entry := range entries {
		digest, isUndone := strings.CutPrefix(entry.Name(), undonePrefix)
		isMeant := !r.Pinned() || digest == r.ref.Identifier()
		if isUndone && isMeant {
			err = errors.Join(err, os.Remove(m.undoneFile(digest)))
			digests = append(digests, digest)
		}
	}
	return digests, err
}
