package engine

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/engine/journal"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/schema"
)

// considerStrays deals with what the state created and no longer declares. With
// Prune each becomes a removal at the end of the sequence. It returns the notes on the others.
func (r *run) considerStrays(strays []*journal.Created) (notes []string, err error) {
	if len(strays) == 0 {
		return nil, nil
	}
	others, err := r.inventory.Others()
	if err != nil {
		return nil, err
	}
	idle, needed := r.idleObjects(), r.neededObjects()
	var doomed []*journal.Created
	for _, c := range strays {
		_, name, _ := strings.Cut(c.Key, ":")
		what := fmt.Sprintf("%s (%s, once %s)", name, c.Kind, c.ID)
		keys := []string{c.Key, realKey(c.Key)}
		_, protected := r.journal.Protector(c.Key)
		switch other := cmp.Or(others[keys[0]], others[keys[1]]); {
		case idle[c.Key] || r.leftOut(c) || slices.ContainsFunc(keys, r.declares):
		case r.unread(c):
			notes = append(notes, what+" stays because "+c.File+", which declared it, is still there and is not loaded in this run")
		case other != "":
			notes = append(notes, what+" is no longer declared here, and stays because the state "+other+" declares it")
		case needed[c.Key] != "":
			notes = append(notes, what+" is no longer declared, and stays because "+needed[c.Key]+" uses it")
		case protected:
			notes = append(notes, what+" is no longer declared, and stays because it is protected")
		case r.Prune && !r.doc.HasKind(c.Kind, r.registry.Catalog):
			notes = append(notes, what+" stays because no plugin provides its kind")
		case r.Prune && r.narrowed:
			notes = append(notes, what+" stays because --only or a tag narrows this run")
		case !r.Prune && r.doc.HasKind(c.Kind, r.registry.Catalog) && r.registry.Kinds[c.Kind].Info().Prune == modules.PruneNames:
			notes = append(notes, what+" was created by this state and is no longer declared; it holds data, so only `state: absent` removes it")
		case !r.Prune:
			notes = append(notes, what+" was created by this state and is no longer declared; --prune removes it")
		default:
			doomed = append(doomed, c)
		}
	}
	return notes, r.addRemovals(doomed)
}

// realKey is the key of a path without the links above it.
func realKey(key string) string {
	if path, ok := strings.CutPrefix(key, pathSpace); ok {
		if place, err := new(hostfs.View).Resolve(path, false); err == nil {
			return pathSpace + place.Path
		}
	}
	return key
}

// declares reports whether the files name an object, or anything below it.
func (r *run) declares(key string) bool {
	near := withPrefix(r.declare(), func(d modules.Declaration) string { return d.Key }, key)
	return slices.ContainsFunc(near, func(d modules.Declaration) bool {
		return d.Key == key || !d.Absent && strings.Contains(key, ":/") && strings.HasPrefix(d.Key, key+"/")
	})
}

// leftOut reports whether a `when` may be all that keeps an object from being declared.
func (r *run) leftOut(c *journal.Created) bool {
	members, known := r.doc.Members(c.ID)
	if known && len(members) == 1 {
		n := r.nodes[members[0].Index]
		return n.Unlocated && !r.Prune || n.unavailable()
	}
	return known && len(members) == 0
}

// unread reports whether an object was last declared in a file that is still there, and may be left out only for this run.
func (r *run) unread(c *journal.Created) bool {
	path := filepath.Join(r.doc.Dir, c.File)
	_, err := os.Stat(path)
	return (r.doc.Partial || c.OfSeveral) && c.File != "" && !errors.Is(err, fs.ErrNotExist) && !slices.Contains(r.doc.Files, path)
}

// idleObjects gives the objects of the resources that `when` leaves out, as far as those can be told.
func (r *run) idleObjects() map[string]bool {
	objects := map[string]bool{}
	for _, idle := range r.doc.Idle() {
		n := &node{Resource: idle, progress: progress{values: idle.Values}}
		objects[r.registry.Kinds[idle.Kind].Check([]modules.Resource{n.resource()})[0].Object] = true
	}
	return objects
}

