package main

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"maps"

	"github.com/spf13/cobra"
	"github.com/trueup-dev/trueup/schema/facts"
)

func factsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "facts",
		Short: "Print the facts about this machine, as JSON",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			all, err := facts.Gather()
			if err != nil {
				return failed(err)
			}
			for _, family := range builtin().Families {
				if family.Facts != nil {
					maps.Copy(all, family.Facts(cmd.Context()))
				}
			}
			encoder := jsontext.NewEncoder(cmd.OutOrStdout(), jsontext.WithIndent("  "))
			return failed(json.MarshalEncode(encoder, all, json.Deterministic(true)))
		},
	}
	cmd.Flags().String("format", "json", "the `format`; JSON is the only one, and is also YAML")
	return cmd
}
