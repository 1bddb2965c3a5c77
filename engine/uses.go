package engine

import (
	"path/filepath"
	"slices"

	"github.com/trueup-dev/trueup/engine/graph"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/schema"
	"github.com/trueup-dev/trueup/schema/filescan"
)

// uses keeps a removal from taking what is in use. What the state declares, a kind is told on
// every run. All the rest is dear to find, so it is looked for only once something is to be removed.
type uses struct {
	*run
	ownership *ownership
	byKey     map[string][]use
	idle      []*graph.Node
}

// use is a reason to keep an object.
type use struct {
	key string
	// why completes "it stays because".
	why string
	// by is the resource that uses it, if one does.
	by *graph.Node
	// runs is set if that resource is in the graph.
	runs bool
	// certain is not set for what the state only may mean. A purge spares that too, but it stops no declared removal.
	certain bool
	// foreign is set if it is another state's.
	foreign bool
}

// all gathers what is in use, once.
func (u *uses) all() (map[string][]use, error) {
	if u.byKey != nil {
		return u.byKey, nil
	}
	others, err := u.ownership.managed.Others()
	if err != nil {
		return nil, err
	}
	u.byKey = map[string][]use{}
	for key, state := range others {
		u.byKey[key] = []use{{key: key, why: "the state " + state + " declares it", certain: true, foreign: true}}
	}
	for _, path := range slices.Concat(u.job.OwnFiles, u.ownPaths()) {
		u.addPath(path, use{why: "this run uses it", certain: true})
	}
	named := map[string]bool{}
	addFiles := func(n *graph.Node, values *schema.Values, runs bool) {
		for _, file := range filesUsed(n, values) {
			named[file.Path] = true
			u.addPath(file.Path, use{why: n.ID + " uses it", by: n, runs: runs, certain: file.Certain})
		}
	}
	for n := range u.each(u.state.Nodes) {
		addFiles(n.Node, n.values.Values, true)
	}
	for _, n := range u.idleNodes() {
		addFiles(n, &n.Values, false)
	}
	for _, file := range filescan.Uses(u.doc, u.state.Registry.Catalog) {
		if !named[file.Path] {
			u.addPath(file.Path, use{why: "the state uses it", certain: file.Certain})
		}
	}
	return u.byKey, nil
}

// addPath notes a use of a path, of the links on the way, and of where those lead.
func (u *uses) addPath(path string, reason use) {
	key := modules.PathKey(path)
	real, via := u.state.Registry.Paths.Resolve(nil, key, true)
	for _, key := range lists.AppendNew(lists.AppendNew(via, key), real) {
		reason.key = key
		u.byKey[key] = append(u.byKey[key], reason)
	}
}

// idleNodes gives the resources that `when` leaves out, as far as those can be told. They are in no graph.
func (u *uses) idleNodes() []*graph.Node {
	if u.idle != nil {
		return u.idle
	}
	u.idle = []*graph.Node{}
	for _, r := range u.doc.Idle() {
		n := &graph.Node{Resource: r, Module: u.state.Registry.Kinds[r.Kind]}
		n.Checked = new(n.Check(&r.Values))
		u.idle = append(u.idle, n)
	}
	return u.idle
}

// filesUsed lists what a resource reads or runs.
func filesUsed(n *graph.Node, values *schema.Values) []filescan.Use {
	if n.Pruned || n.Checked.Absent {
		return nil
	}
	files := filescan.Programs(n.Resource, values.Spec)
	// A command needs the folder that it runs in, and not what that holds.
	if n.Checked.Object != "" {
		for _, path := range n.Checked.NeededPaths() {
			files = append(files, filescan.Use{Path: path, Certain: true})
		}
	}
	for _, path := range values.Inputs {
		listed := slices.ContainsFunc(files, func(file filescan.Use) bool { return file.Path == path })
		if !listed {
			files = append(files, filescan.Use{Path: path, Certain: true})
		}
	}
	return files
}

// check holds a purge or a recursive removal against what is in use. It reports
// whether the node is to be read again, now that it can be told what to leave.
func (u *uses) check(n *node, plan *modules.Plan) (again bool, failure *modules.Failure) {
	sweeps := n.Checked.Purges || n.Checked.RemovesTree()
	if !sweeps || !plan.Action.Works() {
		return false, nil
	}
	found, err := u.among(n, u.removalsOf(n, plan))
	if err != nil {
		return false, modules.AsFailure(err)
	}
	canBeTold := n.Checked.Surveys != "" && n.read.spared == nil
	if len(found) > 0 && canBeTold {
		n.read.spared = found
		return true, nil
	}
	for _, use := range found {
		hasServed := use.by != nil && n.DeclaredAfter(use.by)
		if use.certain && !hasServed {
			return false, modules.Fail("", "it would remove %s, but %s; %s", modules.NameOf(use.key), use.why, u.remedy(use))
		}
	}
	return false, nil
}

// among finds the uses of what a node removes, and of the folders between that and the node's own object.
func (u *uses) among(n *node, removals []string) ([]use, error) {
	if removals == nil {
		return nil, nil
	}
	all, err := u.all()
	if err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	for _, own := range n.Objects() {
		seen[own] = true
		for above := range modules.Above(own) {
			seen[above] = true
		}
	}
	var found []use
	for _, removal := range removals {
		for _, key := range slices.AppendSeq([]string{removal}, modules.Above(removal)) {
			if seen[key] {
				break
			}
			seen[key] = true
			found = append(found, all[key]...)
		}
	}
	return found, nil
}

func (u *uses) remedy(obstacle use) string {
	switch {
	case obstacle.foreign:
		return "apply that state without it first, or if the state is gone delete its file in " + filepath.Join(u.env.StateDir, "states")
	case obstacle.runs:
		return "if it is to go once that is done, say so with `requires: " + obstacle.by.ID + "`"
	}
	return "move it elsewhere first"
}

// withSpared adds what a node has been told to leave to the declarations that it surveys.
func withSpared(declared []modules.Declaration, spared []use) []modules.Declaration {
	if spared == nil {
		return declared
	}
	declared = slices.Clone(declared)
	for _, u := range spared {
		declared = append(declared, modules.Declaration{Key: u.key, OnlyUsed: true})
	}
	slices.SortStableFunc(declared, byKey)
	return declared
}

// sparedForOthers words what a node leaves because of another state, which this one's files do not show.
func sparedForOthers(spared []use) string {
	var notes []string
	for _, u := range spared {
		if u.foreign {
			notes = append(notes, modules.NameOf(u.key)+" stays because "+u.why)
		}
	}
	return listed(notes)
}
