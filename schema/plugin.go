package schema

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/schema/eval"
	"github.com/trueup-dev/trueup/schema/source"
	"github.com/trueup-dev/trueup/schema/value"
	"gopkg.in/yaml.v3"
)

// LockName is the file that pins the plugins. It lies beside the first state file.
const LockName = "trueup.lock"

// Plugin is the declaration of a program that brings more kinds: a Path, or a Source and a Version.
type Plugin struct {
	Name            string
	Path            string
	Source, Version string
	// SHA256 holds the archive's checksum by OS_ARCH, or under "" for all.
	SHA256 map[string]string

	entry pluginEntry
	// failed is set once it has had its problem.
	failed bool
}

type pluginEntry struct {
	source.Pair
	at *eval.Frame
}

// Problem makes a problem at the declaration.
func (p *Plugin) Problem(err error) *source.Problem {
	return p.entry.at.File.Problem(p.entry.Key, "the plugin %s: %v", p.Name, err)
}

// notePlugins remembers a document's plugins, so that any file can use them once the variables are known.
func (l *loader) notePlugins(p *part) {
	pairs, errs := p.at.File.Pairs(p.pairs.Get("plugins"), "plugins")
	l.report(errs...)
	for _, entry := range pairs {
		l.plugins = append(l.plugins, pluginEntry{Pair: entry, at: p.at})
	}
}

func (l *loader) declarePlugins() {
	for _, entry := range l.plugins {
		p := &Plugin{Name: entry.Key.Value, entry: entry}
		err := l.declarePlugin(p)
		_, placed := errors.AsType[*source.Problem](err)
		if err != nil && !placed {
			err = p.Problem(err)
		}
		p.failed = l.report(err)
	}
	l.plugins = nil
}

// declarePlugin allows a plugin to be declared again, if that is just as before.
func (l *loader) declarePlugin(p *Plugin) error {
	first := l.doc.Plugins[p.Name]
	if first == nil {
		l.doc.Plugins[p.Name] = p
	}
	if err := p.read(l.evaluation(p.entry.at)); err != nil {
		return err
	}
	if !regexp.MustCompile(`^[a-z][a-z0-9_-]*$`).MatchString(p.Name) {
		return errors.New("its name must be lower-case letters, digits, - and _")
	}
	if first == nil && l.options.Catalog.hasFamily(p.Name) {
		return errors.New("built-in kinds have that name")
	}
	if err := p.checkOrigin(); err != nil {
		return err
	}
	if p.Path != "" {
		path, err := p.entry.at.File.Resolve(p.Path)
		if err != nil {
			return err
		}
		p.Path = path
		l.doc.Files = append(l.doc.Files, path)
	}
	if first != nil && !first.hasOriginOf(p) {
		return fmt.Errorf("it is declared differently at %s", first.entry.at.File.Position(first.entry.Key))
	}
	return nil
}

func (c Catalog) hasFamily(name string) bool {
	for kind := range c.Kinds {
		if kind == name || strings.HasPrefix(kind, name+".") {
			return true
		}
	}
	return false
}

func (p *Plugin) hasOriginOf(other *Plugin) bool {
	return p.Path == other.Path && p.Source == other.Source && p.Version == other.Version && maps.Equal(p.SHA256, other.SHA256)
}

func (p *Plugin) read(e *eval.Evaluation) error {
	pairs, errs := e.At.File.KnownPairs(p.entry.Value, "a plugin", []string{"path", "source", "version", "sha256"})
	if len(errs) > 0 {
		return errs[0]
	}
	for _, pair := range pairs {
		what := "a plugin's " + pair.Key.Value
		var err error
		switch pair.Key.Value {
		case "path":
			p.Path, err = e.EarlyText(pair.Value, what)
		case "source":
			p.Source, err = e.EarlyText(pair.Value, what)
		case "version":
			p.Version, err = e.EarlyText(pair.Value, what)
		case "sha256":
			p.SHA256, err = readChecksums(e, pair.Value, what)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func readChecksums(e *eval.Evaluation, n *yaml.Node, what string) (map[string]string, error) {
	v, err := e.Early(n, what, eval.Eager)
	if err != nil {
		return nil, err
	}
	given, byPlatform := v.(map[string]any)
	if !byPlatform {
		given = map[string]any{"": v}
	}
	sums := map[string]string{}
	for platform, v := range given {
		sum, _ := value.Text(v) // what has no text is no checksum
		if !regexp.MustCompile(`^[0-9a-fA-F]{64}$`).MatchString(sum) {
			return nil, e.At.File.Problem(n, "sha256: expected 64 hexadecimal digits, or those for each OS_ARCH")
		}
		sums[platform] = strings.ToLower(sum)
	}
	return sums, nil
}

// checkOrigin checks that the declaration says in one way where the program is.
func (p *Plugin) checkOrigin() error {
	scheme, _, _ := strings.Cut(p.Source, "://")
	needsVersion := scheme == "oci" || strings.Contains(p.Source, "{version}")
	switch {
	case (p.Path == "") == (p.Source == ""):
		return errors.New("give it either a `path`, or a `source` and a `version`")
	case p.Path != "" && (p.Version != "" || p.SHA256 != nil):
		return errors.New("`version` and `sha256` go with a `source`, not with a `path`")
	case p.Path != "":
		return nil
	case !slices.Contains([]string{"http", "https", "oci"}, scheme):
		return errors.New("its `source` must be an http, https or oci:// URL")
	case p.Version == "" && needsVersion:
		return errors.New("it needs a `version`")
	}
	return nil
}

// loadPlugin loads the plugin that a kind's name starts with, if there is one. It reports false if that has failed.
func (l *loader) loadPlugin(kind string) bool {
	err := l.doc.loadKind(kind, l.options.Catalog)
	if !errors.Is(err, errReported) {
		l.report(err)
	}
	return err == nil
}

var errReported = errors.New("the plugin's problem has been reported")

func (d *Document) loadKind(kind string, catalog Catalog) error {
	name, _, dotted := strings.Cut(kind, ".")
	p := d.Plugins[name]
	switch {
	case p == nil || !dotted || catalog.Load == nil || catalog.Kinds[kind] != nil:
		return nil
	case p.failed:
		return errReported
	}
	if err := catalog.Load(d, p, kind); err != nil {
		p.failed = true
		return p.Problem(err)
	}
	return nil
}

// HasKind reports whether a kind is built in, or comes from a declared plugin, which it then loads.
func (d *Document) HasKind(kind string, catalog Catalog) bool {
	return d.loadKind(kind, catalog) == nil && catalog.Kinds[kind] != nil
}
