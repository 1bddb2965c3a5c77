package journal

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules/lib/durable"
)

// runVersion 2 has the checksum of the run's backup.
const runVersion = 2

// History is the runs in a state directory. Only the holder of the lock may change it.
type History struct{ StateDir string }

func (h History) path(number int) string {
	return filepath.Join(h.StateDir, "history", strconv.Itoa(number))
}

// BackupDir is where a run keeps what it overwrites.
func (h History) BackupDir(number int) string {
	return filepath.Join(h.StateDir, "backups", strconv.Itoa(number))
}

// Numbers lists the runs, oldest first.
func (h History) Numbers() ([]int, error) {
	dir, err := os.Open(filepath.Dir(h.path(0)))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	var numbers []int
	for _, name := range names {
		number, notNumber := strconv.Atoi(name)
		if notNumber == nil {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	return numbers, err
}

// ErrNoRun is the error of asking for a run that the history does not have.
var ErrNoRun = errors.New("the history has no run")

// Read gives a run.
func (h History) Read(number int) (*report.Run, error) {
	data, err := os.ReadFile(h.path(number))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w %d; `trueup history` lists them", ErrNoRun, number)
	}
	var run report.Run
	if err == nil {
		err = json.Unmarshal(data, &run)
		err = checkFormat(err, run.Format, runVersion)
	}
	if err == nil && (run.Report == nil || run.Report.Run != number) {
		err = errors.New("it is damaged")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read run %d from %s: %w", number, h.path(number), err)
	}
	return &run, nil
}

// Query picks runs. Its zero value picks all.
type Query struct {
	// Limit is how many of the newest to give.
	Limit int `json:"limit"`
	// Resource is the id of one that must have taken part. Nothing else of a run is then given.
	Resource string    `json:"resource"`
	Since    time.Time `json:"since"`
	Rollout  string    `json:"rollout"`
	Number   int       `json:"number"`
	// State is the name of one. A host calls an unnamed one that was sent to it by PushedPrefix and that.
	State string `json:"state"`
}

// PushedPrefix goes before the path that names a state, on a host on which that is no path.
const PushedPrefix = "pushed "

// picks reports whether a run is one of the query's.
func (q Query) picks(run *report.Run) bool {
	doc := run.Report
	hasResource := q.Resource == "" || len(doc.Resources) > 0
	isOfRollout := q.Rollout == "" || doc.Rollout == q.Rollout
	isOfState := q.State == "" || strings.TrimPrefix(doc.Name, PushedPrefix) == q.State
	return hasResource && isOfRollout && isOfState && !run.Time.Before(q.Since)
}

// Recent gives the runs that a query picks, newest first.
// A record that cannot be read costs only itself: the error names it, and the other runs are given all the same.
func (h History) Recent(q Query) ([]*report.Run, error) {
	numbers, err := h.Numbers()
	runs := []*report.Run{}
	for _, number := range slices.Backward(numbers) {
		if q.Limit > 0 && len(runs) == q.Limit {
			break
		}
		if q.Number != 0 && number != q.Number {
			continue
		}
		run, readErr := h.Read(number)
		if readErr != nil {
			err = errors.Join(err, readErr)
			continue
		}
		run = run.Only(q.Resource)
		if q.picks(run) {
			runs = append(runs, run)
		}
	}
	return runs, err
}

// Begin gives a run its number, before it changes anything. Until End, the history shows it as killed.
func (h History) Begin(doc *report.Document) (int, error) {
	numbers, err := h.Numbers()
	if err != nil {
		return 0, err
	}
	doc.Interrupted = true
	doc.Run = nextNumber(numbers)
	doc.Notices = []string{"this run was killed, or is still going; what it changed is known only to `trueup undo`"}
	return doc.Run, h.write(&report.Run{Report: doc})
}

func nextNumber(sorted []int) int {
	if len(sorted) == 0 {
		return 1
	}
	return sorted[len(sorted)-1] + 1
}

func (h History) write(run *report.Run) error {
	run.Format = runVersion
	run.Folders = run.Report.Folders
	run.Time = time.Now().UTC().Truncate(time.Second)
	path := h.path(run.Report.Run)
	// A large run is streamed, and so not held in memory twice.
	fill := func(w io.Writer) error {
		return json.MarshalWrite(w, run, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), durable.Write(path, 0o600, fill)); err != nil {
		return fmt.Errorf("cannot write the history: %w", err)
	}
	return nil
}

// End records a run that changed something or failed, numbering it if Begin has not, and trims the history.
func (h History) End(doc *report.Document) error {
	numbers, err := h.Numbers()
	if err != nil {
		return err
	}
	if doc.Run == 0 && doc.Succeeded() {
		h.expire(numbers)
		return nil
	}
	kept := *doc
	isUnchanged := func(r report.Resource) bool { return r.Status == report.Unchanged }
	// The copy would be the peak of a large first run, which has nothing to leave out.
	if slices.ContainsFunc(doc.Resources, isUnchanged) {
		kept.Resources = slices.DeleteFunc(slices.Clone(doc.Resources), isUnchanged)
	}
	run := &report.Run{Report: &kept}
	if doc.Run == 0 {
		kept.Run = nextNumber(numbers)
	}
	// A failure that recurs every minute must not push all else out.
	before, err := h.Read(kept.Run - 1)
	if err == nil && h.sameFailure(before.Report, &kept) {
		h.remove(kept.Run)
		_ = os.RemoveAll(h.BackupDir(before.Report.Run)) // it holds nothing to restore
		kept.Run = before.Report.Run
		run.Repeats = before.Repeats + 1
	}
	doc.Run = kept.Run
	run.Backup = h.backupSum(kept.Run)
	if err := h.write(run); err != nil {
		return err
	}
	older := slices.DeleteFunc(numbers, func(n int) bool { return n >= kept.Run })
	h.trim(older, run)
	return nil
}

func (h History) sameFailure(a, b *report.Document) bool {
	words := func(d *report.Document) string {
		var text strings.Builder
		fmt.Fprint(&text, d.Name, d.Problems, d.Interrupted)
		for _, r := range d.Resources {
			text.WriteString(r.ID + r.Error + string(r.Status))
		}
		return text.String()
	}
	changedNothing := a.Summary.Changed+b.Summary.Changed == 0 && !h.HasBackup(a.Run) && !h.HasBackup(b.Run)
	return changedNothing && !a.Interrupted && words(a) == words(b)
}
