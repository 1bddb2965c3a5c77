package graph

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/schema"
)

// Reads reports whether a file is one of the state's own, or a source.
func (g *Graph) Reads(path string) bool {
	if slices.Contains(g.Doc.Files, path) || slices.Contains(g.Doc.SecretFiles(), path) {
		return true
	}
	return slices.ContainsFunc(g.Nodes, func(n *Node) bool { return slices.Contains(n.Inputs, path) })
}

// SourceFiles lists the paths that must travel with the state for it to run elsewhere. The files of its secrets must not.
func (g *Graph) SourceFiles() ([]string, error) {
	if len(g.Doc.Anchored) > 0 {
		return nil, fmt.Errorf("%s is read when the state is loaded, so it must travel with it; name it by a relative path",
			strings.Join(g.Doc.Anchored, ", "))
	}
	paths := slices.Clone(g.Doc.Files)
	if len(g.Doc.Plugins) > 0 {
		paths = append(paths, filepath.Join(g.Doc.Dir, schema.LockName))
	}
	for _, n := range g.Nodes {
		for _, path := range n.Inputs {
			// What another resource makes is made there, too.
			made := g.claims[modules.PathKey(path)] != nil
			if n.Selected && !made {
				paths = append(paths, path)
			}
		}
	}
	return paths, nil
}
