package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trueup-dev/trueup/schema"
)

func explainCommand() *cobra.Command {
	var from []string
	cmd := &cobra.Command{
		Use:               "explain [KIND]",
		Short:             "List the kinds, or show one's fields and an example",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeKind,
		RunE: func(cmd *cobra.Command, args []string) error {
			var out strings.Builder
			_, families, err := new(loadFlags).families(cmd, from, strings.Join(args, ""))
			if err != nil {
				return err
			}
			for _, family := range families {
				topics, err := family.Topics()
				if err != nil {
					return failed(err)
				}
				for _, topic := range topics {
					if len(args) == 0 {
						summary, _, _ := strings.Cut(topic.Description, ". ")
						fmt.Fprintf(&out, "%-22s %s.\n", topic.Name, strings.TrimSuffix(summary, "."))
					} else if topic.Name == args[0] || family.Name == args[0] || strings.HasPrefix(topic.Name, args[0]+".") {
						out.WriteString(topic.Manual(topic.Name) + "\n")
					}
				}
			}
			if out.Len() == 0 {
				return unknownKind(args[0])
			}
			return say(strings.Split(strings.TrimRight(out.String(), "\n"), "\n")...)
		},
	}
	cmd.Flags().StringArrayVar(&from, "from", nil, "the state `file` whose plugins to include; by default trueup.yaml")
	return cmd
}

func needsKind(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return fmt.Errorf("name a kind: trueup %s; `trueup explain` lists them", cmd.Use)
	}
	return nil
}

func kindNames() []string { return slices.Sorted(maps.Keys(builtin().Kinds)) }

func unknownKind(name string) error {
	return fmt.Errorf("there is no kind %q%s; `trueup explain` lists them", name, schema.DidYouMean(name, kindNames()))
}

func shapeOf(name string) (*schema.Shape, error) {
	raw := builtin().Catalog.Kinds[name]
	if raw == nil {
		return nil, unknownKind(name)
	}
	shape, err := schema.ParseShape(raw())
	return shape, failed(err)
}

// completeKind completes a kind, and after it, for ensure, its fields.
func completeKind(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	if len(args) == 0 {
		return kindNames(), cobra.ShellCompDirectiveNoFileComp
	}
	shape, err := shapeOf(args[0])
	if err != nil || cmd.Name() != "ensure" {
		return nil, cobra.ShellCompDirectiveDefault
	}
	var fields []string
	for _, field := range shape.Fields {
		fields = append(fields, field.Name+"=")
	}
	return fields, cobra.ShellCompDirectiveNoSpace | cobra.ShellCompDirectiveNoFileComp
}
