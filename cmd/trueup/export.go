package main

import (
	"syscall"

	"github.com/spf13/cobra"
	"github.com/trueup-dev/trueup/engine/export"
	"github.com/trueup-dev/trueup/modules"
)

// exportFlags say which live objects to describe.
type exportFlags struct {
	stateFlags
	options export.Options
	from    []string
}

func exportCommand() *cobra.Command {
	var f exportFlags
	cmd := &cobra.Command{
		Use:               "export KIND [NAME...]",
		Short:             "Print live objects as a state file whose plan is empty",
		Example:           "  trueup export file /etc/motd /etc/hosts > trueup.yaml",
		Args:              needsKind,
		ValidArgsFunction: completeKind,
		RunE:              f.export,
	}
	f.registerVars(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&f.options.Sensitive, "sensitive", false, "include content that others cannot read, or that has held a secret")
	flags.StringVar(&f.options.Request.Connection, "connection", "", "the `name` of the connection to read through")
	flags.Var(repeated(&f.from), "from", "the state `file` that declares the connections or the plugin; trueup.yaml if one is needed")
	return cmd
}

func (f *exportFlags) export(cmd *cobra.Command, args []string) error {
	options := f.options
	kind := args[0]
	if len(f.from) == 0 && options.Request.Connection != "" {
		f.from = []string{defaultFile}
	}
	doc, families, err := f.families(cmd.Context(), f.from, kind)
	if err != nil {
		return err
	}
	options.Kinds = kindsOf(families, kind)
	if options.Kinds == nil {
		return unknownKind(kind)
	}
	dirs, err := directories()
	if err != nil {
		return failed(err)
	}
	// What is exported here is meant for a state here.
	here, _ := syscall.Getwd() // without one, every closed folder counts
	options.Env = modules.Env{Jobs: 16, StateDir: dirs.state, CacheDir: dirs.cache, StateFolders: append(doc.Folders, here)}
	options.Request.Names = args[1:]
	options.Doc = doc
	options.Catalog = builtin().Catalog
	ctx, release := interruptible(cmd.Context())
	defer release()
	err = export.Write(ctx, cmd.OutOrStdout(), options)
	if export.IsMisuse(err) {
		return err
	}
	return failed(err)
}

// kindsOf gives the kind with a name, or the kinds of the family whose names start with it and a dot.
func kindsOf(families []modules.Family, name string) []modules.Kind {
	var kinds []modules.Kind
	for _, family := range families {
		for _, kind := range family.Kinds {
			if means(name, family, kind.Info().Name) {
				kinds = append(kinds, kind)
			}
		}
	}
	return kinds
}
