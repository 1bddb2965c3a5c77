package engine

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/engine/journal"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lists"
)

// ownership keeps up to date what a state declares, and what it has created.
type ownership struct {
	*run
	managed *journal.Managed
	// outdated is set if the declarations, whose digest this is, are not those that were last recorded.
	outdated bool
	digest   string

	// varFiles names this run's, and varDigests stands for the value of each --var, which may be a password.
	varFiles   string
	varDigests map[string]string
	// host is the name that a controller has for this machine. An inventory may have several, each with its own variables.
	host string
}

func newOwnership(r *run) *ownership {
	o := &ownership{run: r, managed: journal.OpenManaged(r.env.StateDir, r.doc.Name), varDigests: map[string]string{}}
	names := slices.Clone(r.doc.LayerNames)
	for _, path := range r.doc.VarFiles {
		names = append(names, o.relative(path))
	}
	o.varFiles = strings.Join(names, ", ")
	if r.job.Inventory != nil {
		o.host = r.job.Inventory.Host
	}
	for _, flag := range r.doc.Vars {
		name, _, _ := strings.Cut(flag, "=")
		// Too short to single out a password, and long enough that two values all but never look alike.
		o.varDigests[name] = fmt.Sprintf("%.3x", sha256.Sum256([]byte(r.doc.Name+flag)))
	}
	return o
}

// relative names a file from the state's own folder, so that another checkout names it the same.
func (o *ownership) relative(path string) string {
	relative, err := filepath.Rel(o.doc.Dir, path)
	if err != nil {
		return path
	}
	return relative
}

// loadManaged lists what the state has created and no longer declares. It reads no more than
// the digest if the declarations are just as they were, as in most runs.
func (o *ownership) loadManaged() ([]*journal.Created, error) {
	if o.job.Transient {
		return nil, nil
	}
	digest, allNamed := o.digestDeclarations()
	o.digest = digest
	if allNamed && o.managed.IsSettled(digest) {
		return nil, nil
	}
	if err := o.managed.Load(); err != nil {
		return nil, err
	}
	o.outdated = true
	for n := range o.each(o.state.Nodes) {
		isOwned := o.managed.Has(n.Checked.Object) || o.managed.Has(n.Checked.Synonym)
		if isOwned && n.canBeOwned() {
			o.managed.Drop(n.Checked.Synonym)
			o.managed.Add(o.created(n))
		}
	}
	return o.undeclared(), nil
}

func (o *ownership) digestDeclarations() (digest string, allNamed bool) {
	sum := sha256.New()
	var joined []byte
	write := func(texts ...string) {
		joined = joined[:0]
		for _, text := range texts {
			joined = append(append(joined, text...), 0)
		}
		sum.Write(joined)
	}
	write(o.host+o.varFiles, fmt.Sprint(o.doc.Several()), fmt.Sprint(o.varDigests))
	allNamed = true
	for n := range o.each(o.state.Nodes) {
		allNamed = allNamed && !n.nameWaits()
		write(n.ID, n.Kind, n.Checked.Object, n.Checked.Endpoint, n.Position().File)
		write(n.Aliases...)
		if n.Checked.Filled {
			write("filled")
		}
		for _, w := range n.Watchers {
			write(w.ID, w.Action)
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil)), allNamed
}

func (o *ownership) undeclared() []*journal.Created {
	return slices.DeleteFunc(o.managed.All(), func(c *journal.Created) bool { return o.state.Provides(c.Key) })
}

// canBeOwned reports whether a node's object is one that a prune would look after.
func (n *node) canBeOwned() bool {
	c := n.Checked
	return n.Module.Info().Prune != "" && c.Object != "" && !c.Shared && !c.Absent
}

func (o *ownership) created(n *node) *journal.Created {
	c := &journal.Created{
		Key:       n.Checked.Object,
		Kind:      n.Kind,
		Identity:  n.Removal(*n.values.Values),
		Filled:    n.Checked.Filled,
		ID:        n.ID,
		Position:  n.Order,
		OfSeveral: o.doc.Several(),
		Vars:      o.varDigests,
		VarFiles:  o.varFiles,
		Endpoints: n.Checked.Endpoint,
		Host:      o.host,
	}
	if c.OfSeveral || n.Included() {
		c.File = o.relative(n.Path())
	}
	for _, need := range n.Needs {
		if need.On.Checked.Object != "" {
			c.After = append(c.After, need.On.Checked.Object)
		}
	}
	c.After = slices.Compact(c.After)
	for _, w := range n.Watchers {
		c.Watchers = append(c.Watchers, journal.Watcher{ID: w.ID, Action: w.Action})
	}
	return c
}

