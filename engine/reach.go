package engine

import (
	"path"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
)

// reach is an index of what the pending work of a dry run may change, beyond its known effects.
type reach struct {
	// trees holds, by key, the work that may change that and all below it. objects is for the key alone.
	trees, objects map[string][]*node
	// folders holds the work that may change entries of a folder, and names the names of those.
	folders map[string][]*node
	names   map[*node]map[string]bool
	// patterns are those of all extents.
	patterns []pattern
	// above holds the work that may change something below a key.
	above map[string][]*node
	// foreseen holds the barrier that has a known effect on a key.
	foreseen map[string]*node
}

// pattern stands for the keys that some work may change.
type pattern struct {
	text string
	work *node
}

func newReach() *reach {
	return &reach{
		trees:    map[string][]*node{},
		objects:  map[string][]*node{},
		folders:  map[string][]*node{},
		names:    map[*node]map[string]bool{},
		above:    map[string][]*node{},
		foreseen: map[string]*node{},
	}
}

// addExtent records what a barrier may change.
func (r *reach) addExtent(work *node, extent *modules.Extent) {
	for _, key := range extent.Keys {
		r.addTree(work, key)
	}
	for _, folder := range extent.Folders {
		r.folders[folder] = append(r.folders[folder], work)
		r.addAbove(work, folder)
	}
	for _, text := range extent.Patterns {
		r.patterns = append(r.patterns, pattern{text: text, work: work})
		fixed, _, _ := strings.Cut(strings.NewReplacer("?", "*", "[", "*").Replace(text), "*")
		r.addAbove(work, fixed)
	}
	r.names[work] = map[string]bool{}
	for _, name := range extent.Names {
		r.names[work][name] = true
	}
}

func (r *reach) addTree(work *node, key string) {
	r.trees[key] = append(r.trees[key], work)
	r.addAbove(work, key)
}

func (r *reach) addObject(work *node, key string) {
	r.objects[key] = append(r.objects[key], work)
	r.addAbove(work, key)
}

func (r *reach) addAbove(work *node, key string) {
	for above := range modules.Above(key) {
		known := r.above[above]
		if len(known) > 0 && known[len(known)-1] == work {
			return
		}
		r.above[above] = append(known, work)
	}
}

// addEffects records what a barrier is known to do.
func (r *reach) addEffects(work *node, effects []modules.Effect) {
	for _, effect := range effects {
		r.foreseen[effect.Key] = work
	}
}

// answersFor reports whether the known effects of barriers bring a key, or the folder that it is in.
func (r *reach) answersFor(key string) bool {
	folder := strings.TrimSuffix(modules.ParentOf(key), "/")
	return r.foreseen[key] != nil || r.foreseen[folder] != nil
}

// at lists the work that may change a key. One that ends in "/" also stands for all that is below it.
func (r *reach) at(key string) []*node {
	key, isTree := strings.CutSuffix(key, "/")
	work := slices.Concat(r.objects[key], r.atOrBelow(key))
	for above := range modules.Above(key) {
		work = append(work, r.atOrBelow(above)...)
	}
	if isTree {
		work = append(work, r.above[key]...)
	}
	bringer := r.foreseen[key]
	if bringer != nil && bringer.outcome.Provisional {
		work = append(work, bringer)
	}
	return work
}

// atOrBelow lists the work that may change a key with all that is below it.
func (r *reach) atOrBelow(key string) []*node {
	var suspects []*node
	folder := modules.ParentOf(key)
	name := key[len(folder):]
	stem, _, _ := strings.Cut(name, ".")
	for _, candidate := range r.folders[folder] {
		if r.names[candidate][name] || r.names[candidate][stem] {
			suspects = append(suspects, candidate)
		}
	}
	for _, p := range r.patterns {
		matches, _ := path.Match(p.text, key) // A faulty pattern matches nothing, as in a shell.
		if matches {
			suspects = append(suspects, p.work)
		}
	}
	bringer := r.foreseen[key]
	isAnswered := func(suspect *node) bool { return bringer != nil && suspect.Order <= bringer.Order }
	return append(slices.DeleteFunc(suspects, isAnswered), r.trees[key]...)
}

// first gives the earliest work before a node that may change any of some keys, or nil.
func (r *reach) first(n *node, keys []string) *node {
	var first *node
	for _, key := range keys {
		for _, work := range r.at(key) {
			if work.Order < n.Order && (first == nil || work.Order < first.Order) {
				first = work
			}
		}
	}
	return first
}

func (r *reach) isEmpty() bool {
	return len(r.trees)+len(r.objects)+len(r.folders)+len(r.patterns)+len(r.foreseen) == 0
}
