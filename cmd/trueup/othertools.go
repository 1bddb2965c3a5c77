package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// explainFlagError adds to a fault of the flags what to do, and for one of another tool's what trueup has in its place.
func explainFlagError(cmd *cobra.Command, err error) error {
	for flags, ours := range map[string]string{
		"--check --dry-run --noop --test":       "`trueup plan` shows what would change, as does --plan for ensure, undo and schedule",
		"--diff":                                "diffs are always shown",
		"--extra-vars -e":                       "use --var NAME=VALUE, or --var-file",
		"--become -b":                           "use --sudo for other hosts",
		"--tags -t":                             "use --tag",
		"--skip-tags":                           "use --skip-tag",
		"--auto-approve -auto-approve --yes -y": "nothing ever prompts",
	} {
		for flag := range strings.FieldsSeq(flags) {
			if message := err.Error(); strings.HasPrefix(message, "unknown ") && strings.HasSuffix(message, " "+flag) {
				return fmt.Errorf("%w; %s", err, ours)
			}
		}
	}
	return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
}
