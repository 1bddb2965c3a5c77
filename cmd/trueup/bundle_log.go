package main

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"github.com/trueup-dev/trueup/engine/bundle"
)

// parseTag is parse for a command that works on a tag's past.
func (b *bundleSource) parseTag(ctx context.Context, reference string) error {
	if err := b.parse(ctx, reference); err != nil {
		return err
	}
	if b.remote.Pinned() {
		return errors.New("a digest never moves; name a tag")
	}
	return nil
}

func bundleLogCommand() *cobra.Command {
	var source bundleSource
	var format string
	cmd := &cobra.Command{
		Use:     "log oci://REF",
		Short:   "List what a tag has pointed at, newest first",
		Example: "  trueup bundle log oci://registry.example/states/site:prod",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if format != "text" && format != "json" {
				return fmt.Errorf("there is no format %q; the formats are text, json", format)
			}
			if err := source.parseTag(cmd.Context(), args[0]); err != nil {
				return err
			}
			moves, err := source.remote.Log(cmd.Context())
			if err != nil {
				return failed(err)
			}
			if format == "json" {
				return failed(json.MarshalEncode(jsontext.NewEncoder(os.Stdout, jsontext.WithIndent("  ")), moves))
			}
			var lines []string
			for _, move := range moves {
				lines = append(lines, describeMove(move))
			}
			lines[0] += "  (current)"
			return say(lines...)
		},
	}
	source.registerRegistry(cmd)
	cmd.Flags().StringVar(&format, "format", "text", "the `format`: text, json")
	return cmd
}

func describeMove(move bundle.Move) string {
	when := "at an unknown time"
	if !move.Time.IsZero() {
		when = move.Time.Local().Format(time.DateTime)
	}
	return fmt.Sprintf("%-19s  %-8s  %s", when, move.Action, move.Digest)
}

func bundleRollbackCommand() *cobra.Command {
	var source bundleSource
	var terms bundle.Rollback
	cmd := &cobra.Command{
		Use:     "rollback oci://REF",
		Short:   "Move a tag back to the bundle before, and print that one's reference",
		Long:    "Move a tag back to the bundle before, and print that one's reference by digest. Each further rollback goes one further back.",
		Example: "  trueup bundle rollback oci://registry.example/states/site:prod",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := source.parseTag(cmd.Context(), args[0]); err != nil {
				return err
			}
			terms.Keys = source.keys
			digest, resumed, err := source.remote.RollBack(cmd.Context(), terms)
			if err != nil {
				return failed(fmt.Errorf("%s: %w", source.remote, err))
			}
			if resumed {
				fmt.Fprintln(os.Stderr, "trueup: this has finished a rollback that was interrupted; run it again to go further back")
			}
			return say(source.remote.Repository() + "@" + digest)
		},
	}
	source.registerRegistry(cmd)
	cmd.Flags().Var(repeated(&source.keyFiles), "verify-key", "go back only to a bundle that a public key in this `file` has signed")
	cmd.Flags().BoolVar(&terms.AllowUnsigned, "allow-unsigned", false, "go back from a signed bundle to one that is not, which hosts with a key refuse")
	return cmd
}

func bundleRetryCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "retry oci://REF",
		Short:   "Let this host try again the bundles that it has undone",
		Long:    "Let this host's next run try again what it has undone: the digest that REF is, or else every bundle of its repository.",
		Example: "  trueup bundle retry oci://registry.example/states/site:prod",
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			remote, err := bundle.Parse(args[0])
			if err != nil {
				return err
			}
			dirs, err := directories()
			if err != nil {
				return failed(err)
			}
			digests, err := remote.Retry(dirs.state)
			if err != nil {
				return failed(err)
			}
			if digests == nil {
				return say("This host has undone no such bundle.")
			}
			var lines []string
			for _, digest := range digests {
				lines = append(lines, "This host may try "+digest+" again.")
			}
			return say(lines...)
		},
	}
}
