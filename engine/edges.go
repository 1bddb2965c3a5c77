package engine

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/trueup-dev/trueup/modules"
)

// withPrefix is the part of a sorted list whose keys start with prefix.
func withPrefix[T any](sorted []T, key func(T) string, prefix string) []T {
	search := func(target string) int {
		i, _ := slices.BinarySearchFunc(sorted, target, func(item T, target string) int { return strings.Compare(key(item), target) })
		return i
	}
	return sorted[search(prefix):search(prefix+"\xff")]
}

func itself(key string) string { return key }

// expander gives a needed key, and if it ends in "/" also the provided keys below it.
func (g *Graph) expander() func(key string) []string {
	sorted := sync.OnceValue(func() []string { return slices.Sorted(maps.Keys(g.providers)) })
	return func(key string) []string {
		if top, ok := strings.CutSuffix(key, "/"); ok && strings.Contains(key, ":/") {
			return append([]string{top}, withPrefix(sorted(), itself, key)...)
		}
		return []string{key}
	}
}

// strength is how much an automatic edge means.
type strength int

const (
	// firm is what a spec says that it needs.
	firm strength = iota
	// byLink is the same by way of this host's links. It gives way in a cycle, which validation could not have shown.
	byLink
	// preferred gives way in a cycle, and is no contradiction to a removal.
	preferred
)

// automaticEdges puts what provides a key before what needs it.
func (g *Graph) automaticEdges() {
	expand := g.expander()
	var producers []*node // of the outputs that some name waits for
	for _, n := range g.nodes {
		for _, need := range n.needs {
			if n.Unlocated && need.usesOutput() {
				producers = append(producers, need.on)
			}
		}
	}
	for _, n := range g.nodes {
		c := &n.checked
		if c.Object != "" {
			g.needObject(n, c.Object, firm)
		}
		for _, alias := range n.aliases {
			g.needObject(n, alias, byLink)
		}
		for how, keys := range [][]string{firm: c.Needs, byLink: n.via, preferred: c.Prefers} {
			for _, key := range keys {
				g.needKeys(n, expand(key), strength(how))
			}
		}
		for i := 0; c.Purges && i < len(producers); i++ {
			n.needs = append(n.needs, need{on: producers[i], weak: true})
		}
	}
}

// needKeys puts a resource after the providers of a key, and of those below it that follow in keys.
func (g *Graph) needKeys(n *node, keys []string, how strength) {
	g.needAbove(n, keys[0], how)
	for i, key := range keys {
		for _, provider := range g.providers[key] {
			// What is removed from below a folder that is read is no contradiction.
			if i > 0 && provider.checked.Absent && provider != n {
				n.needs = append(n.needs, need{on: provider, key: key, weak: how != firm})
			} else {
				connect(n, provider, key, how)
			}
		}
	}
}

// needObject puts a resource after the folders above its object, and a part after the whole.
func (g *Graph) needObject(n *node, key string, how strength) {
	g.needAbove(n, key, how)
	if owner := g.claims[key]; n.checked.Shared && owner != nil {
		connect(n, owner, key, how)
	}
}

func (g *Graph) needAbove(n *node, key string, how strength) {
	for dir := range modules.Above(key) {
		present := false
		for _, provider := range g.providers[dir] {
			if provider.checked.Shared {
				connect(n, provider, dir, preferred)
			} else {
				connect(n, provider, dir, how)
				present = present || !provider.checked.Absent
			}
		}
		if present {
			return
		}
	}
}

// connect orders a resource and the provider of a key that it needs.
func connect(n, provider *node, key string, how strength) {
	removes := provider.checked.Absent && (!provider.checked.Shared || slices.Contains(provider.checked.Claims, key))
	weak := how != firm || slices.Contains(provider.aliases, key)
	switch {
	case n == provider:
	case !removes:
		n.needs = append(n.needs, need{on: provider, key: key, weak: weak})
	case n.checked.Absent:
		provider.needs = append(provider.needs, need{on: n, key: key, weak: weak})
	case how != preferred && !n.Conditional() && !provider.Conditional():
		n.conflict = fmt.Sprintf("it needs %s, which %s declares absent", nameOf(key), provider.ID)
		provider.conflict = fmt.Sprintf("it removes %s, which %s needs", nameOf(key), n.ID)
	}
}