// recordCreation notes, before it happens, that a node creates its object.
func (o *ownership) recordCreation(n *node) error {
	if o.job.Transient || n.outcome.Action != modules.Create || !n.canBeOwned() {
		return nil
	}
	if err := o.managed.Load(); err != nil {
		return err
	}
	if !o.managed.Has(n.Checked.Object) {
		n.outcome.newlyOwned = true
	}
	o.managed.Add(o.created(n))
	return nil
}

// withdrawCreation takes that back for an object that was never made.
func (o *ownership) withdrawCreation(n *node) {
	if n.outcome.newlyOwned {
		o.managed.Drop(n.Checked.Object)
	}
}

// recordRemovals notes what a node that has succeeded leaves gone. Whatever is there later is not the state's.
func (o *ownership) recordRemovals(n *node) {
	gone := n.outcome.removes
	// A removal that has a notice has spared its object.
	if n.Checked.RemovesWhole() && n.outcome.Notice == "" {
		gone = append(slices.Clip(gone), n.Checked.Object)
	}
	isNews := o.outdated || n.outcome.Action.Works()
	if len(gone) == 0 || !isNews {
		return
	}
	if err := o.managed.Load(); err != nil {
		return // the next run that needs the list reports it
	}
	for _, key := range gone {
		o.managed.Drop(key)
	}
}

// recordRenames keeps what the state has created its own under the name that a node has given it.
func (o *ownership) recordRenames(n *node) {
	if n.outcome.Renames == nil || o.job.Transient {
		return
	}
	if err := o.managed.Load(); err != nil {
		return // the next run that needs the list reports it
	}
	for _, c := range o.managed.All() {
		key, renamed := n.outcome.Renames[c.Key]
		if !renamed {
			key, renamed = presentKey(n.Checked.Formerly, c.Key)
		}
		if !renamed {
			continue
		}
		o.managed.Drop(c.Key)
		for heir := range o.each(o.state.Providers(key)) {
			if heir.Checked.Object == key && heir.canBeOwned() {
				o.managed.Add(o.created(heir))
			}
		}
	}
}

// presentKey gives the key that something in a renamed object has now, if it is in one.
func presentKey(formerly map[string]string, key string) (present string, renamed bool) {
	for former, start := range formerly {
		if rest, ok := strings.CutPrefix(key, former); ok {
			return start + rest, true
		}
	}
	return "", false
}

// checkVariables refuses to prune what may be missing only because this run has other variables, such as those of another environment.
func (o *ownership) checkVariables(c *journal.Created) error {
	const remedy = "give the former again, declare it `state: absent`, or if it is to go all the same add --prune-any-vars"
	names := func(list string) []string { return slices.Sorted(strings.SplitSeq(list, ", ")) }
	if !slices.Equal(names(c.VarFiles), names(o.varFiles)) {
		return fmt.Errorf("it was declared with the var-files [%s], and this run has [%s]; %s", c.VarFiles, o.varFiles, remedy)
	}
	if c.Host != "" && o.host != "" && c.Host != o.host {
		return fmt.Errorf("it was declared for this machine as %s, and this run is for %s; %s", c.Host, o.host, remedy)
	}
	var differing []string
	for _, name := range slices.Concat(lists.SortedKeys(c.Vars), lists.SortedKeys(o.varDigests)) {
		if c.Vars[name] != o.varDigests[name] {
			differing = lists.AppendNew(differing, name)
		}
	}
	if differing != nil {
		return fmt.Errorf("it was declared with another --var for %s than this run has; %s", listed(differing), remedy)
	}
	return nil
}

// close writes the list, if the run has changed it.
func (o *ownership) close() error {
	if o.outdated {
		settled := o.digest
		if len(o.undeclared()) > 0 {
			settled = ""
		}
		o.managed.Declare(o.state.Keys(), settled)
		o.managed.Tidy()
	}
	return o.managed.Close()
}
