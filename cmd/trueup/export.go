package main

import (
	"bytes"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trueup-dev/trueup/engine"
	"github.com/trueup-dev/trueup/modules"
)

func exportCommand() *cobra.Command {
	var export engine.Export
	var load loadFlags
	var from []string
	cmd := &cobra.Command{
		Use:               "export KIND [NAME...]",
		Short:             "Print live objects as a state file whose plan is empty",
		Example:           "  trueup export file /etc/motd /etc/hosts > trueup.yaml",
		Args:              needsKind,
		ValidArgsFunction: completeKind,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if len(from) == 0 && export.Request.Connection != "" {
				from = []string{defaultFile}
			}
			doc, families, err := load.families(cmd, from, args[0])
			if err != nil {
				return err
			}
			kinds := kindsOf(families, args[0])
			if kinds == nil {
				return unknownKind(args[0])
			}
			ctx, release := interruptible(cmd.Context())
			defer release()
			secrets := engine.NewSecrets(ctx, doc, engine.Options{})
			export.Request.Names, export.Env.Jobs = args[1:], 16
			export.Doc, export.Secrets = doc, secrets
			if export.Env.StateDir, export.Env.CacheDir, err = directories(); err != nil {
				return failed(err)
			}
			var out bytes.Buffer
			if err := export.Write(ctx, &out, kinds); errors.Is(err, modules.ErrNoExport) || errors.Is(err, modules.ErrNoNames) {
				return err
			} else if err != nil {
				return failed(errors.New(secrets.Scrub(err.Error())))
			}
			_, err = out.WriteTo(cmd.OutOrStdout())
			return failed(err)
		},
	}
	load.registerVars(cmd)
	cmd.Flags().BoolVar(&export.Sensitive, "sensitive", false, "include content that others cannot read, or that has held a secret")
	cmd.Flags().StringVar(&export.Request.Connection, "connection", "", "the `name` of the connection to read through")
	cmd.Flags().StringArrayVar(&from, "from", nil, "the state `file` that declares the connections or the plugin; trueup.yaml if one is needed")
	return cmd
}

// kindsOf gives the kind with a name, or the kinds of the family whose names start with it and a dot.
func kindsOf(families []modules.Family, name string) []modules.Kind {
	var kinds []modules.Kind
	for _, family := range families {
		for _, kind := range family.Kinds {
			if full := kind.Info().Name; full == name || family.Name == name || strings.HasPrefix(full, name+".") {
				kinds = append(kinds, kind)
			}
		}
	}
	return kinds
}
