package engine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/engine/journal"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/durable"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/schema"
)

const watchersVersion = 1

// watch is a line of a backup's file "watchers": a resource, or one of the causes that it watches.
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

// saveWatchers keeps what watches the nodes beside their backups, so that an undo needs no state file.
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
				w.saved, line.Resource = true, &schema.Synthetic{ID: w.ID, Kind: w.Kind, Spec: w.Spec, Dir: w.Dir(), Connections: w.Connections, Wanted: w.Wanted}
			}
			lines = durable.AppendRecord(lines, modules.JSON(line))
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
	f, err := os.OpenFile(filepath.Join(r.env.BackupDir, "watchers"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(lines)
	return errors.Join(err, f.Sync(), f.Close())
}

func readWatchers(dir string) ([]watch, error) {
	all, err := durable.ReadRecords[watch](filepath.Join(dir, "watchers"))
	for _, w := range all {
		if w.Format != watchersVersion {
			return nil, fmt.Errorf("the backup in %s has format %d, from a newer trueup", dir, w.Format)
		}
	}
	slices.SortStableFunc(all, func(a, b watch) int { return a.Position - b.Position })
	return all, err
}

// Undo makes the graph that takes back what a run did to files, and triggers
// what watched them. The registry must have the kind "restore".
func Undo(history journal.History, past *report.Document, registry *modules.Registry) (*Graph, error) {
	dir := history.BackupDir(past.Run)
	saved, err := hostfs.ReadBackup(dir)
	if err != nil {
		return nil, err
	}
	watches, err := readWatchers(dir)
	if err != nil {
		return nil, err
	}
	doc, origin := &schema.Document{Name: past.Name}, fmt.Sprint("run ", past.Run)
	byCause := map[string][]*schema.Resource{}
	for _, h := range hostfs.Histories(saved) {
		r, _ := doc.Append(schema.Synthetic{ID: h.Path, Kind: "restore", Spec: modules.JSON(h), Dir: "/", Origin: origin}, schema.Catalog{}) // with no catalog it cannot fail
		for _, id := range slices.Compact(h.Resources) {
			byCause[id] = append(byCause[id], r)
		}
	}
	var notices []string
	for _, r := range past.Resources {
		switch {
		case r.Status != report.Changed || strings.HasPrefix(r.Object, pathSpace) && byCause[r.ID] != nil:
		case byCause[r.ID] != nil:
			notices = append(notices, fmt.Sprintf("of %s (%s), only the files are restored", r.ID, r.What()))
		case !r.OnlyReacts():
			notices = append(notices, fmt.Sprintf("%s (%s, %s) cannot be undone", r.ID, r.What(), r.Outcome()))
		}
	}
	watchers, owed := map[string]*schema.Resource{}, map[*schema.Resource][]watch{}
	for _, w := range watches {
		if w.Resource != nil && registry.Kinds[w.Resource.Kind] != nil && watchers[w.ID] == nil {
			w.Resource.Origin = origin
			watchers[w.ID], _ = doc.Append(*w.Resource, schema.Catalog{})
			watchers[w.ID].Watches, byCause[w.ID] = true, append(byCause[w.ID], watchers[w.ID])
		}
	}
	for _, w := range watches {
		for _, cause := range byCause[w.Cause] {
			if watcher := watchers[w.ID]; watcher != nil {
				watcher.Edges = append(watcher.Edges, schema.Edge{After: cause, Relation: "watch", Action: w.Action})
			} else {
				owed[cause] = append(owed[cause], w)
				notices = appendNew(notices, w.ID+" needs its state file, so it is left owing its reaction, for the next apply of "+past.Name)
			}
		}
	}
	problems := &schema.Problems{}
	g := Build(doc, registry, problems, true)
	if problems.Len() > 0 {
		return nil, &problems.Sorted()[0]
	}
	for _, n := range g.nodes {
		n.onlyReacts = n.Kind != "restore"
		for _, w := range owed[n.Resource] {
			n.watchers = append(n.watchers, watcher{&node{Resource: &schema.Resource{ID: w.ID, Late: true}, key: w.Key}, w.Action})
		}
	}
	g.notices = notices
	return g, nil
}
