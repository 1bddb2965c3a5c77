package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trueup-dev/trueup/schema"
)

func explainCommand() *cobra.Command {
	var markdown bool
	cmd := &cobra.Command{
		Use:               "explain [KIND]",
		Short:             "List the kinds, or show one's fields and an example",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeKind,
		RunE: func(cmd *cobra.Command, args []string) error {
			text, err := explain(args, markdown)
			if err != nil {
				return err
			}
			_, err = io.WriteString(cmd.OutOrStdout(), text)
			return failed(err)
		},
	}
	cmd.Flags().BoolVar(&markdown, "markdown", false, "write the reference in Markdown")
	return cmd
}

func explain(args []string, markdown bool) (string, error) {
	registry := builtin()
	var out strings.Builder
	if markdown && len(args) == 0 {
		out.WriteString("# Kinds\n\nThis page is made from the kinds' schemas by `make docs`. `trueup explain KIND` shows the same.\n")
	}
	found := false
	show := func(name, title string, raw []byte, reacts bool) error {
		if len(args) > 0 && name != args[0] && !strings.HasPrefix(name, args[0]+".") {
			return nil
		}
		shape, err := schema.ParseShape(raw)
		if err != nil {
			return err
		}
		if found = true; reacts {
			shape.Description += " It reacts to `watch`."
		}
		switch {
		case markdown:
			out.WriteString("\n" + shape.Markdown(title))
		case len(args) > 0:
			out.WriteString(shape.Manual(title) + "\n")
		default:
			summary, _, _ := strings.Cut(shape.Description, ". ")
			fmt.Fprintf(&out, "%-24s %s.\n", name, strings.TrimSuffix(summary, "."))
		}
		return nil
	}
	for _, family := range registry.Families {
		for _, kind := range family.Kinds {
			info := kind.Info()
			if err := show(info.Name, info.Name, info.Schema(), info.Actions != nil); err != nil {
				return "", err
			}
		}
		for _, name := range slices.Sorted(maps.Keys(family.Connections)) {
			if err := show("connection."+name, "Connection: "+name, family.Connections[name](), false); err != nil {
				return "", err
			}
		}
	}
	if !found {
		return "", unknownKind(args[0])
	}
	return out.String(), nil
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
