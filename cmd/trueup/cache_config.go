package main

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"
	"github.com/trueup-dev/trueup/modules/terraform/cache"
)

func cacheConfigCommand() *cobra.Command {
	var token string
	cmd := &cobra.Command{
		Use:     "config URL",
		Short:   "Print the CLI configuration that leads tofu and terraform to a cache server",
		Long:    "Print the CLI configuration that leads tofu and terraform to the `trueup cache serve` at URL.\nIt holds the token, so keep it in a private file, such as ~/.terraform.d/trueup.tfrc.",
		Example: "  trueup cache config https://cache.example:7443",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			token = cmp.Or(token, os.Getenv(cacheTokenVariable))
			if err := cache.CheckClient(args[0], token); err != nil {
				return err
			}
			config, err := cache.ClientConfig(cmd.Context(), args[0], token)
			if err == nil {
				_, err = os.Stdout.WriteString(config)
			}
			return failed(err)
		},
	}
	cmd.Flags().StringVar(&token, "token", "", "the server's `secret` (default: $"+cacheTokenVariable+")")
	return cmd
}
