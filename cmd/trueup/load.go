package main

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/trueup-dev/trueup/engine"
	"github.com/trueup-dev/trueup/engine/bundle"
	"github.com/trueup-dev/trueup/engine/graph"
	"github.com/trueup-dev/trueup/engine/secrets"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/modules/plugin"
	"github.com/trueup-dev/trueup/schema"
	"github.com/trueup-dev/trueup/schema/source"
)

const defaultFile = "trueup.yaml"

// loader finds the state that a job names, in files or in a bundle, and loads it with the built-in kinds and its plugins.
type loader struct {
	bundle bundleSource
	// declarations loads all but the resources.
	declarations bool
	// store is set for a state that is to run here. One that is only validated leaves nothing behind.
	store *source.Store
}

// stateFlags say which state is meant.
type stateFlags struct {
	job engine.Job
	loader
}

func (f *stateFlags) register(cmd *cobra.Command) {
	f.registerVars(cmd)
	f.bundle.register(cmd)
	flags := cmd.Flags()
	selection := &f.job.Selection
	flags.StringVar(&f.job.Name, "name", "", "the state's `name` in the journal")
	flags.Var(repeated(&selection.Only), "only", "only the resources whose `id` matches (with * and ?), and their prerequisites")
	flags.StringSliceVar(&selection.Tags, "tag", nil, "only the resources with this `tag`, and their prerequisites")
	flags.StringSliceVar(&selection.SkipTags, "skip-tag", nil, "leave out the resources with this `tag`")
	cmd.ValidArgsFunction = cobra.FixedCompletions([]string{"yaml", "yml", "json"}, cobra.ShellCompDirectiveFilterFileExt)
}

func (f *stateFlags) registerVars(cmd *cobra.Command) {
	cmd.Flags().Var(repeated(&f.job.Vars), "var", "set a declared variable, as `NAME=VALUE`")
	cmd.Flags().Var(repeated(&f.job.VarFiles), "var-file", "read variables from a YAML or JSON `file`")
	path := os.Getenv("ANSIBLE_VAULT_PASSWORD_FILE")
	if path != "" {
		f.job.VaultPasswordFiles = []string{path}
	}
	cmd.Flags().Var(repeated(&f.job.VaultPasswordFiles), "vault-password-file", "open Ansible vaults with the password that this `file` holds or prints")
}

// valid checks the state at paths without regard to this host. If it has problems, it reports them.
func (f *stateFlags) valid(ctx context.Context, paths []string) (*engine.State, error) {
	f.job.Paths = paths
	state := f.state(ctx, f.job, graph.Static)
	if len(state.Problems) > 0 {
		return nil, invalid(state.Problems)
	}
	return state, nil
}

// declared loads all but the resources of the state at paths.
func (f *stateFlags) declared(ctx context.Context, paths []string) (*schema.Document, *source.Problems) {
	f.job.Paths = paths
	f.declarations = true
	return f.document(ctx, f.job, withPlugins(ctx))
}

// withPlugins gives the built-in kinds, to which a load adds those of the plugins that it meets.
func withPlugins(ctx context.Context) *modules.Registry {
	registry := builtin()
	dirs, _ := directories() // without a cache, the first plugin fails
	plugins.CacheDir = dirs.cache
	plugins.Registries = func(doc *schema.Document) (map[string]jsontext.Value, error) {
		return doc.Connections("registry", secrets.New(ctx, doc, secrets.Options{}))
	}
	plugins.Attach(ctx, registry)
	return registry
}

// state reads, checks and orders a job's state.
func (l *loader) state(ctx context.Context, job engine.Job, mode graph.Mode) *engine.State {
	registry := withPlugins(ctx)
	l.store = nil
	dirs, err := directories()
	if mode == graph.Live && err == nil {
		l.store = &source.Store{Dir: filepath.Join(dirs.cache, "parsed")}
	}
	doc, problems := l.document(ctx, job, registry)
	state := job.Prepare(ctx, doc, problems, registry, mode)
	state.Bundle = l.bundle.described()
	if mode == graph.Live && len(state.Problems) == 0 {
		state.Refuse(l.bundle.keep(ctx))
	}
	return state
}

func (l *loader) document(ctx context.Context, job engine.Job, registry *modules.Registry) (*schema.Document, *source.Problems) {
	options := job.LoadOptions(registry.Catalog)
	options.Declarations = l.declarations
	options.Store = l.store
	options.Stdin = os.Stdin
	options.StdinName = "<stdin>"
	if job.Generated != nil {
		options.Stdin = strings.NewReader(job.Generated.Text)
		options.StdinName = job.Generated.Name
	}
	if err := l.findFiles(ctx, &options); err != nil {
		problems := &source.Problems{}
		problems.Add(err)
		return &schema.Document{}, problems
	}
	delayCollection(options.Paths)
	return schema.Load(options)
}

// findFiles puts the default file in place of no path, and a bundle's files in place of its reference.
func (l *loader) findFiles(ctx context.Context, options *schema.Options) (err error) {
	if len(options.Paths) == 0 {
		options.Paths = []string{defaultFile}
		if _, err := os.Stat(defaultFile); errors.Is(err, fs.ErrNotExist) {
			return errors.New("there is no " + defaultFile + " here; name a file or a folder, or start one with `trueup init`")
		}
	}
	if !slices.ContainsFunc(options.Paths, bundle.Is) {
		return nil
	}
	options.Paths, err = l.bundle.open(ctx, options.Paths)
	if err != nil {
		return err
	}
	options.DefaultName = l.bundle.remote.Repository()
	return nil
}

// families gives the built-in families, and the plugins of the state at paths, or of trueup.yaml if there is one.
// Given the name of a kind or a family, it looks no further than the family that this starts with.
func (f *stateFlags) families(ctx context.Context, paths []string, name string) (*schema.Document, []modules.Family, error) {
	families := builtin().Families
	_, err := os.Stat(defaultFile)
	hasDefault := err == nil
	isBuiltin := name != "" && kindsOf(families, name) != nil
	if len(paths) == 0 && (!hasDefault || isBuiltin) {
		return &schema.Document{}, families, nil
	}
	doc, problems := f.declared(ctx, paths)
	isValid := problems.Len() == 0
	// The faults of a file that nobody has named matter only if the answer may be in it.
	mayHoldName := name != "" && len(doc.Plugins) > 0
	if !isValid && (len(paths) > 0 || mayHoldName) {
		return nil, nil, invalid(problems.Sorted())
	}
	wantsAll := name == "" && isValid
	for _, key := range lists.SortedKeys(doc.Plugins) {
		if !wantsAll && name != key && !strings.HasPrefix(name, key+".") {
			continue
		}
		family, err := plugins.Family(ctx, doc, doc.Plugins[key])
		if err != nil {
			return nil, nil, failed(plugin.Explain(err))
		}
		families = append(families, family)
	}
	return doc, families, nil
}
