package schema

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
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

	entry  pluginEntry
	failed bool
}

type pluginEntry struct {
	pair
	at *frame
}

// Problem makes a problem at the declaration.
func (p *Plugin) Problem(err error) *Problem {
	return p.entry.at.file.problem(p.entry.key, "the plugin %s: %v", p.Name, err)
}

// notePlugins remembers a document's plugins, so that any file can use them once the variables are known.
func (l *loader) notePlugins(p *part) {
	pairs, errs := p.at.file.pairs(find(p.pairs, "plugins").value, "plugins")
	l.report(errs...)
	for _, entry := range pairs {
		l.plugins = append(l.plugins, pluginEntry{entry, p.at})
	}
}

func (l *loader) declarePlugins() {
	for _, entry := range l.plugins {
		p := &Plugin{Name: entry.key.Value, entry: entry}
		err := l.readPlugin(p)
		if first := l.doc.Plugins[p.Name]; first == nil {
			l.doc.Plugins[p.Name] = p
		} else if err == nil && (first.Path != p.Path || first.Source != p.Source || first.Version != p.Version || !maps.Equal(first.SHA256, p.SHA256)) {
			err = fmt.Errorf("it is declared differently at %s", first.entry.at.file.position(first.entry.key))
		}
		if _, placed := errors.AsType[*Problem](err); err != nil && !placed {
			err = p.Problem(err)
		}
		p.failed = l.report(err)
	}
	l.plugins = nil
}

func (l *loader) readPlugin(p *Plugin) error {
	f, e := p.entry.at.file, l.evaluation(p.entry.at)
	pairs, errs := f.pairs(p.entry.value, "a plugin")
	if errs = append(errs, checkKeys(f, pairs, []string{"path", "source", "version", "sha256"})...); len(errs) > 0 {
		return errs[0]
	}
	for key, field := range map[string]*string{"path": &p.Path, "source": &p.Source, "version": &p.Version} {
		if node := find(pairs, key).value; node != nil {
			var err error
			if *field, err = e.earlyText(node, "a plugin's "+key); err != nil {
				return err
			}
		}
	}
	if err := p.readSums(e, find(pairs, "sha256")); err != nil {
		return err
	}
	builtin := func(kind string) bool { return kind == p.Name || strings.HasPrefix(kind, p.Name+".") }
	var err error
	switch scheme, _, _ := strings.Cut(p.Source, "://"); {
	case !regexp.MustCompile(`^[a-z][a-z0-9_-]*$`).MatchString(p.Name):
		err = errors.New("its name must be lower-case letters, digits, - and _")
	case l.doc.Plugins[p.Name] == nil && slices.ContainsFunc(sortedKeys(l.options.Catalog.Kinds), builtin):
		err = errors.New("built-in kinds have that name")
	case (p.Path == "") == (p.Source == ""):
		err = errors.New("give it either a `path`, or a `source` and a `version`")
	case p.Path != "" && (p.Version != "" || p.SHA256 != nil):
		err = errors.New("`version` and `sha256` go with a `source`, not with a `path`")
	case p.Path != "":
		p.Path, err = f.path(p.Path)
		l.doc.Files = append(l.doc.Files, p.Path)
	case !slices.Contains([]string{"http", "https", "oci"}, scheme):
		err = errors.New("its `source` must be an http, https or oci:// URL")
	case p.Version == "" && (scheme == "oci" || strings.Contains(p.Source, "{version}")):
		err = errors.New("it needs a `version`")
	}
	return err
}

func (p *Plugin) readSums(e *evaluation, given pair) error {
	if given.key == nil {
		return nil
	}
	v, err := e.early(given.value, "a plugin's sha256", false)
	sums, ok := v.(map[string]any)
	if !ok {
		sums = map[string]any{"": v}
	}
	p.SHA256 = map[string]string{}
	for platform, value := range sums {
		sum, _ := text(value) // what has no text is no checksum
		if p.SHA256[platform] = strings.ToLower(sum); err == nil && !regexp.MustCompile(`^[0-9a-fA-F]{64}$`).MatchString(sum) {
			err = e.at.file.problem(given.value, "sha256: expected 64 hexadecimal digits, or those for each OS_ARCH")
		}
	}
	return err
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
