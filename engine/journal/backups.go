package journal

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// SchedulePrefix starts the name of the state that installs or removes a schedule.
const SchedulePrefix = "schedule "

// hasBackupList is the quick half of HasBackup.
func (h History) hasBackupList(number int) bool {
	_, err := os.Stat(filepath.Join(h.BackupDir(number), hostfs.ChangesFile))
	return err == nil
}

// HasBackup reports whether a run has something to restore, or may have.
func (h History) HasBackup(number int) bool {
	backup, err := hostfs.ReadBackup(h.BackupDir(number))
	return err != nil || len(backup.Paths) > 0
}

// backupSum is the checksum of a backup's lists. It is empty if there are none.
func (h History) backupSum(number int) string {
	sum := sha256.New()
	var size int64
	for _, name := range []string{hostfs.ChangesFile, watchersFile} {
		file, err := os.Open(filepath.Join(h.BackupDir(number), name))
		if err != nil {
			continue // a run need not have either; one that is lost later changes the sum
		}
		n, _ := io.Copy(sum, file)
		size += n
		file.Close()
	}
	if size == 0 {
		return ""
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// BackupIsWhole reports whether a run's backup still lists all that it did when the run ended.
func (h History) BackupIsWhole(run *report.Run) bool {
	if run.Backup != "" {
		return run.Backup == h.backupSum(run.Report.Run)
	}
	// A killed run has no checksum, and may have been cut off in a line.
	if run.Report.Interrupted {
		return true
	}
	// Nor has a run of format 1, so its backup is held against its report.
	backup, err := hostfs.ReadBackup(h.BackupDir(run.Report.Run))
	lost := len(backup.Paths) == 0 && changedPaths(run)
	return err == nil && backup.Unreadable == 0 && !lost
}

func changedPaths(run *report.Run) bool {
	return slices.ContainsFunc(run.Report.Resources, func(r report.Resource) bool {
		return r.Status == report.Changed && r.Action != string(modules.Run) && modules.IsPath(r.Object)
	})
}

// undoable reports whether a run is an apply of a state that changed a file. One whose backup is damaged may be.
func (h History) undoable(run *report.Run) bool {
	doc := run.Report
	if doc.Mode != "apply" || strings.HasPrefix(doc.Name, SchedulePrefix) {
		return false
	}
	return h.HasBackup(doc.Run) || !h.BackupIsWhole(run)
}

// LastRollout gives the id of the newest rollout in which an apply changed a file here, of those that a query picks. It may be empty.
func (h History) LastRollout(q Query) (string, error) {
	runs, damage := h.Recent(q)
	for _, run := range runs {
		if run.Report.Rollout != "" && h.undoable(run) {
			return run.Report.Rollout, nil
		}
	}
	return "", damage
}

// ErrNothingToUndo is the error of a history in which no apply has changed a file.
var ErrNothingToUndo = errors.New("the history has no apply that changed a file")

// LastUndoable gives the run that a bare undo means. It never passes over one that it cannot tell from that.
func (h History) LastUndoable() (*report.Run, error) {
	numbers, err := h.Numbers()
	if err != nil {
		return nil, err
	}
	for _, number := range slices.Backward(numbers) {
		run, err := h.Read(number)
		switch {
		case err != nil && h.HasBackup(number):
			return nil, fmt.Errorf("%w. It changed files, and may be the last apply; `trueup undo %d` restores them, or name an earlier run", err, number)
		case err == nil && h.undoable(run):
			return run, nil
		}
	}
	return nil, ErrNothingToUndo
}
