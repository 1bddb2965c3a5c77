package main

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/trueup-dev/trueup/engine"
	"github.com/trueup-dev/trueup/engine/fleet"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/progress"
	"github.com/trueup-dev/trueup/schema"
)

// pushFlags say on which other machines to run.
type pushFlags struct {
	hosts, inventories, batches []string
	limit, shard, maxFailures   string
	forks                       int
	sudo                        bool
	sshConfig                   string
}

func (f *pushFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.hosts, "host", nil, "run on this `host` instead: ssh://[USER@]HOST[:PORT] or lxd://[CONNECTION:]NAME")
	f.registerInventory(cmd, "run on the hosts of this YAML `file` instead")
	flags.StringVar(&f.shard, "shard", "", "only part `I/N` of the hosts, with I from 0")
	flags.IntVar(&f.forks, "forks", 20, "how many hosts are worked on at once")
	flags.StringSliceVar(&f.batches, "batch", nil, "go through the hosts in waves of these `sizes`, the last repeating, as in 1,10%")
	flags.StringVar(&f.maxFailures, "max-failures", "", "start no host once more than `N`, or N%, have failed; 0 with --batch")
	flags.BoolVar(&f.sudo, "sudo", false, "become root on ssh hosts")
	flags.StringVar(&f.sshConfig, "ssh-config", "", "give ssh this configuration `file`")
}

