package engine

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/trueup-dev/trueup/engine/pack"
	"github.com/trueup-dev/trueup/modules/lib/cache"
)

// A saved plan tells by fingerprints whether what its changes do not show is still the same.

// fingerprints stand for a resource's unexpanded spec, and for its sources.
type fingerprints struct {
	Spec    string `json:"spec,omitempty"`
	Sources string `json:"sources,omitempty"`
}

// fingerprint gives those of a node. The public ones leave out what a guess could be tested against: the
// variables of var-files, and the sources that not everyone may read.
func (g *Graph) fingerprint(ctx context.Context, packer *pack.Packer, n *node) (public, private fingerprints) {
	paths, secrets := slices.Clone(n.Inputs), g.secretFiles()
	for _, key := range n.checked.Needs {
		if path, ok := strings.CutPrefix(strings.TrimSuffix(key, "/"), pathSpace); ok && strings.HasPrefix(n.checked.Object, pathSpace) {
			paths = append(paths, path)
		}
	}
	paths = slices.DeleteFunc(paths, func(path string) bool {
		return g.providers[pathSpace+path] != nil || slices.Contains(secrets, path)
	})
	var readable, all strings.Builder
	if sources, err := packer.Pack(ctx, "/", paths, secrets); err == nil { // the resource reports one that cannot be read
		for _, e := range sources.Entries {
			all.WriteString(e.SHA256 + e.Target)
			if e.Target != "" || !g.doc.IsPrivate("/"+e.Path) {
				readable.WriteString(e.SHA256 + e.Target)
			}
		}
	}
	return fingerprints{g.doc.Fingerprint(n.Resource, false), hash(readable.String())}, fingerprints{g.doc.Fingerprint(n.Resource, true), hash(all.String())}
}

func hash(text string) string {
	if text == "" {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(text)))
}

// privatePath is where the machine that made a plan keeps its private fingerprints.
func (s *Saved) privatePath(cacheDir string) string {
	return filepath.Join(cacheDir, "plans", hash(string(s.Encode())))
}

// KeepPrivate puts the private fingerprints in the cache, if there are any, and gives the plan the Variant that finds them.
func (s *Saved) KeepPrivate(cacheDir string) error {
	private := map[string]fingerprints{}
	for _, e := range s.Entries {
		if e.private.Sources != e.Sources || e.private.Spec != e.Spec && e.showsLess() {
			private[e.ID] = *e.private
		}
	}
	if len(private) == 0 {
		return nil
	}
	for s.Variant = 1; ; s.Variant++ {
		path := s.privatePath(cacheDir)
		if kept := cache.Get[map[string]fingerprints](path); kept == nil || maps.Equal(kept, private) {
			defer forgetOld(filepath.Dir(path))
			return cache.Put(path, private)
		}
	}
}

func forgetOld(dir string) {
	entries, _ := os.ReadDir(dir) // the next plan tries again
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > 90*24*time.Hour {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

// RecallPrivate gives a plan its private fingerprints back. It reports false if it has some, and was not made with this cache.
func (s *Saved) RecallPrivate(cacheDir string) bool {
	kept := cache.Get[map[string]fingerprints](s.privatePath(cacheDir))
	if s.Variant > 0 && kept == nil {
		return false
	}
	for i := range s.Entries {
		e := &s.Entries[i]
		e.private = new(cmp.Or(kept[e.ID], e.fingerprints))
	}
	return true
}

// comparable gives the fullest fingerprints that a saved entry has, and the like ones of an entry made now.
func (e *SavedResource) comparable(now *SavedResource) (before, after fingerprints) {
	if e.private == nil {
		return e.fingerprints, now.fingerprints
	}
	return *e.private, *now.private
}