// neededObjects gives, for each object that a present resource needs, one such resource.
func (r *run) neededObjects() map[string]string {
	by := map[string]string{}
	for _, n := range slices.Backward(r.nodes) {
		if n.checked.Absent {
			continue
		}
		for _, key := range n.checked.Needs {
			by[strings.TrimSuffix(key, "/")] = n.ID
		}
	}
	return by
}

// addRemovals appends a node for each stray, in the reverse of the order that made them.
func (r *run) addRemovals(doomed []*journal.Created) error {
	slices.SortStableFunc(doomed, func(a, b *journal.Created) int { return b.Position - a.Position })
	byKey := map[string]*node{}
	var added []*node
	for _, c := range doomed {
		n, err := r.removal(c)
		if err != nil {
			return fmt.Errorf("--prune refuses, and nothing was done: %s (once %s): %w", nameOf(c.Key), c.ID, err)
		}
		byKey[c.Key], added = n, append(added, n)
	}
	for _, n := range added {
		for _, key := range slices.AppendSeq(slices.Clip(n.stray.After), modules.Above(n.stray.Key)) {
			if later := byKey[key]; later != nil && later != n {
				later.needs = append(later.needs, need{on: n, key: key, weak: true})
			}
		}
	}
	r.nodes, r.prunes = append(r.nodes, added...), added != nil
	r.addSecondTurns(added)
	r.fixSequence()
	return nil
}

func (r *run) removal(c *journal.Created) (*node, error) {
	if now := r.varFiles(); c.VarFiles != now {
		return nil, fmt.Errorf("it was declared with the var-files [%s], and this run has [%s]; pass the former, or declare it `state: absent`", c.VarFiles, now)
	}
	id := c.ID
	if _, taken := r.doc.Members(id); taken {
		id += " (was " + nameOf(c.Key) + ")"
	}
	resource, err := r.doc.Append(schema.Synthetic{ID: id, Kind: c.Kind, Spec: c.Identity, Dir: r.doc.Dir, Origin: "--prune"}, r.registry.Catalog)
	if err != nil {
		return nil, err
	}
	n := &node{Resource: resource, kind: r.registry.Kinds[c.Kind], key: c.Key, selected: true, stray: c, progress: progress{values: resource.Values}}
	if n.checked = n.kind.Check([]modules.Resource{n.resource()})[0]; len(n.checked.Problems) > 0 {
		return nil, &n.checked.Problems[0]
	}
	if n.checked.Object != c.Key || n.checked.Endpoint != c.Endpoints {
		return nil, errors.New("it was made on another server than the one that this run would reach")
	}
	return n, nil
}

// mayPrune judges a stray at its turn, when all that is declared has had its own. If not, the node is ended.
func (r *run) mayPrune(n *node) bool {
	switch {
	case r.anyFailed:
		r.skip(n, "nothing is pruned in a run in which something has failed")
	case !r.nameAll():
		r.postpone(n, "it cannot be pruned while a declared name is unknown")
	case r.declares(n.stray.Key):
		n.values.LeftOut = true
		r.finish(n, report.Unchanged)
	default:
		return true
	}
	return false
}

// prunePlan adjusts the plan of a stray. One that holds data is only named, with what to write to remove it.
func prunePlan(n *node, plan modules.Plan) modules.Plan {
	switch {
	case plan.Error != nil:
	case plan.Action.Works() && n.kind.Info().Prune == modules.PruneNames:
		return modules.Plan{Action: modules.None, Notice: fmt.Sprintf("it is no longer declared, and holds data, so it stays; to remove it, declare `%s: %s`", n.Kind, n.Spec)}
	case plan.Action.Works():
		plan.Reason = strings.TrimSuffix("this state created it, and no longer declares it; "+plan.Reason, "; ")
	case plan.Action == modules.None && plan.Notice == "":
		n.quiet = true
	}
	return plan
}
