package journal

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/trueup-dev/trueup/modules/lib/durable"
	"github.com/trueup-dev/trueup/schema"
)

// A run keeps what watches its changes beside their backups, so that an undo needs no state file.

const (
	watchersFile = "watchers"
	// watchersVersion 2 has each watcher's timeout, retries, privacy and prerequisites.
	watchersVersion = 2
)

// Watch is a line of a backup's list of watchers: a resource, and one of the causes that it watches.
type Watch struct {
	Format int    `json:"trueup_watchers"`
	ID     string `json:"id"`
	Key    string `json:"key"`
	Cause  string `json:"cause,omitempty"`
	Action string `json:"action,omitempty"`
	// Resource is in a watcher's first line, unless it needs secrets or outputs, which only its own state can supply.
	Resource *schema.Synthetic `json:"resource,omitempty"`
	Position int               `json:"position,omitzero"`
	// Requires, beside Resource, holds the ids of the watchers that must not have failed.
	Requires []string `json:"requires,omitempty"`
}

// AddWatches makes lines of a run's list durable.
func (h History) AddWatches(number int, watches []Watch) error {
	if len(watches) == 0 {
		return nil
	}
	var lines []byte
	for _, w := range watches {
		w.Format = watchersVersion
		lines = durable.AppendRecord(lines, w)
	}
	dir := h.BackupDir(number)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(filepath.Join(dir, watchersFile), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	size, err := f.Seek(0, io.SeekEnd)
	if err == nil && size == 0 { // the file is new
		err = durable.SyncDir(dir)
	}
	if err == nil {
		_, err = f.Write(lines)
	}
	return errors.Join(err, f.Sync(), f.Close())
}

// Watches gives a run's list, in the order of the run.
func (h History) Watches(number int) ([]Watch, error) {
	dir := h.BackupDir(number)
	all, _, err := durable.ReadRecords[Watch](filepath.Join(dir, watchersFile)) // the backup's checksum tells of damage
	for _, w := range all {
		if w.Format > watchersVersion {
			return nil, fmt.Errorf("the backup in %s has format %d, from a newer trueup", dir, w.Format)
		}
	}
	slices.SortStableFunc(all, func(a, b Watch) int { return a.Position - b.Position })
	return all, err
}
