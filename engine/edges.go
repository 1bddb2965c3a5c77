package engine

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
)

// above gives the keys above a place in a tree, nearest first.
func above(key string) iter.Seq[string] {
	return func(yield func(string) bool) {
		root := strings.Index(key, ":/") + 1
		for i := strings.LastIndexByte(key, '/'); root > 0 && i > root; i = strings.LastIndexByte(key[:i], '/') {
			if !yield(key[:i]) {
				return
			}
		}
	}
}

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

// automaticEdges puts what provides a key before what needs it.
func (g *Graph) automaticEdges() {
	expand := g.expander()
	var producers []*node // of the outputs that some name waits for
	for _, n := range g.nodes {
		for _, need := range n.needs {
			if n.Unlocated && need.edge != nil && need.edge.Relation == "output" {
				producers = append(producers, need.on)
			}
		}
	}
	for _, n := range g.nodes {
		c := &n.checked
		if c.Object != "" {
			g.needObject(n, c.Object, false)
		}
		for _, alias := range n.aliases {
			g.needObject(n, alias, true)
		}
		for i, key := range slices.Concat(c.Needs, c.Prefers, n.via) {
			weak, keys := i >= len(c.Needs), expand(key)
			g.needAbove(n, keys[0], weak)
			for j, key := range keys {
				for _, provider := range g.providers[key] {
					// What is removed from below a folder that is read is no contradiction.
					if j > 0 && provider.checked.Absent && provider != n {
						n.needs = append(n.needs, need{on: provider, key: key, weak: weak})
					} else {
						g.connect(n, provider, key, weak)
					}
				}
			}
		}
		for i := 0; c.Purges && i < len(producers); i++ {
			n.needs = append(n.needs, need{on: producers[i], weak: true})
		}
	}
}

// needObject puts a resource after the folders above its object, and a part after the whole.
func (g *Graph) needObject(n *node, key string, weak bool) {
	g.needAbove(n, key, weak)
	if owner := g.claims[key]; n.checked.Shared && owner != nil {
		g.connect(n, owner, key, weak)
	}
}

func (g *Graph) needAbove(n *node, key string, weak bool) {
	for dir := range above(key) {
		present := false
		for _, provider := range g.providers[dir] {
			g.connect(n, provider, dir, weak || provider.checked.Shared)
			present = present || !provider.checked.Absent && !provider.checked.Shared
		}
		if present {
			return
		}
	}
}

// connect orders a resource and the provider of a key that it needs.
func (g *Graph) connect(n, provider *node, key string, weak bool) {
	removes := provider.checked.Absent && (!provider.checked.Shared || slices.Contains(provider.checked.Claims, key))
	weak = weak || slices.Contains(provider.aliases, key)
	switch {
	case n == provider:
	case !removes:
		n.needs = append(n.needs, need{on: provider, key: key, weak: weak})
	case n.checked.Absent:
		provider.needs = append(provider.needs, need{on: n, key: key, weak: weak})
	case !weak && !n.Conditional() && !provider.Conditional():
		n.conflict = fmt.Sprintf("it needs %s, which %s declares absent", nameOf(key), provider.ID)
		provider.conflict = fmt.Sprintf("it removes %s, which %s needs", nameOf(key), n.ID)
	}
}
