package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/trueup-dev/trueup/engine"
	"github.com/trueup-dev/trueup/engine/fleet"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/schema"
)

// pushFlags say on which other machines to run.
type pushFlags struct {
	fleet.Push
	limit string
}

func (f *pushFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.Targets.Hosts, "host", nil, "run on this `host` instead: ssh://[USER@]HOST[:PORT] or lxd://[CONNECTION:]NAME")
	f.registerInventory(cmd, "run on the hosts of this `inventory` instead: a file in YAML or INI, a program, or a folder of those")
	flags.StringVar(&f.Targets.Shard, "shard", "", "only part `I/N` of the hosts, with I from 0")
	flags.IntVar(&f.Pace.Forks, "forks", 20, "how many hosts are worked on at once")
	flags.StringSliceVar(&f.Pace.Batches, "batch", nil, "go through the hosts in waves of these `sizes`, the last repeating, as in 1,10%")
	flags.StringVar(&f.Pace.MaxFailures, "max-failures", "", "start no host once more than `N`, or N%, have failed; 0 with --batch")
	flags.BoolVar(&f.Sudo, "sudo", false, "become root on ssh hosts")
	flags.StringVar(&f.SSHConfig, "ssh-config", "", "give ssh this configuration `file`")
}

func (f *pushFlags) registerInventory(cmd *cobra.Command, usage string) {
	cmd.Flags().StringArrayVarP(&f.Targets.Inventories, "inventory", "i", nil, usage)
	cmd.Flags().StringVarP(&f.limit, "limit", "l", "", "only the hosts and groups that match this `pattern`, as in web,!web3")
}

// wanted reports whether the run is for other machines. A flag that says so only by half must not make it run on this one.
func (f *pushFlags) wanted(cmd *cobra.Command) (bool, error) {
	if cmd.Flags().Changed("host") || cmd.Flags().Changed("inventory") {
		return true, nil
	}
	for _, name := range []string{"limit", "shard", "forks", "batch", "max-failures", "sudo", "ssh-config"} {
		if cmd.Flags().Changed(name) {
			return false, fmt.Errorf("--%s goes with --host or --inventory", name)
		}
	}
	return false, nil
}

// newPush gives the job to the hosts that the flags name.
func (f *runFlags) newPush(cmd *cobra.Command) fleet.Push {
	p := f.push.Push
	// An empty limit is a fault, and not the lack of one.
	if cmd.Flags().Changed("limit") {
		p.Targets.Limit = &f.push.limit
	}
	p.Job = f.job
	p.Version = version()
	p.Load = f.loadStatic
	p.Declared = declaredIfAny
	p.Interruptible = interruptible
	p.Live = func() *report.Live { return f.output.live("Hosts") }
	return p
}

// runOnHosts plans or applies the state on other machines. There is no report if the flags are at fault.
func (f *runFlags) runOnHosts(cmd *cobra.Command) (*report.Document, error) {
	if err := f.job.Check(); err != nil {
		return nil, err
	}
	allowPlugins(f.job)
	doc, err := f.newPush(cmd).Run(cmd.Context())
	if err != nil || len(doc.Hosts) == 0 || !doc.Succeeded() {
		return doc, err
	}
	// Only the hosts can tell whether the state is valid for them.
	if err := f.bundle.keep(cmd.Context()); err != nil {
		doc.Notices = append(doc.Notices, err.Error())
	}
	return doc, nil
}

// declaredIfAny loads all but the resources of a job's state. A command that needs no state may have none.
func declaredIfAny(ctx context.Context, job engine.Job) (*schema.Document, error) {
	_, err := os.Stat(defaultFile)
	if len(job.Paths) == 0 && err != nil {
		return &schema.Document{}, nil
	}
	l := loader{declarations: true}
	doc, problems := l.document(ctx, job, withPlugins(ctx))
	return doc, problems.Err()
}
