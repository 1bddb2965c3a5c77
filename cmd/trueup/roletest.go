package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/trueup-dev/trueup/engine"
	"github.com/trueup-dev/trueup/engine/graph"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/engine/roletest"
	"github.com/trueup-dev/trueup/schema/source"
)

// testFlags say which state to test, and in what instances.
type testFlags struct {
	runFlags
	test roletest.Test
	// config is KEY=VALUE.
	config []string
	vm     bool
}

func testCommand() *cobra.Command {
	var f testFlags
	cmd := &cobra.Command{
		Use:   "test [PATH...] --image IMAGE",
		Short: "Try a state or a role in throwaway instances of LXD or Incus",
		Long: `Make an instance of each image, and plan and apply the state in it. The test passes if the apply
succeeds, does what the plan firmly said, and leaves nothing for a second plan.
The instances are removed, also after a failure or Ctrl-C. The state is never applied to this machine.`,
		Example: `  trueup test roles/site.yaml --var domain=example.org --image debian-12 --image debian-13 --report junit=test.xml`,
		RunE:    f.run,
	}
	f.register(cmd)
	f.output.register(cmd)
	flags := cmd.Flags()
	instance := &f.test.Instance
	flags.Var(repeated(&f.test.Images), "image", "test on this `image`: an alias or a fingerprint on the server, or REMOTE:ALIAS; several run at once")
	flags.StringVar(&instance.Connection, "connection", "", "the server: the state's connection or a client's remote of this `name`")
	flags.StringVar(&instance.Project, "project", "default", "make the instances in this `project`")
	flags.Var(repeated(&instance.Profiles), "profile", "give the instances this `profile`, in place of the default one")
	flags.Var(repeated(&f.config), "config", "set a key of the instances, as `KEY=VALUE`")
	flags.BoolVar(&f.vm, "vm", false, "make virtual machines")
	flags.BoolVar(&f.test.Keep, "keep", false, "leave the instances running")
	flags.DurationVar(&f.test.Timeout, "timeout", time.Hour, "how long the test of one image may take")
	flags.IntVarP(&f.job.Jobs, "jobs", "j", 16, "as for apply, in each instance")
	return cmd
}

func (f *testFlags) run(cmd *cobra.Command, paths []string) error {
	f.job.Paths = paths
	f.output.DefaultName = cmp.Or(f.job.Name, defaultName(paths))
	if err := f.describeInstance(); err != nil {
		return err
	}
	dirs, err := directories()
	if err != nil {
		return failed(err)
	}
	allowPlugins(f.job)
	f.test.CacheDir = dirs.cache
	f.test.Load = loadWritten
	f.test.Push = f.newPush()
	f.test.Push.Live = func() *report.Live { return f.output.live("Testing") }
	return f.finish(f.test.Run(cmd.Context()))
}

func (f *testFlags) describeInstance() error {
	instance := &f.test.Instance
	if f.vm {
		instance.Type = "virtual-machine"
	}
	instance.Config = map[string]string{}
	for _, setting := range f.config {
		key, value, ok := strings.Cut(setting, "=")
		if !ok || key == "" {
			return fmt.Errorf("--config %s: write it as KEY=VALUE", setting)
		}
		instance.Config[key] = value
	}
	return nil
}

// loadWritten loads a state that a test has written to make or remove an instance.
func loadWritten(ctx context.Context, job engine.Job, state []byte) *engine.State {
	job.Generated = &engine.Generated{Name: "<test>", Text: string(state)}
	job.Paths = []string{source.Stdin}
	return new(loader).state(ctx, job, graph.Live)
}
