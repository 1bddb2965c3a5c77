package main

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/trueup-dev/trueup/engine"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/schema"
)

const defaultFile = "trueup.yaml"

// loadFlags say which state is meant.
type loadFlags struct {
	schema.Options
	selection engine.Selection
}

func (f *loadFlags) register(cmd *cobra.Command) {
	f.registerVars(cmd)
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

// document reads the state files at paths.
func (f *loadFlags) document(stdin io.Reader, paths []string) (*schema.Document, *schema.Problems) {
	delayCollection()
	f.Paths, f.Catalog = paths, builtin().Catalog
	if f.Stdin == nil {
		f.Stdin, f.StdinName = stdin, "<stdin>"
	}
	if len(paths) == 0 {
		f.Paths = []string{defaultFile}
		if _, err := os.Stat(defaultFile); errors.Is(err, fs.ErrNotExist) {
			problems := &schema.Problems{}
			problems.Add(errors.New("there is no " + defaultFile + " here; name a file or a folder, or start one with `trueup init`"))
			return &schema.Document{}, problems
		}
	}
	return schema.Load(f.Options)
}

// graph reads, checks and orders the state. With live it is made ready to run on this host.
func (f *loadFlags) graph(stdin io.Reader, paths []string, live bool) (*engine.Graph, []schema.Problem) {
	doc, problems := f.document(stdin, paths)
	graph := engine.Build(doc, builtin(), problems, live)
	if problems.Len() == 0 {
		graph.Select(f.selection)
	}
	return graph, problems.Sorted()
}

// invalid reports problems for a command that has no report of its own.
func invalid(problems []schema.Problem) error {
	doc := report.New("validate")
	doc.Problems = problems
	return cmp.Or[error]((&outputFlags{format: "text"}).write(doc), exitCode(exitInvalid))
}
