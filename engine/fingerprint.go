package engine

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/trueup-dev/trueup/engine/pack"
	"github.com/trueup-dev/trueup/modules/lib/download"
)

// A saved plan tells by fingerprints whether a resource whose changes it hides is still declared the same.

// fingerprints stand for a resource's unexpanded spec and its sources. The public one leaves out what a guess could be
// tested against: the variables of var-files, and the sources that not everyone may read.
func (g *Graph) fingerprints(ctx context.Context, packer *pack.Packer, n *node) (public, private string) {
	paths := slices.Clone(n.Inputs)
	for _, key := range n.checked.Needs {
		if path, ok := strings.CutPrefix(strings.TrimSuffix(key, "/"), pathSpace); ok && strings.HasPrefix(n.checked.Object, pathSpace) {
			paths = append(paths, path)
		}
	}
	paths = slices.DeleteFunc(paths, func(path string) bool {
		return g.providers[pathSpace+path] != nil || slices.Contains(g.secretFiles(), path)
	})
	var readable, all strings.Builder
	if sources, err := packer.Pack(ctx, "/", paths, g.secretFiles()); err == nil { // the resource reports one that cannot be read
		for _, e := range sources.Entries {
			if all.WriteString(e.SHA256 + e.Target); e.Mode&0o004 != 0 {
				readable.WriteString(e.SHA256 + e.Target)
			}
		}
	}
	if public = g.doc.Fingerprint(n.Resource, false); readable.Len() > 0 {
		public = hash(public + readable.String())
	}
	return public, hash(g.doc.Fingerprint(n.Resource, true) + all.String())
}

func hash(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// privatePath is where the machine that made a plan keeps its private fingerprints. Plans that differ only in those have the same file, and share it.
func (s *Saved) privatePath(cacheDir string) string {
	return filepath.Join(cacheDir, "plans", hash(string(s.Encode())))
}

// KeepPrivate puts the private fingerprints in the cache, and removes those of plans that are over 90 days old.
func (s *Saved) KeepPrivate(cacheDir string) error {
	path := s.privatePath(cacheDir)
	entries, _ := os.ReadDir(filepath.Dir(path)) // there may be none
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > 90*24*time.Hour {
			_ = os.Remove(filepath.Join(filepath.Dir(path), entry.Name())) // the next plan tries again
		}
	}
	earlier, known := download.Recall[map[string][]string](path), map[string][]string{}
	for _, e := range s.Entries {
		known[e.ID] = appendNew(earlier[e.ID], e.private[0])
	}
	return download.Remember(path, known)
}

// RecallPrivate gives a plan its private fingerprints back, if it was made with this cache.
func (s *Saved) RecallPrivate(cacheDir string) {
	known := download.Recall[map[string][]string](s.privatePath(cacheDir))
	for i := range s.Entries {
		s.Entries[i].private = known[s.Entries[i].ID]
	}
}

// declaredAs reports whether an entry of a plan made now has the same fingerprints, as far as the saved ones are known.
func (e *SavedResource) declaredAs(now *SavedResource) bool {
	return e.Spec == now.Spec && (e.private == nil || slices.Contains(e.private, now.private[0]))
}
