package main

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"github.com/trueup-dev/trueup/engine/fleet"
	"github.com/trueup-dev/trueup/schema/facts"
	"github.com/trueup-dev/trueup/schema/source"
)

func factsCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "facts [NAME...]",
		Short: "Print the facts about this machine or others, or some of them, as JSON",
		Example: `  trueup facts os hostname
  trueup facts --host ssh://admin@web1`,
		ValidArgs: facts.Names(),
		RunE:      f.printFacts,
	}
	f.registerErrand(cmd)
	cmd.Flags().String("format", "json", "the `format`; JSON is the only one, and is also YAML")
	return cmd
}

func (f *runFlags) printFacts(cmd *cobra.Command, names []string) error {
	for _, name := range names {
		if !slices.Contains(facts.Names(), name) {
			return fmt.Errorf("there is no fact %q%s", name, source.DidYouMean(name, facts.Names()))
		}
	}
	answers, err := ask(cmd, f, tellFacts, names)
	if err != nil {
		return err
	}
	byHost := map[string]map[string]jsontext.Value{}
	for _, answer := range answers {
		switch {
		case answer.Host == "" && answer.Err == nil:
			return printJSON(cmd, answer.Output)
		case answer.Host == "":
			return failed(answer.Err)
		case answer.Err == nil:
			byHost[answer.Host] = answer.Output
		}
	}
	return errors.Join(printJSON(cmd, byHost), failuresOf(answers))
}

// tellFacts gives the facts with some names, or all.
var tellFacts = fleet.Errand[[]string, map[string]jsontext.Value]{Name: "facts", Do: gatherFacts}

func gatherFacts(ctx context.Context, names []string) (map[string]jsontext.Value, error) {
	all := map[string]jsontext.Value{}
	if len(names) == 0 {
		names = facts.Names()
		for _, family := range builtin().Families {
			if family.Facts != nil {
				maps.Copy(all, family.Facts(ctx))
			}
		}
	}
	for _, name := range names {
		v, err := facts.Gather(name)
		if err != nil {
			return nil, fmt.Errorf("cannot gather the fact %q: %w", name, err)
		}
		all[name] = v
	}
	return all, nil
}
