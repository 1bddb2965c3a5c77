// Package plugin loads kinds from other programs: it installs a plugin, asks it
// for its schemas, and speaks the module contract to it over standard input and output.
package plugin

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/download"
	"github.com/trueup-dev/trueup/modules/lib/registry"
	"github.com/trueup-dev/trueup/modules/plugin/sdk"
	"github.com/trueup-dev/trueup/schema"
)

// Host loads the plugins that a state uses into a registry, and ends their processes.
type Host struct {
	CacheDir string
	// NoExec runs no plugin, and downloads none. What the cache has is still used.
	NoExec bool
	// Runs says that the state is to be planned or applied, and not just read. A
	// plugin then starts early, and one that cannot be had fails only its own resources.
	Runs bool
	// Registries gives a state's registry connections, for a source in one.
	Registries func(*schema.Document) (map[string]jsontext.Value, error)

	pool   registry.Pool
	loaded map[string]*loaded
}

// loaded is a plugin whose description is known.
type loaded struct {
	host    *Host
	process *process
	// entry is the place in the store of what is remembered of this version.
	entry       *download.Entry
	description sdk.Description
	// asksAnew is set if what is remembered may be out of date, and the plugin is to be started anyway.
	asksAnew bool
	// err is why the plugin could not be loaded.
	err error
	interests
}

// Attach lets a registry load plugins on demand.
func (h *Host) Attach(ctx context.Context, registry *modules.Registry) {
	registry.Catalog.Load = func(doc *schema.Document, p *schema.Plugin, name string) error {
		family, err := h.Family(ctx, doc, p)
		_, badlyDeclared := errors.AsType[declarationError](err)
		if err != nil && h.Runs && !badlyDeclared {
			registry.Add(broken{name: name, err: err})
			return nil
		}
		if err != nil {
			return Explain(withoutName(err))
		}
		for _, kind := range family.Kinds {
			registry.Add(kind)
		}
		return nil
	}
}

// Family gives the kinds of a declared plugin.
func (h *Host) Family(ctx context.Context, doc *schema.Document, p *schema.Plugin) (modules.Family, error) {
	family := modules.Family{Name: p.Name}
	l, err := h.load(ctx, doc, p)
	if err != nil {
		return family, err
	}
	if h.Runs && !h.NoExec {
		l.process.warm()
	}
	for _, name := range slices.Sorted(maps.Keys(l.description.Kinds)) {
		described := l.description.Kinds[name]
		raw, err := h.bundle(ctx, doc, p.Name, described.Schema)
		if err != nil {
			return family, fmt.Errorf("the schema of %s.%s: %w", p.Name, name, err)
		}
		if err := l.checkSchema(p.Name+"."+name, raw); err != nil {
			return family, declarationError{err}
		}
		info := modules.Info{
			Name:    p.Name + "." + name,
			Schema:  func() jsontext.Value { return raw },
			Actions: described.Actions,
			Batches: described.Batches,
			Prune:   described.Prune,
		}
		family.Kinds = append(family.Kinds, &kind{loaded: l, name: name, info: info})
	}
	return family, nil
}

// load installs a plugin and gets its description, once.
func (h *Host) load(ctx context.Context, doc *schema.Document, p *schema.Plugin) (*loaded, error) {
	if l, ok := h.loaded[p.Name]; ok {
		return l, l.err
	}
	l := &loaded{
		host:      h,
		process:   &process{name: p.Name, dir: doc.Dir, env: environmentWithoutSecrets(doc)},
		interests: interests{keys: map[string][]string{}, own: map[string]bool{}},
	}
	if h.loaded == nil {
		h.loaded = map[string]*loaded{}
	}
	h.loaded[p.Name] = l

	path, entry, err := h.Install(ctx, doc, p)
	if err != nil {
		l.err = pluginErrorf(p.Name, "cannot be installed: %w", err)
		return l, l.err
	}
	l.process.path = path
	l.entry = entry
	l.asksAnew = h.Runs && !h.NoExec && p.Path != "" && isScript(path)
	l.err = l.describe(ctx)
	return l, l.err
}

// environmentWithoutSecrets is a plugin's environment. It gets a secret only through the spec of a resource.
func environmentWithoutSecrets(doc *schema.Document) []string {
	env := os.Environ()
	for _, secret := range doc.Secrets() {
		env = slices.DeleteFunc(env, func(entry string) bool { return strings.HasPrefix(entry, secret.Env+"=") })
	}
	return env
}

// Close ends the plugins' processes.
func (h *Host) Close() {
	for _, l := range h.loaded {
		l.process.close()
	}
}
