package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/trueup-dev/trueup/modules/lib/lists"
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
	var f stateFlags
	cmd := &cobra.Command{
		Use: use, Short: short,
		Example: "  trueup plugin " + strings.Replace(use, "[PATH...]", "site.yaml", 1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			doc, problems := f.declared(cmd.Context(), paths)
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
			live.Close()
			if err != nil {
				return failed(err)
			}
			return say(lines...)
		},
	}
	f.registerVars(cmd)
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
		mayUpgrade := func(name string) bool { return upgrades && (only == nil || slices.Contains(only, name)) }
		before, after, err := plugins.Relock(ctx, doc, platforms, mayUpgrade)
		if err != nil {
			return nil, err
		}
		for _, name := range lists.SortedKeys(after.Plugins) {
			locked := after.Plugins[name]
			versions := locked.Version
			old := before.Plugins[name].Version
			if old != "" && old != locked.Version {
				versions = old + " -> " + locked.Version
			}
			lines = append(lines, fmt.Sprintf("%s %s for %s", name, versions, strings.Join(lists.SortedKeys(locked.SHA256), ", ")))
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
		for _, name := range lists.SortedKeys(doc.Plugins) {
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
		for _, name := range lists.SortedKeys(doc.Plugins) {
			lines = append(lines, describePlugin(ctx, doc, doc.Plugins[name]))
		}
		return lines, nil
	})
}

func describePlugin(ctx context.Context, doc *schema.Document, p *schema.Plugin) string {
	status := "not installed"
	if plugins.Installed(ctx, doc, p) {
		status = "installed"
	}
	version := "local"
	if p.Source != "" {
		var err error
		version, _, err = plugin.Pinned(doc, p)
		if err != nil {
			version = p.Version
			status = "not locked"
		}
	}
	return fmt.Sprintf("%-12s %-10s %-14s %s", p.Name, version, status, cmp.Or(p.Path, plugin.PublicSource(p)))
}
