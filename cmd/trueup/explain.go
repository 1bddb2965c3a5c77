package main

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/schema"
	"github.com/trueup-dev/trueup/schema/shape"
	"github.com/trueup-dev/trueup/schema/source"
)

func explainCommand() *cobra.Command {
	var from []string
	cmd := &cobra.Command{
		Use:   "explain [KIND | FILE]",
		Short: "List the kinds, show one's fields and an example, or show a file's inputs",
		Example: `  trueup explain
  trueup explain file
  trueup explain roles/site.yaml`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeKind,
		RunE: func(cmd *cobra.Command, args []string) error {
			name := strings.Join(args, "")
			if namesFile(name) {
				return explainInputs(name)
			}
			_, families, err := new(stateFlags).families(cmd.Context(), from, name)
			if err != nil {
				return err
			}
			text, err := explain(families, name)
			if err != nil {
				return failed(err)
			}
			if text == "" {
				return unknownKind(name)
			}
			return say(strings.Split(strings.TrimRight(text, "\n"), "\n")...)
		},
	}
	cmd.Flags().Var(repeated(&from), "from", "the state `file` whose plugins to include; by default trueup.yaml")
	return cmd
}

// namesFile reports whether an argument is a path, and not a kind.
func namesFile(name string) bool {
	return strings.Contains(name, "/") || slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(name))
}

func explainInputs(path string) error {
	inputs, err := schema.InputsOf(path)
	switch {
	case err != nil:
		return invalid(source.ProblemsOf(err))
	case inputs.Fields == nil:
		return say(path + " has no inputs")
	}
	return say(strings.Split(path+"\n\nInputs:\n"+strings.TrimRight(inputs.FieldList(), "\n"), "\n")...)
}

// explain gives the manual of each topic that a name means, or with no name a line for every topic.
func explain(families []modules.Family, name string) (string, error) {
	var out strings.Builder
	for _, family := range families {
		topics, err := family.Topics()
		if err != nil {
			return "", err
		}
		for _, topic := range topics {
			switch {
			case name == "":
				summary, _, _ := strings.Cut(topic.Description, ". ")
				fmt.Fprintf(&out, "%-22s %s.\n", topic.Name, strings.TrimSuffix(summary, "."))
			case means(name, family, topic.Name):
				out.WriteString(topic.Manual(topic.Name) + "\n")
			}
		}
	}
	return out.String(), nil
}

// means reports whether a name is that of a kind, of its family, or of what comes before a dot in it.
func means(name string, family modules.Family, kind string) bool {
	return kind == name || family.Name == name || strings.HasPrefix(kind, name+".")
}

func needsKind(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return fmt.Errorf("name a kind: trueup %s; `trueup explain` lists them", cmd.Use)
	}
	return nil
}

func kindNames() []string { return slices.Sorted(maps.Keys(builtin().Kinds)) }

func unknownKind(name string) error {
	return fmt.Errorf("there is no kind %q%s; `trueup explain` lists them", name, source.DidYouMean(name, kindNames()))
}

func shapeOf(name string) (*shape.Shape, error) {
	raw := builtin().Catalog.Kinds[name]
	if raw == nil {
		return nil, unknownKind(name)
	}
	s, err := shape.Parse(raw())
	return s, failed(err)
}

// completeKind completes a kind, and after it, for ensure, its fields.
func completeKind(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	if len(args) == 0 {
		return kindNames(), cobra.ShellCompDirectiveNoFileComp
	}
	s, err := shapeOf(args[0])
	if err != nil || cmd.Name() != "ensure" {
		return nil, cobra.ShellCompDirectiveDefault
	}
	var fields []string
	for _, field := range s.Fields {
		fields = append(fields, field.Name+"=")
	}
	return fields, cobra.ShellCompDirectiveNoSpace | cobra.ShellCompDirectiveNoFileComp
}
