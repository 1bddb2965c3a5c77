package journal

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/trueup-dev/trueup/engine/report"
)

// The bounds of the history and the backups together.
const (
	maxAge   = 90 * 24 * time.Hour
	maxRuns  = 1000
	maxBytes = 256 << 20
)

// remove drops a run, its backups first, so that none is ever left without its run. The next run tries again what fails.
func (h History) remove(number int) {
	if os.RemoveAll(h.BackupDir(number)) == nil {
		_ = os.Remove(h.path(number))
	}
}

// expire removes the runs that are too old, since their backups hold old secrets, and gives the others. The latest always stays.
func (h History) expire(numbers []int) []int {
	for len(numbers) > 1 {
		info, err := os.Stat(h.path(numbers[0]))
		if err == nil && time.Since(info.ModTime()) < maxAge {
			break
		}
		h.remove(numbers[0])
		numbers = numbers[1:]
	}
	return numbers
}

// trim brings the history within its bounds, after a run has been added to the older ones.
func (h History) trim(older []int, latest *report.Run) {
	number := latest.Report.Run
	older = h.expire(append(older, number))
	older = older[:len(older)-1]
	tooMany := len(older) >= maxRuns
	if !tooMany && !h.mayBeTooLarge(number) {
		return
	}
	// A failure that has changed no file makes room for itself only among the runs that have nothing to restore.
	mayEvictBackups := latest.Report.Succeeded() || h.HasBackup(number)
	kept := h.irreplaceable(older, latest)
	evict := func(old int) bool {
		if slices.Contains(kept, old) || (!mayEvictBackups && h.HasBackup(old)) {
			return false
		}
		h.remove(old)
		return true
	}
	for i := 0; i < len(older) && len(older) >= maxRuns; {
		if evict(older[i]) {
			older = slices.Delete(older, i, i+1)
		} else {
			i++
		}
	}
	if !h.mayBeTooLarge(number) {
		return
	}
	total := h.sizeOf(number)
	for _, old := range slices.Backward(older) {
		total += h.sizeOf(old)
		if total > maxBytes-headroom {
			evict(old)
		}
	}
}

// irreplaceable lists the older runs that stay whatever their size: the one that a bare
// undo means, and while runs fail, the last one that succeeded in changing a file.
func (h History) irreplaceable(older []int, latest *report.Run) []int {
	var kept []int
	needsUndo := !h.undoable(latest)
	needsSuccess := !latest.Report.Succeeded()
	for _, number := range slices.Backward(older) {
		if !needsUndo && !needsSuccess {
			break
		}
		if !h.hasBackupList(number) {
			continue
		}
		run, err := h.Read(number)
		if err != nil || !h.undoable(run) {
			continue
		}
		succeeded := run.Report.Succeeded()
		if needsUndo || succeeded {
			kept = append(kept, number)
		}
		needsUndo = false
		needsSuccess = needsSuccess && !succeeded
	}
	return kept
}

// Measuring all the runs takes longer than a small run, so it is done only every so many, and headroom is kept for those between.
const (
	measureEvery = 32
	headroom     = 16 << 20
)

// mayBeTooLarge reports whether it is time to measure the history.
func (h History) mayBeTooLarge(latest int) bool {
	var since int64
	for number := latest; number%measureEvery != 0; number-- {
		since += h.sizeOf(number)
	}
	return since > headroom || latest%measureEvery == 0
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
