package main

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trueup-dev/trueup/engine"
	"github.com/trueup-dev/trueup/engine/bundle"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/plugin"
	"github.com/trueup-dev/trueup/schema"
)

const defaultFile = "trueup.yaml"

// loadFlags say which state is meant.
type loadFlags struct {
	schema.Options
	selection engine.Selection
	// registry is that of the last load, with the plugins that it used.
	registry *modules.Registry
	bundle   pulled
}

func (f *loadFlags) register(cmd *cobra.Command) {
	f.registerVars(cmd)
	f.bundle.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.Name, "name", "", "the state's `name` in the journal")
	flags.StringArrayVar(&f.selection.Only, "only", nil, "only the resources whose `id` matches (with * and ?), and their prerequisites")
	flags.StringSliceVar(&f.selection.Tags, "tag", nil, "only the resources with this `tag`, and their prerequisites")
	flags.StringSliceVar(&f.selection.SkipTags, "skip-tag", nil, "leave out the resources with this `tag`")
	cmd.ValidArgsFunction = cobra.FixedCompletions([]string{"yaml", "yml", "json"}, cobra.ShellCompDirectiveFilterFileExt)
}

func (f *loadFlags) registerVars(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.Vars, "var", nil, "set a declared variable, as `NAME=VALUE`")
	cmd.Flags().StringArrayVar(&f.VarFiles, "var-file", nil, "read variables from a YAML or JSON `file`")
}

// document reads the state files at paths, or those of the bundle that they name.
func (f *loadFlags) document(ctx context.Context, stdin io.Reader, paths []string) (*schema.Document, *schema.Problems) {
	f.registry = builtin()
	_, plugins.CacheDir, _ = directories() // without one, the first plugin fails
	plugins.Registries = func(doc *schema.Document) (map[string]jsontext.Value, error) {
		return doc.Connections("registry", engine.NewSecrets(ctx, doc, engine.Options{}))
	}
	plugins.Attach(ctx, f.registry)
	f.Paths, f.Catalog = paths, f.registry.Catalog
	if f.Stdin == nil {
		f.Stdin, f.StdinName = stdin, "<stdin>"
	}
	if len(paths) == 0 {
		f.Paths = []string{defaultFile}
		if _, err := os.Stat(defaultFile); errors.Is(err, fs.ErrNotExist) {
			return unloaded(errors.New("there is no " + defaultFile + " here; name a file or a folder, or start one with `trueup init`"))
		}
	}
	if slices.ContainsFunc(paths, bundle.Is) {
		var err error
		if f.Paths, err = f.bundle.open(ctx, paths); err != nil {
			return unloaded(err)
		}
		f.DefaultName = f.bundle.remote.Repository()
	}
	delayCollection(f.Paths)
	return schema.Load(f.Options)
}

// unloaded stands for a state whose files could not be found.
func unloaded(err error) (*schema.Document, *schema.Problems) {
	problems := &schema.Problems{}
	problems.Add(err)
	return &schema.Document{}, problems
}

// graph reads, checks and orders the state. With live it is made ready to run on this host.
func (f *loadFlags) graph(ctx context.Context, stdin io.Reader, paths []string, live bool) (*engine.Graph, []schema.Problem) {
	doc, problems := f.document(ctx, stdin, paths)
	graph := engine.Build(doc, f.registry, problems, live)
	if problems.Len() == 0 {
		graph.Select(f.selection)
	}
	if live && problems.Len() == 0 {
		if err := f.bundle.keep(ctx); err != nil {
			problems.Add(fmt.Errorf("cannot keep the bundle as the last good one: %w", err))
		}
	}
	return graph, problems.Sorted()
}

// families gives the built-in families, and the plugins of the state at paths, or of trueup.yaml if there is one.
// Given a name, it looks no further than the family that this starts with.
func (f *loadFlags) families(cmd *cobra.Command, paths []string, name string) (*schema.Document, []modules.Family, error) {
	families := builtin().Families
	found, _ := os.Stat(defaultFile) // one that cannot be seen declares no plugins
	if len(paths) == 0 && (found == nil || name != "" && kindsOf(families, name) != nil) {
		return &schema.Document{}, families, nil
	}
	f.Declarations = true
	doc, problems := f.document(cmd.Context(), cmd.InOrStdin(), paths)
	if problems.Len() > 0 && (len(paths) > 0 || name != "" && len(doc.Plugins) > 0) {
		return nil, nil, invalid(problems.Sorted())
	}
	for _, key := range slices.Sorted(maps.Keys(doc.Plugins)) {
		if name == "" && problems.Len() == 0 || name == key || strings.HasPrefix(name, key+".") {
			family, err := plugins.Family(cmd.Context(), doc, doc.Plugins[key])
			if err != nil {
				return nil, nil, failed(plugin.Explain(err))
			}
			families = append(families, family)
		}
	}
	return doc, families, nil
}

// invalid reports problems for a command that has no report of its own.
func invalid(problems []schema.Problem) error {
	doc := report.New("validate")
	doc.Problems = problems
	return cmp.Or[error]((&outputFlags{format: "text"}).write(doc), exitCode(exitInvalid))
}
