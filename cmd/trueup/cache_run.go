package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules/terraform/cache"
)

func cacheRunCommand() *cobra.Command {
	var registries []string
	cmd := &cobra.Command{
		Use:   "run [--registry HOST]... -- COMMAND...",
		Short: "Run tofu, terraform or a script that calls them through the provider cache",
		Long: `Run tofu, terraform or a script that calls them through the provider cache.
It fronts the two public registries, those in the stack's lock file, and each --registry.
The exit status is the command's.`,
		Example: "  trueup cache run -- tofu init",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, argv []string) error {
			for _, host := range registries {
				if _, err := cache.ParseHost(host); err != nil {
					return err
				}
			}
			dirs, err := directories()
			if err != nil {
				return failed(err)
			}
			code, err := cache.Run(cmd.Context(), dirs.cache, argv, registries, cacheNews)
			if err != nil {
				return failed(err)
			}
			return exitCode(code)
		},
	}
	cmd.Flags().SetInterspersed(false)
	cmd.Flags().StringSliceVar(&registries, "registry", nil, "another registry `host` to front")
	return cmd
}

func cacheNews(message string) { fmt.Fprintln(os.Stderr, "trueup: "+report.Printable(message)) }
