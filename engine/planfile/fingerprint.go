package planfile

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

	"github.com/trueup-dev/trueup/engine/graph"
	"github.com/trueup-dev/trueup/engine/pack"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/cache"
)

// fingerprints stand for a resource's unexpanded spec, and for its sources. They tell whether what its changes do not show is still the same.
type fingerprints struct {
	Spec    string `json:"spec,omitempty"`
	Sources string `json:"sources,omitempty"`
	// Given stands for what the environment and --var put into the spec. Only a private fingerprint has it.
	Given string `json:"given,omitempty"`
}

// fingerprint gives those of a node. The public ones leave out what a guess could be tested against: the
// environment, --var, the variables of var-files, and the sources that not everyone may read.
func fingerprint(ctx context.Context, g *graph.Graph, packer *pack.Packer, n *graph.Node) (public, private fingerprints) {
	var readable, all strings.Builder
	sources, err := packer.Pack(ctx, "/", sourcesOf(g, n), g.Doc.SecretFiles())
	if err == nil { // the resource reports one that cannot be read
		for _, e := range sources.Entries {
			all.WriteString(e.SHA256 + e.Target)
			if e.Target != "" || !g.Doc.IsPrivate("/"+e.Path) {
				readable.WriteString(e.SHA256 + e.Target)
			}
		}
	}
	spec, given := g.Doc.PrivateFingerprint(n.Resource)
	public = fingerprints{Spec: g.Doc.Fingerprint(n.Resource), Sources: hash(readable.String())}
	private = fingerprints{Spec: spec, Sources: hash(all.String()), Given: hash(strings.Join(given, "\x00"))}
	return public, private
}

// sourcesOf lists the paths that a node reads, less those that the run makes and those of secrets.
func sourcesOf(g *graph.Graph, n *graph.Node) []string {
	paths := slices.Clone(n.Inputs)
	if modules.IsPath(n.Checked.Object) {
		paths = append(paths, n.Checked.NeededPaths()...)
	}
	secrets := g.Doc.SecretFiles()
	return slices.DeleteFunc(paths, func(path string) bool {
		return g.Provides(modules.PathKey(path)) || slices.Contains(secrets, path)
	})
}

func hash(text string) string {
	if text == "" {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(text)))
}

// privatePath is where the machine that made a plan keeps its private fingerprints.
func (p *Plan) privatePath(cacheDir string) string {
	return filepath.Join(cacheDir, "plans", hash(string(p.encode())))
}

// KeepPrivate puts the private fingerprints in the cache, if there are any, and gives the plan the Variant that finds them.
func (p *Plan) KeepPrivate(cacheDir string) error {
	private := map[string]fingerprints{}
	for _, e := range p.Entries {
		privateSource := e.private.Sources != e.Sources
		privateVariable := (e.private.Spec != e.Spec || e.private.Given != "") && e.showsLess()
		if privateSource || privateVariable {
			private[e.ID] = *e.private
		}
	}
	if len(private) == 0 {
		return nil
	}
	for p.Variant = 1; ; p.Variant++ {
		path := p.privatePath(cacheDir)
		kept := cache.Get[map[string]fingerprints](path)
		if kept == nil || maps.Equal(kept, private) {
			defer forgetOld(filepath.Dir(path))
			return cache.Put(path, private)
		}
	}
}

func forgetOld(dir string) {
	const maxAge = 90 * 24 * time.Hour
	entries, _ := os.ReadDir(dir) // the next plan tries again
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && time.Since(info.ModTime()) > maxAge {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

// RecallPrivate gives a plan its private fingerprints back. It reports false if it has some, and was not made with this cache.
func (p *Plan) RecallPrivate(cacheDir string) bool {
	kept := cache.Get[map[string]fingerprints](p.privatePath(cacheDir))
	if p.Variant > 0 && kept == nil {
		return false
	}
	for i := range p.Entries {
		e := &p.Entries[i]
		e.private = new(cmp.Or(kept[e.ID], e.fingerprints))
	}
	return true
}

// comparable gives the fullest fingerprints that a saved entry has, and the like ones of an entry made now.
func (e *Entry) comparable(now *Entry) (before, after fingerprints) {
	if e.private == nil {
		return e.fingerprints, now.fingerprints
	}
	return *e.private, *now.private
}
