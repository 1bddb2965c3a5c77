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
	"time"

	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules/lib/durable"
)

const runVersion = 1

// The bounds of the history and the backups together. The latest run is always kept.
const (
	maxAge   = 90 * 24 * time.Hour
	maxRuns  = 1000
	maxBytes = 256 << 20
)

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
	} else if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	var numbers []int
	for _, name := range names {
		if number, err := strconv.Atoi(name); err == nil {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	return numbers, err
}

// Read gives a run.
func (h History) Read(number int) (*report.Run, error) {
	data, err := os.ReadFile(h.path(number))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the history has no run %d; `trueup history` lists them", number)
	}
	var run report.Run
	if err == nil {
		err = json.Unmarshal(data, &run)
		err = checkFormat(err, run.Format, runVersion)
	}
	if err != nil || run.Report == nil {
		return nil, fmt.Errorf("cannot read %s: %w", h.path(number), err)
	}
	return &run, nil
}

// Recent gives up to limit runs, newest first, or with 0 all. With an id, it gives those in which that resource took part.
func (h History) Recent(id string, limit int) ([]*report.Run, error) {
	numbers, err := h.Numbers()
	runs := []*report.Run{}
	for i := len(numbers) - 1; i >= 0 && (limit <= 0 || len(runs) < limit); i-- {
		run, err := h.Read(numbers[i])
		if err != nil {
			return nil, err
		}
		if run = run.Only(id); id == "" || len(run.Report.Resources) > 0 {
			runs = append(runs, run)
		}
	}
	return runs, err
}

// Begin gives a run its number, before it changes anything. Until End, the history shows it as killed.
func (h History) Begin(mode, state string) (int, error) {
	numbers, err := h.Numbers()
	if err != nil {
		return 0, err
	}
	doc := report.New(mode)
	doc.Name, doc.Interrupted, doc.Run = state, true, slices.Max(append(numbers, 0))+1
	doc.Notices = []string{"this run was killed, or is still going; what it changed is known only to `trueup undo`"}
	return doc.Run, h.write(&report.Run{Report: doc})
}

func (h History) write(run *report.Run) error {
	run.Format, run.Time = runVersion, time.Now().UTC().Truncate(time.Second)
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
	if doc.Run == 0 && doc.Succeeded() {
		return nil
	}
	numbers, err := h.Numbers()
	if err != nil {
		return err
	}
	kept := *doc
	kept.Resources = slices.DeleteFunc(slices.Clone(doc.Resources), func(r report.Resource) bool { return r.Status == report.Unchanged })
	run := &report.Run{Report: &kept}
	if doc.Run == 0 {
		kept.Run = slices.Max(append(numbers, 0)) + 1
	}
	// A failure that recurs every minute must not push all else out.
	if before, err := h.Read(kept.Run - 1); err == nil && h.sameFailure(before.Report, &kept) {
		h.remove(kept.Run)
		kept.Run, run.Repeats = kept.Run-1, before.Repeats+1
	}
	doc.Run = kept.Run
	if err := h.write(run); err != nil {
		return err
	}
	h.trim(slices.DeleteFunc(numbers, func(n int) bool { return n >= kept.Run }), kept.Run)
	return nil
}

func (h History) sameFailure(a, b *report.Document) bool {
	words := func(d *report.Document) string {
		text := fmt.Sprint(d.Name, d.Problems, d.Interrupted)
		for _, r := range d.Resources {
			text += r.ID + r.Error + string(r.Status)
		}
		return text
	}
	return a.Summary.Changed+b.Summary.Changed == 0 && !a.Interrupted && size(h.BackupDir(b.Run)) == 0 && words(a) == words(b)
}

// remove drops a run, its backups first, so that none is ever left without its run. The next run tries again what fails.
func (h History) remove(number int) {
	if os.RemoveAll(h.BackupDir(number)) == nil {
		_ = os.Remove(h.path(number))
	}
}

// trim removes the oldest runs that are past a bound.
func (h History) trim(older []int, latest int) {
	for ; len(older) > 0; older = older[1:] {
		if info, err := os.Stat(h.path(older[0])); len(older) < maxRuns && err == nil && time.Since(info.ModTime()) < maxAge {
			break
		}
		h.remove(older[0])
	}
	// Measuring all takes longer than a small run, so room is kept for the runs between two measurements.
	const every, room = 32, 16 << 20
	var since int64
	for number := latest; number%every != 0; number-- {
		since += h.sizeOf(number)
	}
	if since <= room && latest%every != 0 {
		return
	}
	total := h.sizeOf(latest)
	for _, number := range slices.Backward(older) {
		if total += h.sizeOf(number); total > maxBytes-room {
			h.remove(number)
		}
	}
}

func (h History) sizeOf(number int) int64 { return size(h.path(number)) + size(h.BackupDir(number)) }

// size is that of a file, or of the files in a folder.
func size(path string) (total int64) {
	_ = filepath.Walk(path, func(_ string, info fs.FileInfo, err error) error { // what cannot be read counts as nothing
		if err == nil && !info.IsDir() {
			total += info.Size()
		}
		return nil
	})
	return total
}
