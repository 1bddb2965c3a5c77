package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/plugin"
	"github.com/trueup-dev/trueup/schema"
)

func pluginTestCommand() *cobra.Command {
	var file string
	cmd := &cobra.Command{
		Use:   "test EXECUTABLE",
		Short: "Run the conformance suite on a plugin",
		Long: `Run the conformance suite on a plugin, in a scratch folder. It really applies and removes the specs.
Without --scenarios it tries each kind's example, which cannot show drift, a failed read or export.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var scripts []moduletest.Script
			if file != "" {
				data, err := os.ReadFile(file)
				if err == nil {
					scripts, err = moduletest.ReadScripts(data)
				}
				if err != nil {
					return err
				}
			}
			ctx, release := interruptible(cmd.Context())
			defer release()
			return testPlugin(ctx, args[0], scripts)
		},
	}
	cmd.Flags().StringVar(&file, "scenarios", "", "a YAML `file` of scenarios")
	return cmd
}

// inScratch starts a plugin in a new folder, with a cache of its own.
func inScratch(ctx context.Context, executable string, use func(family modules.Family, work, temp string) error) error {
	path, err := filepath.Abs(executable)
	temp, tempErr := os.MkdirTemp("", "trueup-plugin-")
	work := filepath.Join(temp, "work")
	if err := errors.Join(err, tempErr); err != nil {
		return err
	}
	defer os.RemoveAll(temp) //nolint:errcheck // it is scratch
	host := plugin.Host{CacheDir: temp}
	defer host.Close()
	if err := os.Mkdir(work, 0o755); err != nil {
		return err
	}
	name, _, _ := strings.Cut(filepath.Base(path), ".")
	family, err := host.Family(ctx, &schema.Document{Dir: work}, &schema.Plugin{Name: name, Path: path})
	if err != nil {
		return plugin.Explain(err)
	}
	return use(family, work, temp)
}

func testPlugin(ctx context.Context, executable string, scripts []moduletest.Script) error {
	var lines []string
	passed := true
	verdict := func(kind, what string, err error) {
		if passed = passed && err == nil; err != nil {
			lines = append(lines, strings.Split("FAIL "+kind+": "+err.Error(), "\n")...)
		} else {
			lines = append(lines, "ok   "+kind+": "+what)
		}
	}
	covered := "plan, apply, drift, export, a failed read and removal"
	err := inScratch(ctx, executable, func(family modules.Family, _, _ string) error {
		topics, err := family.Topics()
		given := scripts != nil
		for _, topic := range topics {
			_, kind, _ := strings.Cut(topic.Name, ".")
			if given && !slices.ContainsFunc(scripts, func(s moduletest.Script) bool { return s.Kind == kind }) {
				verdict(kind, "", errors.New("it has no scenario"))
			} else if given {
				continue
			} else if script, err := moduletest.ExampleScript(topic); err != nil {
				verdict(kind, "", err)
			} else {
				scripts, covered = append(scripts, script), "its example converges and is removed; the rest of the suite needs --scenarios"
			}
		}
		return err
	})
	if err != nil {
		return failed(err)
	}
	for _, script := range scripts {
		verdict(script.Kind, covered, inScratch(ctx, executable, func(family modules.Family, work, temp string) error { return script.Run(ctx, family, work, temp) }))
	}
	if err := say(lines...); err != nil || passed {
		return err
	}
	return exitCode(exitFailed)
}
