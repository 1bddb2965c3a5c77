package main

import (
	"encoding/json/jsontext"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"github.com/trueup-dev/trueup/schema/facts"
	"github.com/trueup-dev/trueup/schema/source"
)

func factsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:       "facts [NAME...]",
		Short:     "Print the facts about this machine, or some of them, as JSON",
		ValidArgs: facts.Names(),
		RunE:      printFacts,
	}
	cmd.Flags().String("format", "json", "the `format`; JSON is the only one, and is also YAML")
	return cmd
}

func printFacts(cmd *cobra.Command, names []string) error {
	all := map[string]jsontext.Value{}
	if len(names) == 0 {
		names = facts.Names()
		for _, family := range builtin().Families {
			if family.Facts != nil {
				maps.Copy(all, family.Facts(cmd.Context()))
			}
		}
	}
	for _, name := range names {
		if !slices.Contains(facts.Names(), name) {
			return fmt.Errorf("there is no fact %q%s", name, source.DidYouMean(name, facts.Names()))
		}
		v, err := facts.Gather(name)
		if err != nil {
			return failed(fmt.Errorf("cannot gather the fact %q: %w", name, err))
		}
		all[name] = v
	}
	return printJSON(cmd, all)
}
