package engine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/trueup-dev/trueup/engine/journal"
	"github.com/trueup-dev/trueup/modules/lib/durable"
	"github.com/trueup-dev/trueup/schema"
)

// A run keeps what watches its changes beside their backups, so that an undo needs no state file.

// watchersVersion 2 has each watcher's timeout, retries and privacy.
const watchersVersion = 2

// watch is a line of a backup's list of watchers: a resource, or one of the causes that it watches.
type watch struct {
	Format int    `json:"trueup_watchers"`
	ID     string `json:"id"`
	Key    string `json:"key"`
	Cause  string `json:"cause,omitempty"`
	Action string `json:"action,omitempty"`
	// Resource is missing if it needs secrets or outputs, which only its own state can supply.
	Resource *schema.Synthetic `json:"resource,omitempty"`
	Position int               `json:"position,omitzero"`
}

// saveWatchers adds what watches the nodes, and what watches that in turn, to the run's backup.
func (r *run) saveWatchers(nodes []*node) error {
	var lines []byte
	var add func(n *node)
	add = func(n *node) {
		if n.watchersSaved {
			return
		}
		n.watchersSaved = true
		for _, w := range n.watchers {
			line := watch{Format: watchersVersion, ID: w.ID, Key: w.key, Cause: n.ID, Action: w.action, Position: w.position}
			if !w.Late && !w.saved {
				w.saved = true
				line.Resource = w.AsSynthetic()
			}
			lines = durable.AppendRecord(lines, line)
			add(w.node)
		}
	}
	for _, n := range nodes {
		add(n)
	}
	if lines == nil {
		return nil
	}
	if err := os.MkdirAll(r.env.BackupDir, 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(filepath.Join(r.env.BackupDir, journal.WatchersFile), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(lines)
	return errors.Join(err, f.Sync(), f.Close())
}

// readWatchers lists the watchers of a backup, in the order of its run.
func readWatchers(dir string) ([]watch, error) {
	all, _, err := durable.ReadRecords[watch](filepath.Join(dir, journal.WatchersFile)) // the backup's checksum tells of damage
	for _, w := range all {
		if w.Format > watchersVersion {
			return nil, fmt.Errorf("the backup in %s has format %d, from a newer trueup", dir, w.Format)
		}
	}
	slices.SortStableFunc(all, func(a, b watch) int { return a.Position - b.Position })
	return all, err
}
