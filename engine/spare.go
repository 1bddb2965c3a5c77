package engine

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/schema"
)

// This file keeps a purge or a recursive removal from taking what is in use. What the state declares, a kind
// is told on every run. All the rest is dear to find, so it is looked for only once a plan removes something.

// use is a reason to keep an object.
type use struct {
	key string
	// why completes "it stays because".
	why string
	// by is the resource that uses it, if one does.
	by *node
	// certain is not set for what the state only may mean. A purge spares that too, but it stops no declared removal.
	certain bool
	// foreign is set if it is another state's.
	foreign bool
}

// blankFailures refuses a purge or a recursive removal that an empty value has widened.
func (n *node) blankFailures(c *modules.Checked) []modules.Failure {
	var failures []modules.Failure
	for _, field := range n.values.Blank {
		if c.Purges || c.Absent && c.Tree && n.Identifies(field) {
			failures = append(failures, *modules.Fail(field, "an expression in the %s is empty, so this would remove more of what is in %s; "+
				"if that is meant, write the %[1]s without it", field, nameOf(c.Object)))
		}
	}
	return failures
}

// allUses gathers what is in use, once.
func (r *run) allUses() (map[string][]use, error) {
	if r.uses != nil {
		return r.uses, nil
	}
	others, err := r.inventory.Others()
	if err != nil {
		return nil, err
	}
	r.uses = map[string][]use{}
	for key, state := range others {
		r.uses[key] = []use{{key: key, why: "the state " + state + " declares it", certain: true, foreign: true}}
	}
	view := &hostfs.View{}
	addPath := func(path string, u use) {
		for _, key := range keysOfPath(view, path) {
			u.key = key
			r.uses[key] = append(r.uses[key], u)
		}
	}
	for _, path := range slices.Concat(r.OwnFiles, r.ownPaths()) {
		addPath(path, use{why: "this run uses it", certain: true})
	}
	named := map[string]bool{}
	for _, n := range slices.Concat(r.nodes, r.idleNodes()) {
		for _, file := range n.filesUsed() {
			named[file.Path] = true
			addPath(file.Path, use{why: n.ID + " uses it", by: n, certain: file.Certain})
		}
	}
	for _, file := range r.doc.Surveyed(r.registry.Catalog) {
		if !named[file.Path] {
			addPath(file.Path, use{why: "the state uses it", certain: file.Certain})
		}
	}
	return r.uses, nil
}

// ownPaths lists the state's own files and trueup's own folders.
func (r *run) ownPaths() []string {
	return slices.Concat([]string{r.StateDir, r.CacheDir, filepath.Join(r.doc.Dir, schema.LockName)}, r.doc.Files, r.secretFiles())
}

// keysOfPath gives the keys of a path, of the links on the way, and of where those lead.
func keysOfPath(view *hostfs.View, path string) []string {
	keys := []string{pathSpace + path}
	place, err := view.Resolve(path, true)
	if err != nil {
		return keys
	}
	for _, hop := range place.Via {
		keys = appendNew(keys, pathSpace+hop.Path)
	}
	return appendNew(keys, pathSpace+place.Path)
}

// idleNodes gives the resources that `when` leaves out, as far as those can be told.
func (r *run) idleNodes() []*node {
	if r.idle == nil {
		r.idle = []*node{}
		for _, resource := range r.doc.Idle() {
			n := &node{Resource: resource, progress: progress{values: resource.Values}}
			n.checked = r.registry.Kinds[resource.Kind].Check([]modules.Resource{n.resource()})[0]
			r.idle = append(r.idle, n)
		}
	}
	return r.idle
}

// filesUsed lists what a resource reads or runs.
func (n *node) filesUsed() []schema.Use {
	if n.stray != nil || n.checked.Absent {
		return nil
	}
	files := n.Programs(n.values)
	for _, key := range n.checked.Needs {
		path, isPath := strings.CutPrefix(strings.TrimSuffix(key, "/"), pathSpace)
		// A command needs the folder that it runs in, and not what that holds.
		if isPath && n.checked.Object != "" {
			files = append(files, schema.Use{Path: path, Certain: true})
		}
	}
	for _, path := range n.values.Inputs {
		if !slices.ContainsFunc(files, func(file schema.Use) bool { return file.Path == path }) {
			files = append(files, schema.Use{Path: path, Certain: true})
		}
	}
	return files
}

// usesAmong finds the uses of what a node's plan removes, and of the folders between that and the node's own object.
func (r *run) usesAmong(n *node, plan modules.Plan) ([]use, error) {
	removals := removalsOf(n, plan)
	if removals == nil {
		return nil, nil
	}
	uses, err := r.allUses()
	if err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	for _, own := range n.objects() {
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
			found = append(found, uses[key]...)
		}
	}
	return found, nil
}

// spare checks a plan against what is in use. It reports whether the node is to be read again, now that it can be told what to leave.
func (r *run) spare(n *node, plan modules.Plan) (again bool, failure *modules.Failure) {
	sweeps := n.checked.Purges || n.checked.Absent && n.checked.Tree
	if !sweeps || !plan.Action.Works() {
		return false, nil
	}
	found, err := r.usesAmong(n, plan)
	if err != nil {
		return false, modules.AsFailure(err)
	}
	if len(found) > 0 && n.checked.Surveys != "" && n.spared == nil {
		n.spared = found
		return true, nil
	}
	for _, u := range found {
		if u.certain && !n.isDeclaredAfter(u.by) {
			return false, modules.Fail("", "it would remove %s, but %s; %s", nameOf(u.key), u.why, r.remedy(u))
		}
	}
	return false, nil
}

func (r *run) remedy(u use) string {
	switch {
	case u.foreign:
		return "apply that state without it first, or if the state is gone delete its file in " + filepath.Join(r.StateDir, "states")
	case u.by != nil && u.by.kind != nil:
		return "if it is to go once that is done, say so with `requires: " + u.by.ID + "`"
	}
	return "move it elsewhere first"
}

// isDeclaredAfter reports whether the files put a node after another in so many words, directly or through others.
func (n *node) isDeclaredAfter(other *node) bool {
	seen := map[*node]bool{}
	var leadsThere func(from *node) bool
	leadsThere = func(from *node) bool {
		if seen[from] {
			return false
		}
		seen[from] = true
		return slices.ContainsFunc(from.needs, func(need need) bool {
			return need.edge != nil && (need.on == other || leadsThere(need.on))
		})
	}
	return other != nil && leadsThere(n)
}

// withSpared adds what a node has been told to leave to the declarations that it surveys.
func (n *node) withSpared(declared []modules.Declaration) []modules.Declaration {
	if n.spared == nil {
		return declared
	}
	declared = slices.Clone(declared)
	for _, u := range n.spared {
		declared = append(declared, modules.Declaration{Key: u.key, OnlyUsed: true})
	}
	slices.SortStableFunc(declared, func(a, b modules.Declaration) int { return cmp.Compare(a.Key, b.Key) })
	return declared
}

// sparedForOthers words what a node leaves because of another state, which this one's files do not show.
func (n *node) sparedForOthers() string {
	var notes []string
	for _, u := range n.spared {
		if u.foreign {
			notes = append(notes, nameOf(u.key)+" stays because "+u.why)
		}
	}
	return listed(notes)
}
