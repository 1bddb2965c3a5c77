package main

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"github.com/trueup-dev/trueup/modules/lib/download"
	"github.com/trueup-dev/trueup/modules/lib/progress"
)

func cacheCommand() *cobra.Command {
	return group("cache", "Look after the downloads, and cache Terraform and OpenTofu providers",
		cacheListCommand(), cacheCleanCommand(), cacheRunCommand(), cacheServeCommand(), cacheConfigCommand())
}

func cacheListCommand() *cobra.Command {
	var format string
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the downloads, the least recently used first",
		Example: "  trueup cache list --format json",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			dirs, err := directories()
			if err != nil {
				return failed(err)
			}
			all, err := download.List(dirs.cache)
			switch {
			case err != nil:
				return failed(err)
			case format == "json":
				return failed(json.MarshalEncode(jsontext.NewEncoder(os.Stdout, jsontext.WithIndent("  ")), all))
			case format != "text":
				return fmt.Errorf("there is no format %q; the formats are text, json", format)
			}
			var lines []string
			for _, e := range all {
				lines = append(lines, describeDownload(e))
			}
			return say(append(lines, tally(all)+" in "+dirs.cache)...)
		},
	}
	cmd.Flags().StringVar(&format, "format", "text", "the `format`: text, json")
	return cmd
}

func cacheCleanCommand() *cobra.Command {
	var age durationFlag
	cmd := &cobra.Command{
		Use:     "clean --older-than DURATION",
		Short:   "Remove the downloads that have not been used for a while",
		Long:    "Remove the downloads that have not been used for a while. What a running trueup uses, or a stack links to, stays.",
		Example: "  trueup cache clean --older-than 30d",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !cmd.Flags().Changed("older-than") {
				return errors.New("say what goes with --older-than, as in 30d; 0s takes all that is not in use")
			}
			dirs, err := directories()
			if err != nil {
				return failed(err)
			}
			removed, spared, err := download.Clean(dirs.cache, time.Duration(age))
			return failed(errors.Join(err, say("Removed "+tally(removed)+"; still in use: "+tally(spared)+".")))
		},
	}
	cmd.Flags().Var(&age, "older-than", "how long ago it was last used, as in 30d")
	return cmd
}

func tally(entries []download.Listed) string {
	var total int64
	for _, e := range entries {
		total += e.Bytes
	}
	noun := "downloads"
	if len(entries) == 1 {
		noun = "download"
	}
	return fmt.Sprintf("%d %s (%s)", len(entries), noun, progress.Bytes(total))
}

func describeDownload(e download.Listed) string {
	line := fmt.Sprintf("%.12s  %9s  %s  %s", e.SHA256, progress.Bytes(e.Bytes), e.Used.Format(time.DateTime), e.Label)
	if e.Linked {
		line += " (linked)"
	}
	return line
}
