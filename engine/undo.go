package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/engine/journal"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/lossless"
	"github.com/trueup-dev/trueup/schema"
)

// Undo makes the graph that takes back what a run did to files, and triggers
// what watched them. The registry must have the kind "restore".
func Undo(history journal.History, run *report.Run, registry *modules.Registry) (*Graph, error) {
	past := run.Report
	dir := history.BackupDir(past.Run)
	backup, err := hostfs.ReadBackup(dir)
	if err != nil {
		return nil, err
	}
	watches, err := readWatchers(dir)
	if err != nil {
		return nil, err
	}
	doc, origin := &schema.Document{Name: past.Name}, fmt.Sprint("run ", past.Run)
	byCause := map[string][]*schema.Resource{}
	for _, h := range backup.Paths {
		r, _ := doc.Append(schema.Synthetic{ID: lossless.Readable(h.Path), Kind: "restore", Spec: modules.JSON(h), Dir: "/", Origin: origin}, schema.Catalog{}) // with no catalog it cannot fail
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
	if !history.BackupIsWhole(run) {
		g.shortfall = fmt.Errorf("the backup of run %d in %s is damaged or gone, so only what it still lists is restored; `trueup history %[1]d` shows all that the run changed", past.Run, dir)
	}
	return g, nil
}