func (f *pushFlags) registerInventory(cmd *cobra.Command, usage string) {
	cmd.Flags().StringArrayVarP(&f.inventories, "inventory", "i", nil, usage)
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

// choose gives the hosts that the flags name, for the state at paths. Only those are checked.
func (f *pushFlags) choose(cmd *cobra.Command, paths []string) ([]fleet.Host, error) {
	roster, err := f.roster(paths)
	if err != nil {
		return nil, err
	}
	names := roster.Names
	if cmd.Flags().Changed("limit") {
		if names, err = roster.Limit(f.limit); err != nil {
			return nil, fmt.Errorf("--limit: %w", err)
		}
	}
	if len(names) == 0 {
		return nil, errors.New("that leaves no host")
	}
	if f.shard != "" {
		if names, err = fleet.Shard(names, f.shard); err != nil {
			return nil, err
		}
	}
	return roster.Hosts(names)
}

func (f *pushFlags) roster(paths []string) (*fleet.Roster, error) {
	for _, path := range f.inventories {
		info, err := os.Stat(path)
		if err == nil && info.IsDir() {
			return nil, fmt.Errorf("--inventory: %s is a folder; name each YAML file of hosts in it, beside which group_vars and host_vars are found", path)
		} else if err != nil && strings.Contains(path, ",") {
			return nil, fmt.Errorf("--inventory: there is no file %q; to name hosts here, give each its own --host", path)
		}
	}
	return fleet.NewRoster(f.hosts, f.inventories, stateFolder(paths))
}

// stateFolder is the folder of the state at paths. A bundle has none on this machine.
func stateFolder(paths []string) string {
	if len(paths) == 0 {
		return "."
	}
	info, err := os.Stat(paths[0])
	switch {
	case err != nil:
		return ""
	case info.IsDir():
		return paths[0]
	}
	return filepath.Dir(paths[0])
}

func (f *pushFlags) configure(cmd *cobra.Command, p *fleet.Push, paths []string) (err error) {
	if p.Hosts, err = f.choose(cmd, paths); err != nil {
		return err
	}
	p.Forks, p.Sudo, p.SSHConfig, p.MaxFailures = max(f.forks, 1), f.sudo, f.sshConfig, len(p.Hosts)
	for _, text := range f.batches {
		size, err := fleet.Portion(text, len(p.Hosts))
		if p.Batches, p.MaxFailures = append(p.Batches, size), 0; err != nil {
			return fmt.Errorf("--batch: %w", err)
		}
	}
	if f.maxFailures != "" {
		if p.MaxFailures, err = fleet.Portion(f.maxFailures, len(p.Hosts)); err != nil {
			return fmt.Errorf("--max-failures: %w", err)
		}
	}
	return nil
}

// runOnHosts plans or applies the state on other machines, and writes one report.
func (f *runFlags) runOnHosts(cmd *cobra.Command, paths []string) error {
	if f.first != nil || f.then != nil || f.scheduled != "" || slices.Contains(paths, "-") {
		return errors.New("a run on other hosts needs its state in files, and has no saved plan or schedule")
	}
	started, o := time.Now(), f.options
	p := &fleet.Push{Version: version(), Job: fleet.Job{
		Apply: o.Apply, Jobs: o.Jobs, FailFast: o.FailFast, NoExec: o.NoExec, NoSecrets: o.NoSecrets, Allow: o.Allow, Forget: o.Forget, LockWait: modules.Duration(f.lockWait),
		PruneAnyVars: o.PruneAnyVars,
	}}
	if err := f.checkOptions(); err != nil {
		return err
	}
	plugins.Runs, plugins.NoExec = true, o.NoExec
	p.Load = f.loaderForHosts(cmd, paths)
	doc, state := f.checkHosts(cmd, p, paths)
	if len(doc.Problems) > 0 {
		return cmp.Or(f.output.write(doc), error(exitCode(exitInvalid)))
	}
	ctx, release := interruptible(cmd.Context())
	defer release()
	p.Job.Request = f.request(f.Paths)
	p.LXDConnection = lxdConnections(ctx, state)
	if p.Live = f.output.live("Hosts"); p.Live != nil {
		ctx = progress.With(ctx, p.Live.Status)
	}
	doc, valid := p.Run(ctx)
	p.Live.Close()
	if !valid {
		return cmp.Or(f.output.write(doc), error(exitCode(exitInvalid)))
	}
	doc.DurationMS = time.Since(started).Milliseconds()
	return cmp.Or(f.output.write(doc), f.exit(doc, 0))
}

func (f *runFlags) loaderForHosts(cmd *cobra.Command, paths []string) func(*fleet.Host, map[string]jsontext.Value) (*engine.Graph, []schema.Problem) {
	return func(h *fleet.Host, facts map[string]jsontext.Value) (*engine.Graph, []schema.Problem) {
		f.Layers, f.Facts = h.Variables(), facts
		return f.checked(cmd.Context(), cmd, paths, false)
	}
}

// checkHosts validates the state for each host before any is touched, as far as that takes no facts. If it does, the push is told to do the rest.
func (f *runFlags) checkHosts(cmd *cobra.Command, p *fleet.Push, paths []string) (*report.Document, *schema.Document) {
	doc, state := report.New(report.ModeOf(f.options.Apply)), &schema.Document{}
	if err := f.push.configure(cmd, p, paths); err != nil {
		problems := &schema.Problems{}
		problems.Add(err)
		doc.Problems = problems.Sorted()
		engine.NewSecrets(cmd.Context(), state, f.options).ScrubProblems(doc.Problems)
		return doc, state
	}
	p.SSHEnv = os.Environ()
	for i := range p.Hosts {
		graph, problems := p.Load(&p.Hosts[i], nil)
		state = graph.Document()
		// Secrets travel only as answers, and not as variables that ssh may be set to pass on. Each host's includes may declare others.
		for _, secret := range state.Secrets() {
			p.SSHEnv = slices.DeleteFunc(p.SSHEnv, func(entry string) bool { return strings.HasPrefix(entry, secret.Env+"=") })
		}
		if state.UsesFacts() && cmd.Name() != "validate" {
			p.CheckFirst = p.CheckFirst || len(problems) > 0 || p.Job.Apply && len(p.Hosts) > 1
			continue
		}
		if _, _, err := graph.Luggage(); err != nil {
			problems = append(problems, schema.Problem{Message: err.Error()})
		}
		for _, problem := range problems {
			problem.Message += " (for " + p.Hosts[i].Name + ")"
			doc.Problems = append(doc.Problems, problem)
		}
		if len(problems) > 0 {
			break
		}
	}
	return doc, state
}

// lxdConnections finds a connection in the state, or else among the lxc client's remotes.
func lxdConnections(ctx context.Context, state *schema.Document) func(name string) (jsontext.Value, error) {
	declared := sync.OnceValues(func() (map[string]jsontext.Value, error) {
		return state.Connections("lxd", engine.NewSecrets(ctx, state, engine.Options{}))
	})
	return func(name string) (jsontext.Value, error) {
		all, err := declared()
		if all[name] == nil && name != "" {
			return modules.JSON(map[string]string{"remote": name}), err
		}
		return all[name], err
	}
}
