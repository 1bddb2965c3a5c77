package main

import (
	"cmp"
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
	// limitFlag is what --limit is called by a command that has another of that name.
	limitFlag string
	// states name the hosts, or their connections, for a command that runs no state.
	states []string
}

// limitValue is a flag for which an empty pattern is a fault, and not the lack of one.
type limitValue struct{ *fleet.Targets }

func (v limitValue) Set(pattern string) error {
	v.Limit = &pattern
	return nil
}

func (limitValue) String() string { return "" }

func (limitValue) Type() string { return "pattern" }

// register adds the flags of a command that may change other machines.
func (f *pushFlags) register(cmd *cobra.Command) {
	f.registerHosts(cmd)
	flags := cmd.Flags()
	flags.StringSliceVar(&f.Pace.Batches, "batch", nil, "go through the hosts in waves of these `sizes`, the last repeating, as in 1,10%")
	flags.StringVar(&f.Pace.MaxFailures, "max-failures", "", "start no host once more than `N`, or N%, have failed; 0 with --batch")
}

func (f *pushFlags) registerHosts(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.Var(repeated(&f.Targets.Hosts), "host", "run on this `host` instead: ssh://[USER@]HOST[:PORT], lxd://[CONNECTION:]NAME or incus://…")
	f.registerInventory(cmd, "run on the hosts of this `inventory` instead: a file in YAML or INI, a program, a folder of those, lxd://[CONNECTION:] or incus://…")
	flags.StringVar(&f.Targets.Shard, "shard", "", "only part `I/N` of the hosts, with I from 0")
	flags.IntVar(&f.Pace.Forks, "forks", 20, "how many hosts are worked on at once")
	flags.BoolVar(&f.Sudo, "sudo", false, "become root on ssh hosts")
	flags.StringVar(&f.SSHConfig, "ssh-config", "", "give ssh this configuration `file`")
}

func (f *pushFlags) registerInventory(cmd *cobra.Command, usage string) {
	f.limitFlag = cmp.Or(f.limitFlag, "limit")
	cmd.Flags().VarP(repeated(&f.Targets.Inventories), "inventory", "i", usage)
	cmd.Flags().VarP(limitValue{&f.Targets}, f.limitFlag, "l", "only the hosts and groups that match this `pattern`, as in web,!web3")
}

// registerStates adds the flags with which a command that runs no state can name one for its hosts.
func (f *runFlags) registerStates(cmd *cobra.Command) {
	cmd.Flags().Var(repeated(&f.push.states), "state", "run on the hosts of this `state`'s includes instead, or take its LXD connections")
	f.registerVars(cmd)
}

// wanted reports whether the run is for other machines. A flag that says so only by half must not make it run on this one.
func (f *pushFlags) wanted(cmd *cobra.Command) (bool, error) {
	if f.Targets.Hosts != nil || f.Targets.Inventories != nil || f.states != nil {
		return true, nil
	}
	for _, name := range []string{f.limitFlag, "shard", "forks", "batch", "max-failures", "sudo", "ssh-config"} {
		if cmd.Flags().Changed(name) {
			return false, fmt.Errorf("--%s goes with --host or --inventory", name)
		}
	}
	return false, nil
}

// newPush gives the job to the hosts that the flags name.
func (f *runFlags) newPush() fleet.Push {
	p := f.push.Push
	p.Job = f.job
	if f.push.states != nil {
		p.Job.Paths = f.push.states
	}
	p.Version = version()
	p.Load = f.loadStatic
	p.Declared = declaredIfAny
	p.Interruptible = interruptible
	p.Live = func() *report.Live { return f.output.live("Hosts") }
	return p
}

// stateName is that of the state which --state names. It is empty without that flag.
func (f *runFlags) stateName(ctx context.Context) string {
	if f.push.states == nil {
		return ""
	}
	job := f.newPush().Job
	doc, _ := declaredIfAny(ctx, job) // the choice of the hosts reports its problems
	return cmp.Or(doc.Name, defaultName(job.Paths))
}

// runOnHosts runs the job on other machines. There is no report if the flags are at fault.
func (f *runFlags) runOnHosts(ctx context.Context) (*report.Document, error) {
	rt, err := f.runtime(f.loadLive)
	if err != nil {
		return nil, err
	}
	allowPlugins(f.job)
	p := f.newPush()
	p.Runtime = rt
	doc, err := p.Run(ctx)
	if err != nil || len(doc.Hosts) == 0 || !doc.Succeeded() {
		return doc, err
	}
	// Only the hosts can tell whether the state is valid for them.
	if err := f.bundle.keep(ctx); err != nil {
		doc.Notices = append(doc.Notices, err.Error())
	}
	return doc, nil
}

// runHereOrOnHosts runs a job whose state does not name any machine itself.
func (f *runFlags) runHereOrOnHosts(cmd *cobra.Command) (*report.Document, error) {
	onHosts, err := f.push.wanted(cmd)
	switch {
	case err != nil:
		return nil, err
	case onHosts:
		return f.runOnHosts(cmd.Context())
	}
	return f.execute(cmd.Context(), f.loadLive)
}

// declaredIfAny loads all but the resources of a job's state. A command that needs no state may have none.
func declaredIfAny(ctx context.Context, job engine.Job) (*schema.Document, error) {
	_, err := os.Stat(defaultFile)
	hasDefault := err == nil
	if len(job.Paths) == 0 && !hasDefault {
		return &schema.Document{}, nil
	}
	l := loader{declarations: true}
	doc, problems := l.document(ctx, job, withPlugins(ctx))
	// No host's variables are known yet, so inputs and conditions may fail here. Each host's own load judges those.
	if doc.ConnectionsRead {
		return doc, nil
	}
	return doc, problems.Err()
}
