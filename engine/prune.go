package engine

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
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
	uses, err := r.allUses()
	if err != nil {
		return nil, err
	}
	idle, needed, holders := r.idleObjects(), r.neededObjects(), r.dataHolders(strays)
	var doomed []*journal.Created
	for _, c := range strays {
		_, name, _ := strings.Cut(c.Key, ":")
		what := fmt.Sprintf("%s (%s, once %s)", name, c.Kind, c.ID)
		keys := []string{c.Key, realKey(c.Key)}
		_, protected := r.journal.Protector(c.Key)
		foreign, used := r.usesOfStray(keys, uses)
		holder := r.holderOf(c, holders)
		switch {
		case idle[c.Key] || r.leftOut(c) || slices.ContainsFunc(keys, r.declares):
		case r.unread(c):
			notes = append(notes, what+" stays because "+c.File+", which declared it, is still there and is not loaded in this run")
		case foreign != "":
			notes = append(notes, what+" is no longer declared here, and stays because "+foreign)
		case needed[c.Key] != "":
			notes = append(notes, what+" is no longer declared, and stays because "+needed[c.Key]+" uses it")
		case used != "":
			notes = append(notes, what+" is no longer declared, and stays because "+used)
		case holder != nil:
			notes = append(notes, what+" is no longer declared, and stays as long as "+nameOf(holder.Key)+" does")
		case protected:
			notes = append(notes, what+" is no longer declared, and stays because it is protected")
		case r.Prune && !r.doc.HasKind(c.Kind, r.registry.Catalog):
			notes = append(notes, what+" stays because no plugin provides its kind")
		case r.Prune && r.narrowed:
			notes = append(notes, what+" stays because --only or a tag narrows this run")
		case !r.Prune && holders[c.Key] == c:
			notes = append(notes, what+" was created by this state and is no longer declared; it holds data, so only `state: absent` removes it")
		case !r.Prune:
			notes = append(notes, what+" was created by this state and is no longer declared; --prune removes it")
		default:
			doomed = append(doomed, c)
		}
	}
	return notes, r.addRemovals(doomed)
}

// usesOfStray words why an object, known by some keys, is another state's, and why it is in use by this one. Either may be empty.
func (r *run) usesOfStray(keys []string, uses map[string][]use) (foreign, own string) {
	for _, key := range keys {
		for _, u := range uses[key] {
			if u.foreign {
				foreign = u.why
			} else if u.certain {
				own = u.why
			}
		}
		// A source is used with all that is in it.
		for above := range modules.Above(key) {
			for _, u := range uses[above] {
				if u.by != nil && slices.Contains(u.by.checked.Needs, above+"/") {
					own = u.by.ID + " uses the folder that it is in"
				}
			}
		}
	}
	return foreign, own
}

// dataHolders gives the strays that a prune keeps for their data. Each is under its own key, and under that of each path on this host that it needed.
func (r *run) dataHolders(strays []*journal.Created) map[string]*journal.Created {
	holders := map[string]*journal.Created{}
	for _, c := range strays {
		if !r.doc.HasKind(c.Kind, r.registry.Catalog) || r.registry.Kinds[c.Kind].Info().Prune != modules.PruneNames {
			continue
		}
		holders[c.Key] = c
		for _, key := range c.After {
			if strings.HasPrefix(key, pathSpace) && holders[key] == nil {
				holders[key] = c
			}
		}
	}
	return holders
}

// holderOf finds the kept stray that another is a part of, such as the instance that a file is in, so that it is kept whole.
func (r *run) holderOf(c *journal.Created, holders map[string]*journal.Created) *journal.Created {
	if len(holders) == 0 || holders[c.Key] == c || !r.doc.HasKind(c.Kind, r.registry.Catalog) {
		return nil
	}
	keys := slices.AppendSeq([]string{c.Key}, modules.Above(c.Key))
	// Objects of the host, such as a file and its owner, are no parts of each other.
	if !strings.HasPrefix(c.Key, pathSpace) && strings.Contains(c.Key, ":/") {
		keys = append(keys, c.After...)
	}
	for _, key := range keys {
		if holders[key] != nil {
			return holders[key]
		}
	}
	return nil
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
	members, _ := r.doc.Members(c.ID)
	if len(members) == 1 {
		n := r.nodes[members[0].Index]
		return n.Unlocated && !r.Prune || n.unavailable()
	}
	return r.doc.LeavesOut(c.ID)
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
	for _, n := range r.idleNodes() {
		objects[n.checked.Object] = true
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

// checkVariables refuses to prune what may be missing only because this run has other variables, such as those of another environment.
func (r *run) checkVariables(c *journal.Created) error {
	const remedy = "give the former again, declare it `state: absent`, or if it is to go all the same add --prune-any-vars"
	if r.PruneAnyVars {
		return nil
	}
	names := func(list string) []string { return slices.Sorted(strings.SplitSeq(list, ", ")) }
	if !slices.Equal(names(c.VarFiles), names(r.varFiles())) {
		return fmt.Errorf("it was declared with the var-files [%s], and this run has [%s]; %s", c.VarFiles, r.varFiles(), remedy)
	}
	now := r.varDigests()
	var differing []string
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(c.Vars)), slices.Sorted(maps.Keys(now))) {
		if c.Vars[name] != now[name] {
			differing = appendNew(differing, name)
		}
	}
	if differing != nil {
		return fmt.Errorf("it was declared with another --var for %s than this run has; %s", listed(differing), remedy)
	}
	return nil
}

func (r *run) removal(c *journal.Created) (*node, error) {
	if err := r.checkVariables(c); err != nil {
		return nil, err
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
