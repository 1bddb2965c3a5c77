package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trueup-dev/trueup/modules/lib/progress"
	"github.com/trueup-dev/trueup/modules/plugin"
	"github.com/trueup-dev/trueup/schema"
)

// plugins is the program's one host, so that a plugin has one process however often the state is loaded.
var plugins plugin.Host

func pluginCommand() *cobra.Command {
	return group("plugin", "Lock, install and test the programs that bring more kinds",
		pluginLockCommand("lock [PATH...]", "Write trueup.lock, keeping the versions that still suit", false),
		pluginLockCommand("upgrade [PATH...]", "Write trueup.lock, with the newest versions that suit", true),
		pluginInstallCommand(), pluginListCommand(), pluginTestCommand())
}

// onPlugins makes a command that works on the plugins of a state. It loads none of them.
func onPlugins(use, short string, work func(ctx context.Context, doc *schema.Document) ([]string, error)) *cobra.Command {
	var load loadFlags
	cmd := &cobra.Command{
		Use: use, Short: short,
		RunE: func(cmd *cobra.Command, paths []string) error {
			load.Declarations = true
			doc, problems := load.document(cmd.Context(), cmd.InOrStdin(), paths)
			if problems.Len() > 0 {
				return invalid(problems.Sorted())
			}
			if len(doc.Plugins) == 0 {
				return say("The state declares no plugin.")
			}
			ctx, release := interruptible(cmd.Context())
			defer release()
			live := new(outputFlags).live("Downloading")
			lines, err := work(progress.With(ctx, live.Status), doc)
			if live.Close(); err != nil {
				return failed(err)
			}
			return say(lines...)
		},
	}
	load.registerVars(cmd)
	return cmd
}

func pluginLockCommand(use, short string, upgrades bool) *cobra.Command {
	var platforms, only []string
	cmd := onPlugins(use, short, func(ctx context.Context, doc *schema.Document) (lines []string, err error) {
		for _, name := range only {
			if doc.Plugins[name] == nil {
				return nil, fmt.Errorf("--only: the state declares no plugin %q", name)
			}
		}
		before, after, err := plugins.Relock(ctx, doc, platforms, func(name string) bool { return upgrades && (only == nil || slices.Contains(only, name)) })
		if err != nil {
			return nil, err
		}
		for _, name := range slices.Sorted(maps.Keys(after.Plugins)) {
			locked, was := after.Plugins[name], ""
			if old := before.Plugins[name].Version; old != "" && old != locked.Version {
				was = old + " -> "
			}
			lines = append(lines, fmt.Sprintf("%s %s%s for %s", name, was, locked.Version, strings.Join(slices.Sorted(maps.Keys(locked.SHA256)), ", ")))
		}
		return append(lines, "Wrote "+schema.LockName+"."), nil
	})
	cmd.Flags().StringSliceVar(&platforms, "platform", nil, "also lock for this `OS_ARCH`, which must be there")
	if upgrades {
		cmd.Flags().StringSliceVar(&only, "only", nil, "upgrade only the plugin with this `name`")
	}
	return cmd
}

func pluginInstallCommand() *cobra.Command {
	return onPlugins("install [PATH...]", "Download the plugins, so that runs need no network", func(ctx context.Context, doc *schema.Document) (lines []string, err error) {
		for _, name := range slices.Sorted(maps.Keys(doc.Plugins)) {
			family, err := plugins.Family(ctx, doc, doc.Plugins[name])
			if err != nil {
				return nil, plugin.Explain(err)
			}
			var kinds []string
			for _, kind := range family.Kinds {
				kinds = append(kinds, kind.Info().Name)
			}
			lines = append(lines, fmt.Sprintf("%s is installed: %s", name, strings.Join(kinds, ", ")))
		}
		return lines, nil
	})
}

func pluginListCommand() *cobra.Command {
	return onPlugins("list [PATH...]", "List the declared plugins", func(ctx context.Context, doc *schema.Document) (lines []string, _ error) {
		for _, name := range slices.Sorted(maps.Keys(doc.Plugins)) {
			p, version, status := doc.Plugins[name], "local", "not installed"
			if plugins.Installed(ctx, doc, p) {
				status = "installed"
			}
			if p.Source != "" {
				var err error
				if version, _, err = plugin.Pinned(doc, p); err != nil {
					version, status = p.Version, "not locked"
				}
			}
			lines = append(lines, fmt.Sprintf("%-12s %-10s %-14s %s", name, version, status, cmp.Or(p.Path, plugin.PublicSource(p))))
		}
		return lines, nil
	})
}
