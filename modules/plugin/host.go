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
	errs   map[string]error
}

// loaded is a plugin whose description is known.
type loaded struct {
	host    *Host
	process *process
	// entry is the place in the store of what is remembered of this version.
	entry       *download.Entry
	description sdk.Description
	interests
}

// declarationError is a fault of the state or the lock file, and not of the plugin or the way to it.
type declarationError struct{ error }

// Attach lets a registry load plugins on demand.
func (h *Host) Attach(ctx context.Context, registry *modules.Registry) {
	registry.Catalog.Load = func(doc *schema.Document, p *schema.Plugin, name string) error {
		family, err := h.Family(ctx, doc, p)
		if _, declared := errors.AsType[declarationError](err); err != nil && h.Runs && !declared {
			registry.Add(broken{name: name, err: err})
			return nil
		}
		if err != nil {
			return errors.New(strings.TrimPrefix(Explain(err).Error(), "the plugin "+p.Name+" "))
		}
		for _, kind := range family.Kinds {
			registry.Add(kind)
		}
		return nil
	}
}

// Explain adds what a plugin printed to its error, for where no report does.
func Explain(err error) error {
	failure := modules.AsFailure(err)
	return errors.New(strings.TrimSpace(failure.Message + "\n" + failure.Output))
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
		family.Kinds = append(family.Kinds, &kind{l, name, modules.Info{
			Name: p.Name + "." + name, Schema: func() jsontext.Value { return raw }, Actions: described.Actions, Batches: described.Batches, Prune: described.Prune,
		}})
	}
	return family, nil
}

// load installs a plugin and gets its description, once.
func (h *Host) load(ctx context.Context, doc *schema.Document, p *schema.Plugin) (*loaded, error) {
	if h.loaded == nil {
		h.loaded, h.errs = map[string]*loaded{}, map[string]error{}
	}
	if l := h.loaded[p.Name]; l != nil {
		return l, h.errs[p.Name]
	}
	l := &loaded{host: h, process: &process{name: p.Name, dir: doc.Dir}, interests: interests{keys: map[string][]string{}, own: map[string]bool{}}}
	// The environment holds secrets that are not this plugin's.
	l.process.env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return slices.ContainsFunc(doc.Secrets(), func(s *schema.Secret) bool { return strings.HasPrefix(entry, s.Env+"=") })
	})
	var err error
	if l.process.path, l.entry, err = h.Install(ctx, doc, p); err != nil {
		err = fmt.Errorf("the plugin %s cannot be installed: %w", p.Name, err)
	} else {
		err = l.describe(ctx)
	}
	h.loaded[p.Name], h.errs[p.Name] = l, err
	return l, err
}

// Close ends the plugins' processes.
func (h *Host) Close() {
	for _, l := range h.loaded {
		l.process.close()
	}
}
