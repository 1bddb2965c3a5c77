package engine

import (
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/engine/journal"
	"github.com/trueup-dev/trueup/modules"
)

// This file keeps the state's inventory up to date: what it declares, and what it has created.

// takeStock reads the inventory if the declarations have changed since it was
// last written, and lists what the state created and no longer declares.
func (r *run) takeStock() ([]*journal.Created, error) {
	if r.inventory = journal.OpenInventory(r.StateDir, r.doc.Name); r.Transient {
		return nil, nil
	}
	sum := sha256.New()
	write := func(texts ...string) {
		for _, text := range texts {
			_, _ = io.WriteString(sum, text+"\x00") // a hash takes it all
		}
	}
	write(r.varFiles(), fmt.Sprint(r.doc.Several), fmt.Sprint(r.varDigests()))
	for _, n := range r.nodes {
		write(n.ID, n.Kind, n.checked.Object, n.checked.Endpoint, n.Position().File)
		write(n.aliases...)
		for _, w := range n.watchers {
			write(w.ID, w.action)
		}
	}
	if r.digest = fmt.Sprintf("%x", sum.Sum(nil)); r.unnamed == nil && r.inventory.IsSettled(r.digest) {
		return nil, nil
	}
	if err := r.inventory.Load(); err != nil {
		return nil, err
	}
	r.restock = true
	for _, n := range r.nodes {
		if r.inventory.Has(n.checked.Object) && n.owns() {
			r.inventory.Add(r.created(n))
		}
	}
	return r.undeclared(), nil
}

func (r *run) undeclared() []*journal.Created {
	return slices.DeleteFunc(r.inventory.All(), func(c *journal.Created) bool {
		return slices.ContainsFunc(r.providers[c.Key], func(n *node) bool { return n.stray == nil })
	})
}

// owns reports whether a node's object is one that the inventory tracks.
func (n *node) owns() bool {
	return n.kind.Info().Prune != "" && n.checked.Object != "" && !n.checked.Shared && !n.checked.Absent
}

func (r *run) created(n *node) *journal.Created {
	c := &journal.Created{
		Key: n.checked.Object, Kind: n.Kind, Identity: n.Removal(n.values), ID: n.ID,
		Position: n.position, VarFiles: r.varFiles(), Vars: r.varDigests(), Endpoints: n.checked.Endpoint,
	}
	if c.OfSeveral = r.doc.Several; c.OfSeveral || n.Included() {
		c.File = r.relative(n.Path())
	}
	for _, need := range n.needs {
		if need.on.checked.Object != "" {
			c.After = append(c.After, need.on.checked.Object)
		}
	}
	c.After = slices.Compact(c.After)
	for _, w := range n.watchers {
		c.Watchers = append(c.Watchers, journal.Watcher{ID: w.ID, Action: w.action})
	}
	return c
}

// relative names a file from the state's own folder, so that another checkout names it the same.
func (g *Graph) relative(path string) string {
	if rel, err := filepath.Rel(g.doc.Dir, path); err == nil {
		return rel
	}
	return path
}

func (r *run) varFiles() string {
	names := slices.Clone(r.doc.LayerNames)
	for _, path := range r.doc.VarFiles {
		names = append(names, r.relative(path))
	}
	return strings.Join(names, ", ")
}

// varDigests stands for the value of each --var, which may be a password.
func (r *run) varDigests() map[string]string {
	if r.digestsOfVars == nil && len(r.doc.Vars) > 0 {
		r.digestsOfVars = map[string]string{}
		for _, flag := range r.doc.Vars {
			name, _, _ := strings.Cut(flag, "=")
			// Too short to single out a password, and long enough that two values all but never look alike.
			r.digestsOfVars[name] = hash(r.doc.Name + flag)[:6]
		}
	}
	return r.digestsOfVars
}

// recordCreation notes, before it happens, that a node creates its object.
func (r *run) recordCreation(n *node) error {
	if r.Transient || n.outcome.Action != modules.Create || !n.owns() {
		return nil
	}
	if err := r.inventory.Load(); err != nil {
		return err
	}
	n.newlyOwned = n.newlyOwned || !r.inventory.Has(n.checked.Object)
	r.inventory.Add(r.created(n))
	return nil
}

// recordRemovals notes what a node that has succeeded leaves gone. Whatever is there later is not the state's.
func (r *run) recordRemovals(n *node) {
	gone := n.removes
	if n.checked.Absent && !n.checked.Shared && n.outcome.Notice == "" {
		gone = append(slices.Clip(gone), n.checked.Object)
	}
	if len(gone) == 0 || !r.restock && !n.outcome.Action.Works() || r.inventory.Load() != nil {
		return
	}
	for _, key := range gone {
		r.inventory.Drop(key)
	}
}

// closeInventory writes the inventory, if the run has changed it.
func (r *run) closeInventory() error {
	if r.restock {
		keys := slices.DeleteFunc(slices.Sorted(maps.Keys(r.providers)), func(key string) bool {
			return !slices.ContainsFunc(r.providers[key], func(n *node) bool { return n.stray == nil })
		})
		if len(r.undeclared()) > 0 {
			r.digest = ""
		}
		r.inventory.Declare(keys, r.digest)
		r.inventory.Tidy()
	}
	return r.inventory.Close()
}
