package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/trueup-dev/trueup/schema"
)

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of state files, for editors",
		Example: `  trueup schema > trueup.schema.json
  # and as the first line of a state file:
  # yaml-language-server: $schema=trueup.schema.json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			raw, err := schema.EditorSchema(builtin().Catalog)
			if err == nil {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), string(raw))
			}
			return failed(err)
		},
	}
}
