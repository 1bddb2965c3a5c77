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
		Example: "  trueup plugin test ./my-plugin --scenarios scenarios.yaml",
		Args:    cobra.ExactArgs(1),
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
	if err != nil {
		return err
	}
	temp, err := os.MkdirTemp("", "trueup-plugin-")
	if err != nil {
		return err
	}
	work := filepath.Join(temp, "work")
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

// verdicts are the lines of a plugin's test.
type verdicts struct {
	lines  []string
	failed bool
}

func (v *verdicts) add(kind, covered string, err error) {
	if err == nil {
		v.lines = append(v.lines, "ok   "+kind+": "+covered)
		return
	}
	v.failed = true
	v.lines = append(v.lines, strings.Split("FAIL "+kind+": "+err.Error(), "\n")...)
}

func testPlugin(ctx context.Context, executable string, scripts []moduletest.Script) error {
	var topics []modules.Topic
	err := inScratch(ctx, executable, func(family modules.Family, _, _ string) (err error) {
		topics, err = family.Topics()
		return err
	})
	if err != nil {
		return failed(err)
	}
	var v verdicts
	covered := "plan, apply, drift, export, a failed read and removal"
	if scripts == nil {
		scripts = exampleScripts(topics, &v)
		covered = "its example converges and is removed; the rest of the suite needs --scenarios"
	} else {
		requireScenarios(topics, scripts, &v)
	}
	for _, script := range scripts {
		err := inScratch(ctx, executable, func(family modules.Family, work, temp string) error {
			return script.Run(ctx, family, work, temp)
		})
		v.add(script.Kind, covered, err)
	}
	if err := say(v.lines...); err != nil || !v.failed {
		return err
	}
	return exitCode(exitFailed)
}

// ownName is a kind's name without that of its plugin.
func ownName(topic modules.Topic) string {
	_, kind, _ := strings.Cut(topic.Name, ".")
	return kind
}

func exampleScripts(topics []modules.Topic, v *verdicts) []moduletest.Script {
	var scripts []moduletest.Script
	for _, topic := range topics {
		script, err := moduletest.ExampleScript(topic)
		if err != nil {
			v.add(ownName(topic), "", err)
			continue
		}
		scripts = append(scripts, script)
	}
	return scripts
}

func requireScenarios(topics []modules.Topic, scripts []moduletest.Script, v *verdicts) {
	for _, topic := range topics {
		kind := ownName(topic)
		if !slices.ContainsFunc(scripts, func(s moduletest.Script) bool { return s.Kind == kind }) {
			v.add(kind, "", errors.New("it has no scenario"))
		}
	}
}
