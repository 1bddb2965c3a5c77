package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestEveryCommandHasAnExampleThatParses(t *testing.T) {
	for _, cmd := range visibleCommands(rootCommand()) {
		examples := regexp.MustCompile(`(?m)^  trueup .*`).FindAllString(cmd.Example, -1)
		if examples == nil {
			t.Errorf("`%s --help` has no example", cmd.CommandPath())
		}
		for _, example := range examples {
			if !strings.HasPrefix(example+" ", "  "+cmd.CommandPath()+" ") {
				t.Errorf("`%s --help` has the example of another command:%s", cmd.CommandPath(), example)
			}
			if err := parseCommandLine(argumentsOf(example)); err != nil {
				t.Errorf("%s: %v", example, err)
			}
		}
	}
}

func TestAWrongExampleDoesNotParse(t *testing.T) {
	testbed.Same(t, "the arguments", argumentsOf("  trueup ensure line='a > b' --plan > out"), "ensure", "line=a > b", "--plan")
	for _, example := range []string{"trueup plan --prun", "trueup schedule stop", "trueup schedule pause --for soon", "trueup undo 1 2"} {
		if parseCommandLine(argumentsOf(example)) == nil {
			t.Errorf("`%s` parses", example)
		}
	}
}

// visibleCommands lists a command, and all below it that are not hidden.
func visibleCommands(cmd *cobra.Command) []*cobra.Command {
	if cmd.Hidden {
		return nil
	}
	all := []*cobra.Command{cmd}
	for _, below := range cmd.Commands() {
		all = append(all, visibleCommands(below)...)
	}
	return all
}

// argumentsOf gives what a shell would pass to the first program of a line. It knows single quotes only.
func argumentsOf(line string) []string {
	var arguments []string
	for _, word := range regexp.MustCompile(`(?:[^\s']|'[^']*')+`).FindAllString(line, -1)[1:] {
		if word == ">" || word == "|" || word == "#" {
			break
		}
		arguments = append(arguments, strings.ReplaceAll(word, "'", ""))
	}
	return arguments
}

// parseCommandLine checks the command, the flags and the number of arguments, and runs nothing.
func parseCommandLine(arguments []string) error {
	cmd, rest, err := rootCommand().Find(arguments)
	if err != nil {
		return err
	}
	if err := cmd.ParseFlags(rest); err != nil {
		return err
	}
	if err := cmd.ValidateRequiredFlags(); err != nil {
		return err
	}
	return cmd.ValidateArgs(cmd.Flags().Args())
}
