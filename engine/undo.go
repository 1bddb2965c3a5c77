package engine

import (
	"errors"
	"fmt"
	"slices"

	"github.com/trueup-dev/trueup/engine/graph"
	"github.com/trueup-dev/trueup/engine/journal"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/schema"
	"github.com/trueup-dev/trueup/schema/source"
)

// Past names the run to undo. Its zero value is the last apply of a state that changed a file.
type Past struct {
	Run int `json:"run,omitzero"`
	// Rollout is that of an apply. A host that has changed nothing in it has nothing to undo.
	Rollout string `json:"rollout,omitempty"`
}

// find gives the run, or nil if the host has had no part in the rollout. A record that cannot be read gives a notice.
func (p *Past) find(history journal.History) (run *report.Run, notices []string, err error) {
	if p.Rollout != "" {
		runs, damage := history.Recent(journal.Query{Rollout: p.Rollout})
		i := slices.IndexFunc(runs, func(run *report.Run) bool { return run.Report.Mode == "apply" })
		if i < 0 {
			return nil, nil, damage
		}
		return runs[i], nil, nil
	}
	if p.Run == 0 {
		run, err = history.LastUndoable()
		return run, nil, err
	}
	run, err = history.Read(p.Run)
	if err == nil || errors.Is(err, journal.ErrNoRun) {
		return run, nil, err
	}
	// The backup alone is enough to restore the files.
	return &report.Run{Report: &report.Document{Run: p.Run}}, []string{err.Error()}, nil
}

// name is what the report calls the run. A rollout has one name on all its hosts, and another number on each.
func (p *Past) name(run *report.Run) string {
	if p.Rollout != "" {
		return "rollout " + p.Rollout
	}
	return fmt.Sprint("run ", run.Report.Run)
}

// state makes what takes the run back, from the history in a state directory.
func (p *Past) state(stateDir string, registry *modules.Registry) (*State, error) {
	history := journal.History{StateDir: stateDir}
	run, notices, err := p.find(history)
	if err != nil {
		return nil, err
	}
	if run == nil {
		return &State{Graph: graph.Build(&schema.Document{}, registry, &source.Problems{}, graph.Live)}, nil
	}
	state, err := undoState(history, run, p.name(run), registry)
	if err == nil {
		state.Notices = append(notices, state.Notices...)
	}
	return state, err
}

// undoState makes the state that takes back what a run did to files, and triggers what watched them. It adds the registry's Undoer to its kinds.
func undoState(history journal.History, run *report.Run, origin string, registry *modules.Registry) (*State, error) {
	past := run.Report
	dir := history.BackupDir(past.Run)
	restorations, err := registry.Undoer.Restorations(dir)
	if err != nil {
		return nil, err
	}
	watches, err := history.Watches(past.Run)
	if err != nil {
		return nil, err
	}
	registry.Add(registry.Undoer)
	u := &undoing{
		past:     past,
		registry: registry,
		doc:      &schema.Document{Name: past.Name, Sources: schema.Sources{Folders: run.Folders}},
		origin:   origin,
		byCause:  map[string][]*schema.Resource{},
		watchers: map[string]*schema.Resource{},
	}
	u.addRestorations(restorations)
	u.noteIrreversible()
	u.addWatchers(watches)
	state, err := u.build(watches)
	if err != nil {
		return nil, err
	}
	if !history.BackupIsWhole(run) {
		state.shortfall = fmt.Errorf("the backup of run %d in %s is damaged or gone, so only what it still lists is restored; "+
			"`trueup history %[1]d` shows all that the run changed", past.Run, dir)
	}
	return state, nil
}

type undoing struct {
	past     *report.Document
	registry *modules.Registry
	doc      *schema.Document
	origin   string
	// byCause holds, for an id of the past run, the resources that stand for it in the undo.
	byCause map[string][]*schema.Resource
	// watchers holds those that can react without their state, by id.
	watchers map[string]*schema.Resource
	notices  []string
}

func (u *undoing) addRestorations(restorations []modules.Restoration) {
	kind := u.registry.Undoer.Info().Name
	for _, restoration := range restorations {
		r := u.doc.Append(schema.Synthetic{ID: restoration.ID, Kind: kind, Spec: restoration.Spec, Dir: "/", Origin: u.origin})
		for _, id := range restoration.Causes {
			u.byCause[id] = append(u.byCause[id], r)
		}
	}
}

// noteIrreversible gives a notice for each change that was to more than files.
func (u *undoing) noteIrreversible() {
	for _, r := range u.past.Resources {
		restored := u.byCause[r.ID] != nil
		switch {
		case r.Status != report.Changed:
		case restored && !modules.IsPath(r.Object):
			u.notices = append(u.notices, fmt.Sprintf("of %s (%s), only the files are restored", r.ID, r.What()))
		case !restored && !r.OnlyReacts():
			u.notices = append(u.notices, fmt.Sprintf("%s (%s, %s) cannot be undone", r.ID, r.What(), r.Outcome()))
		}
	}
}

// addWatchers adds those that the backup has whole, each after its causes and the watchers that it requires.
func (u *undoing) addWatchers(watches []journal.Watch) {
	for _, w := range watches {
		runnable := w.Resource != nil && u.registry.Kinds[w.Resource.Kind] != nil
		if !runnable || u.watchers[w.ID] != nil {
			continue
		}
		w.Resource.Origin = u.origin
		r := u.doc.Append(*w.Resource)
		r.Watches = true
		u.watchers[w.ID] = r
		u.byCause[w.ID] = append(u.byCause[w.ID], r)
	}
	for _, w := range watches {
		watcher := u.watchers[w.ID]
		if watcher == nil {
			continue
		}
		for _, cause := range u.byCause[w.Cause] {
			watcher.Edges = append(watcher.Edges, schema.Edge{After: cause, Relation: schema.Watch, Action: w.Action})
		}
		for _, id := range w.Requires {
			if required, ok := u.watchers[id]; ok {
				watcher.Edges = append(watcher.Edges, schema.Edge{After: required, Relation: schema.Requires})
			}
		}
	}
}

// build orders the resources, and leaves the other watchers owing their reaction.
func (u *undoing) build(watches []journal.Watch) (*State, error) {
	problems := &source.Problems{}
	g := graph.Build(u.doc, u.registry, problems, graph.Live)
	if problems.Len() > 0 {
		return nil, &problems.Sorted()[0]
	}
	state := &State{Graph: g, Notices: u.notices, onlyReact: map[*graph.Node]bool{}}
	for _, w := range watches {
		if watcher, ok := u.watchers[w.ID]; ok {
			state.onlyReact[g.Of(watcher)] = true
			continue
		}
		for _, cause := range u.byCause[w.Cause] {
			g.AddOutsideWatcher(g.Of(cause), w.ID, w.Key, w.Action)
			notice := w.ID + " needs its state file, so it is left owing its reaction, for the next apply of " + u.past.Name
			state.Notices = lists.AppendNew(state.Notices, notice)
		}
	}
	return state, nil
}
