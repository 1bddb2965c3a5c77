package main

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/schema/shape"
)

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema [PATH...]",
		Short: "Print the JSON Schema of state files, for editors, with the plugins of the state at PATH",
		Example: `  trueup schema > trueup.schema.json
  # and as the first line of a state file:
  # yaml-language-server: $schema=trueup.schema.json`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			_, families, err := new(stateFlags).families(cmd.Context(), paths, "")
			if err != nil {
				return err
			}
			catalog := modules.NewRegistry(families...).Catalog
			raw, err := shape.ForEditors(catalog.Kinds, catalog.Connections)
			if err == nil {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), string(raw))
			}
			return failed(err)
		},
	}
}
