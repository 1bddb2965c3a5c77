package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// otherToolsFlags gives, for the flags of Ansible, Puppet and Terraform, what trueup has in their place.
var otherToolsFlags = []struct {
	names []string
	ours  string
}{
	{[]string{"check", "dry-run", "noop", "test"}, "`trueup plan` shows what would change, as does --plan for ensure, undo and schedule"},
	{[]string{"diff"}, "diffs are always shown"},
	{[]string{"extra-vars", "e"}, "use --var NAME=VALUE, or --var-file"},
	{[]string{"become", "b"}, "use --sudo for other hosts"},
	{[]string{"tags", "t"}, "use --tag"},
	{[]string{"skip-tags"}, "use --skip-tag"},
	{[]string{"auto-approve", "yes", "y"}, "nothing ever prompts"},
}

// explainFlagError adds to a fault of the flags what to do.
func explainFlagError(cmd *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		// After one dash, the library takes a word for a run of short flags.
		name := cmp.Or(unknown.GetSpecifiedShortnames(), unknown.GetSpecifiedName())
		for _, other := range otherToolsFlags {
			if slices.Contains(other.names, name) {
				return fmt.Errorf("%w; %s", err, other.ours)
			}
		}
	}
	return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
}
