package main

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"
	"github.com/trueup-dev/trueup/modules/terraform/cache"
)

const cacheTokenVariable = "TRUEUP_CACHE_TOKEN"

func cacheServeCommand() *cobra.Command {
	options := cache.ServerOptions{Warn: cacheNews}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the provider cache to a team or to CI runners",
		Long:  "Serve the provider cache to a team or to CI runners. Beyond loopback it needs a token and TLS.\n`trueup cache config` prints what a client needs.",
		Example: `  trueup cache serve
  trueup cache serve --listen :7443 --tls-cert cache.crt --tls-key cache.key  # with TRUEUP_CACHE_TOKEN set`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			dirs, err := directories()
			if err != nil {
				return failed(err)
			}
			options.CacheDir = dirs.cache
			options.Token = cmp.Or(options.Token, os.Getenv(cacheTokenVariable))
			server, err := cache.NewServer(options)
			if err != nil {
				return err
			}
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			return failed(server.Serve(ctx, func() { cacheNews("serving providers at " + server.URL) }))
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Listen, "listen", "127.0.0.1:7443", "the `address` to listen on")
	flags.StringVar(&options.Token, "token", "", "the `secret` that clients must know; "+cacheTokenVariable+" keeps it out of the process list")
	flags.StringVar(&options.CertFile, "tls-cert", "", "the certificate chain, a PEM `file`")
	flags.StringVar(&options.KeyFile, "tls-key", "", "its private key, a PEM `file`")
	flags.StringSliceVar(&options.Registries, "registry", nil, "a registry `host` to front (default: the two public ones)")
	return cmd
}
