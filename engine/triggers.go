package engine

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/trueup-dev/trueup/engine/graph"
	"github.com/trueup-dev/trueup/engine/journal"
)

type recordedTrigger struct {
	watcher *node
	trigger journal.Trigger
}

// recordTriggers makes a node's watchers owe their reaction, selected or not, before the node changes.
func (r *recorder) recordTriggers(n *node) {
	for _, w := range n.Watchers {
		t := journal.Trigger{State: r.doc.Name, Watcher: w.ID, File: r.realFile(w.Node), Cause: n.ID, Action: w.Action}
		if !r.journal.Owe(w.Key, t) {
			continue
		}
		watcher := r.own(w.Node)
		watcher.triggers.causes = append(watcher.triggers.causes, n.ID)
		n.triggers.recorded = append(n.triggers.recorded, recordedTrigger{watcher: watcher, trigger: t})
	}
}

// withdrawTriggers takes them back for a change that was never made.
func (r *recorder) withdrawTriggers(n *node) {
	for _, recorded := range n.triggers.recorded {
		r.journal.Settle(recorded.watcher.Key, recorded.trigger)
	}
	n.triggers.recorded = nil
}

// staleTriggers gives a notice for each of this state's watchers that owes a reaction and is no longer in it.
// It drops those that it was told to forget, and takes over those that this state recorded under another name.
func (r *recorder) staleTriggers() []string {
	var notices []string
	for _, key := range r.journal.Watchers() {
		owed := r.journal.Owed(key)
		t := owed[0]
		watcher := r.state.Named(t.Watcher)
		switch {
		case r.isOwnByAnotherName(t, watcher):
			r.takeOver(key, owed, watcher)
		case r.mayBeOwnElsewhere(t, watcher):
			notices = append(notices, fmt.Sprintf("%s of the state %s still owes its reaction to a change of %s. "+
				"If this is another checkout of that state, pass that path as --name; "+
				"with a `name` of its own, a state is the same in every checkout", t.Watcher, t.State, t.Cause))
		case t.State != r.doc.Name || r.stillWatches(t.Watcher, key):
		case slices.Contains(r.job.Forget, t.Watcher):
			r.journal.Settle(key, owed...)
		default:
			notices = append(notices, fmt.Sprintf("%s still owes its reaction to a change of %s, but is no longer declared; "+
				"declare it again, or drop that with `apply --forget-trigger '%[1]s'`", t.Watcher, t.Cause))
		}
	}
	return notices
}

// stillWatches reports whether the files have a watcher's object, or its id. That may be left out by `when`.
func (r *recorder) stillWatches(id, key string) bool {
	members, known := r.doc.Members(id)
	if r.state.Provides(key) {
		return true
	}
	return known && (len(members) == 0 || r.state.Of(members[0]).Key == key)
}

// isOwnByAnotherName reports whether a trigger is this state's, which was named by its folder in one run and by its file in the next.
func (r *recorder) isOwnByAnotherName(t journal.Trigger, watcher *graph.Node) bool {
	bothByPath := !r.doc.Named && filepath.IsAbs(t.State)
	return r.couldBeOwn(t, watcher) && bothByPath && t.File == r.realFile(watcher)
}

// mayBeOwnElsewhere reports whether a command's trigger may be this state's, recorded when it was in another folder.
func (r *recorder) mayBeOwnElsewhere(t journal.Trigger, watcher *graph.Node) bool {
	if !r.couldBeOwn(t, watcher) {
		return false
	}
	return watcher.Checked.Object == "" && filepath.Base(t.File) == filepath.Base(r.realFile(watcher))
}

// couldBeOwn reports whether a trigger is of another state that goes by its path, and this one has a watcher of that id.
func (r *recorder) couldBeOwn(t journal.Trigger, watcher *graph.Node) bool {
	return t.State != r.doc.Name && t.File != "" && watcher != nil
}

func (r *recorder) takeOver(key string, owed []journal.Trigger, watcher *graph.Node) {
	r.journal.Settle(key, owed...)
	for _, t := range owed {
		t.State = r.doc.Name
		r.journal.Owe(watcher.Key, t)
	}
}

// realFile is the file that declares a node, if the state goes by its path.
func (r *recorder) realFile(n *graph.Node) string {
	if r.doc.Named || r.job.Transient {
		return ""
	}
	path := n.Path()
	real, known := r.realFiles[path]
	if !known {
		real, _ = filepath.EvalSymlinks(path) // standard input has none
		r.realFiles[path] = real
	}
	return real
}

// saveWatchers adds what watches some nodes, and what watches that in turn, to the run's backup. The first call also
// adds those of every node that has been read to have work, so that one sync serves them all. An undo passes over the
// watchers of what has not changed after all.
func (r *recorder) saveWatchers(nodes []*node) error {
	if !r.savedWatchersAhead {
		r.savedWatchersAhead = true
		nodes = slices.Concat(nodes, r.readToHaveWork())
	}
	var watches []journal.Watch
	for _, n := range nodes {
		watches = r.appendWatches(watches, n)
	}
	return r.history.AddWatches(r.number, watches)
}

func (r *recorder) readToHaveWork() []*node {
	var nodes []*node
	for n := range r.each(r.state.Sequence) {
		if n.read.plan != nil && n.read.plan.Action.Works() {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

func (r *recorder) appendWatches(watches []journal.Watch, cause *node) []journal.Watch {
	if cause.triggers.watchersSaved {
		return watches
	}
	cause.triggers.watchersSaved = true
	for _, w := range cause.Watchers {
		watcher := r.own(w.Node)
		watch := journal.Watch{ID: w.ID, Key: w.Key, Cause: cause.ID, Action: w.Action, Position: w.Order}
		if !w.Late && !watcher.triggers.saved {
			watcher.triggers.saved = true
			watch.Resource = w.AsSynthetic()
			watch.Requires = r.requiredWatchers(w.Node)
		}
		watches = r.appendWatches(append(watches, watch), watcher)
	}
	return watches
}

// requiredWatchers gives the ids of the nearest watchers that the files put before a node, directly or through other resources.
func (r *recorder) requiredWatchers(n *graph.Node) []string {
	ids, isKnown := r.required[n]
	if isKnown {
		return ids
	}
	for _, need := range n.Needs {
		switch {
		case need.Edge == nil:
		case need.On.Watches:
			ids = append(ids, need.On.ID)
		default:
			ids = append(ids, r.requiredWatchers(need.On)...)
		}
	}
	slices.Sort(ids)
	r.required[n] = slices.Compact(ids)
	return r.required[n]
}
