package graph

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lists"
)

// expander gives a needed key, and if it ends in "/" also the provided keys below it.
type expander func(key string) []string

func (g *Graph) expander() expander {
	sorted := sync.OnceValue(g.Keys)
	itself := func(key string) string { return key }
	return func(key string) []string {
		top, withBelow := strings.CutSuffix(key, "/")
		if !withBelow || !modules.InTree(key) {
			return []string{key}
		}
		return append([]string{top}, lists.WithPrefix(sorted(), itself, key)...)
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

// addAutomaticEdges puts what provides a key before what needs it.
func (g *Graph) addAutomaticEdges() {
	expand := g.expander()
	namers := g.namers()
	for _, n := range g.Nodes {
		c := n.Checked
		if c.Object != "" {
			g.needObject(n, c.Object, firm)
		}
		for _, alias := range n.Aliases {
			g.needObject(n, alias, byLink)
		}
		for _, key := range c.Needs {
			g.needKeys(n, expand(key), firm)
		}
		for _, key := range n.Via {
			g.needKeys(n, expand(key), byLink)
		}
		for _, key := range c.Prefers {
			g.needKeys(n, expand(key), preferred)
		}
		if c.Purges {
			n.Needs = append(n.Needs, namers...)
		}
	}
}

// namers gives a weak need of each resource whose output some name waits for. A purge must know every name.
func (g *Graph) namers() []Need {
	var needs []Need
	for _, n := range g.Nodes {
		for _, need := range n.Needs {
			if n.NameUnknown && need.UsesOutput() {
				needs = append(needs, Need{On: need.On, weak: true})
			}
		}
	}
	return needs
}

// needKeys puts a resource after the providers of a key, and of those below it that follow in keys.
func (g *Graph) needKeys(n *Node, keys []string, how strength) {
	g.needAbove(n, keys[0], how)
	for i, key := range keys {
		for _, provider := range g.providers[key] {
			// What is removed from below a folder that is read is no contradiction.
			removedFromBelow := i > 0 && provider.Checked.Absent && provider != n
			if removedFromBelow {
				n.Needs = append(n.Needs, Need{On: provider, Key: key, weak: how != firm})
			} else {
				connect(n, provider, key, how)
			}
		}
	}
}

// needObject puts a resource after the folders above its object, and a part after the whole.
func (g *Graph) needObject(n *Node, key string, how strength) {
	g.needAbove(n, key, how)
	if !n.Checked.Shared {
		return
	}
	owner := g.claims[key]
	if owner != nil {
		connect(n, owner, key, how)
	}
}

// needAbove goes up from a key until it meets a folder that is declared present, which has its own needs.
func (g *Graph) needAbove(n *Node, key string, how strength) {
	for dir := range modules.Above(key) {
		present := false
		for _, provider := range g.providers[dir] {
			if provider.Checked.Shared {
				connect(n, provider, dir, preferred)
				continue
			}
			connect(n, provider, dir, how)
			present = present || !provider.Checked.Absent
		}
		if present {
			return
		}
	}
}

// connect orders a resource and the provider of a key that it needs.
func connect(n, provider *Node, key string, how strength) {
	weak := how != firm || slices.Contains(provider.Aliases, key)
	bothCertain := !n.Conditional() && !provider.Conditional()
	switch {
	case n == provider:
	case !provider.removes(key):
		n.Needs = append(n.Needs, Need{On: provider, Key: key, weak: weak})
	case n.Checked.Absent:
		provider.Needs = append(provider.Needs, Need{On: n, Key: key, weak: weak})
	case how != preferred && bothCertain:
		n.Conflict = fmt.Sprintf("it needs %s, which %s declares absent", modules.NameOf(key), provider.ID)
		provider.Conflict = fmt.Sprintf("it removes %s, which %s needs", modules.NameOf(key), n.ID)
	}
}

// removes reports whether a provider of a key takes the whole of it away.
func (n *Node) removes(key string) bool {
	c := n.Checked
	return c.RemovesWhole() || (c.Absent && slices.Contains(c.Claims, key))
}
