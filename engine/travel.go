package engine

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/schema"
)

// Document is the state that the graph orders.
func (g *Graph) Document() *schema.Document { return g.doc }

// Reads reports whether a file is one of the state's own, or a source.
func (g *Graph) Reads(path string) bool {
	return slices.Contains(g.doc.Files, path) || slices.Contains(g.secretFiles(), path) ||
		slices.ContainsFunc(g.nodes, func(n *node) bool { return slices.Contains(n.Inputs, path) })
}

// Luggage lists the paths that must travel with the state for it to run elsewhere, and the files of its secrets, which must not.
func (g *Graph) Luggage() (paths, secrets []string, err error) {
	if len(g.doc.Anchored) > 0 {
		return nil, nil, fmt.Errorf("%s is read when the state is loaded, so it must travel with it; name it by a relative path", strings.Join(g.doc.Anchored, ", "))
	}
	paths = slices.Clone(g.doc.Files)
	if len(g.doc.Plugins) > 0 {
		paths = append(paths, filepath.Join(g.doc.Dir, schema.LockName))
	}
	for _, n := range g.nodes {
		for _, path := range n.Inputs {
			// What another resource makes is made there, too.
			if n.selected && g.claims[pathSpace+path] == nil {
				paths = append(paths, path)
			}
		}
	}
	return paths, g.secretFiles(), nil
}

func (g *Graph) secretFiles() (paths []string) {
	for _, secret := range g.doc.Secrets() {
		if secret.File != "" {
			paths = append(paths, secret.File)
		}
	}
	return paths
}
