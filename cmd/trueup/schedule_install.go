package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/trueup-dev/trueup/engine/bundle"
	"github.com/trueup-dev/trueup/engine/journal"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/engine/schedule"
	"github.com/trueup-dev/trueup/modules"
)

const metricsFlag = "--report=prometheus="

// installFlags describe a schedule.
type installFlags struct {
	// state is the flags of the scheduled run, and run those of the installation.
	state, run             runFlags
	every                  durationFlag
	mode, backend, id, out string
	preview                bool
}

func scheduleInstallCommand() *cobra.Command {
	f := installFlags{every: durationFlag(5 * time.Minute)}
	cmd := &cobra.Command{
		Use:     "install [PATH... | oci://REF]",
		Short:   "Install or change a schedule",
		Example: "  trueup schedule install /srv/state/site.yaml --every 5m --metrics /var/lib/prometheus/node-exporter/trueup.prom",
		RunE:    f.install,
	}
	f.state.register(cmd)
	f.state.registerLimits(cmd)
	f.run.registerPatientRun(cmd)
	flags := cmd.Flags()
	flags.Var(&f.every, "every", "the interval; it must divide a minute, an hour or a day")
	flags.StringVar(&f.mode, "mode", "apply", "apply, or plan to watch for drift only")
	flags.StringVar(&f.backend, "backend", "", "systemd or cron; by default systemd where it runs")
	flags.StringVar(&f.id, "id", "", "the schedule's `name`; by default that of the state's file or folder")
	flags.StringVar(&f.out, "metrics", "", "write each run's Prometheus metrics to this `file`")
	flags.BoolVar(&f.preview, "plan", false, "only show what would be installed")
	return cmd
}

// absolute makes a path hold in any working directory. A URL stays as it is.
func absolute(path string) (string, error) {
	if strings.Contains(path, "://") {
		return path, nil
	}
	if path == "-" {
		return "", errors.New("a schedule needs its state in files")
	}
	return filepath.Abs(path)
}

func (f *installFlags) install(cmd *cobra.Command, paths []string) error {
	if f.mode != "apply" && f.mode != "plan" {
		return fmt.Errorf("--mode: %q is not one of apply, plan", f.mode)
	}
	f.state.options.Jobs = 1
	if err := f.state.checkOptions(); err != nil {
		return err
	}
	graph, problems := f.state.checked(cmd.Context(), cmd, paths, false)
	if len(problems) > 0 {
		return invalid(problems)
	}
	stateDir, all, err := schedules()
	if err != nil {
		return err
	}
	if f.state.bundle.remote == nil {
		paths = f.state.Paths
	}
	s, err := f.schedule(paths)
	if err != nil {
		return err
	}
	var earlier *schedule.Schedule
	if i := slices.IndexFunc(all, func(other *schedule.Schedule) bool { return other.Name == s.Name }); i >= 0 {
		if earlier = all[i]; f.id == "" && !sameState(earlier.Argv[2], s.Argv[2]) {
			return fmt.Errorf("the schedule %s runs %s; name this one with --id, or pass --id %[1]s to replace it", s.Name, earlier.Argv[2])
		}
	}
	for _, other := range all {
		if path, _ := filepath.Abs(f.out); other.Name != s.Name && slices.Contains(other.Argv, metricsFlag+path) {
			return fmt.Errorf("--metrics: the schedule %s writes %s; give each its own file", other.Name, path)
		}
	}
	f.run.output.edits = append(f.run.output.edits, func(doc *report.Document) {
		for _, secret := range graph.Document().Secrets() {
			if secret.Used && secret.Env != "" {
				doc.Notices = append(doc.Notices, fmt.Sprintf("a scheduled run will not have $%s, so what uses the secret %s will fail; read it from a file or a command", secret.Env, secret.Name))
			}
		}
	})
	if !f.preview {
		if err := f.state.bundle.keep(cmd.Context()); err != nil {
			return failed(err)
		}
	}
	return f.run.runOwn(cmd, journal.SchedulePrefix+s.Name, s.Installation(stateDir, earlier), f.preview)
}

// sameState reports whether two arguments are one path, or versions of one bundle.
func sameState(a, b string) bool {
	first, errA := bundle.Parse(a)
	second, errB := bundle.Parse(b)
	return a == b || errA == nil && errB == nil && first.Repository() == second.Repository()
}

// schedule spells the flags as a command line that needs no environment and no working directory.
func (f *installFlags) schedule(paths []string) (*schedule.Schedule, error) {
	program, err := invokedPath()
	s := &schedule.Schedule{Backend: cmp.Or(f.backend, schedule.DefaultBackend()), Every: modules.Duration(f.every), Argv: []string{program, f.mode}}
	add := func(flag string, values []string, isPath bool) {
		for _, value := range slices.DeleteFunc(slices.Clone(values), func(v string) bool { return v == "" }) {
			if isPath && err == nil {
				value, err = absolute(value)
			}
			s.Argv = append(s.Argv, flag+value)
		}
	}
	if add("", paths, true); err != nil {
		return nil, err
	}
	s.Name = cmp.Or(f.id, defaultScheduleName(s.Argv[2]))
	s.Argv = append(s.Argv, "--quiet", "--scheduled="+s.Name, "--lock-wait="+(time.Duration(f.every)/2).String())
	add("--var-file=", f.state.VarFiles, true)
	add("--var=", f.state.Vars, false)
	add("--name=", []string{f.state.Name}, false)
	add("--only=", f.state.selection.Only, false)
	add("--tag=", f.state.selection.Tags, false)
	add("--skip-tag=", f.state.selection.SkipTags, false)
	add("--allow=", f.state.options.Allow, false)
	add(metricsFlag, []string{f.out}, true)
	if f.state.options.Prune {
		s.Argv = append(s.Argv, "--prune")
	}
	if f.state.bundle.insecure {
		s.Argv = append(s.Argv, "--insecure-registry")
	}
	if _, statErr := os.Stat(filepath.Dir(f.out)); statErr != nil {
		return nil, fmt.Errorf("--metrics: %w", statErr)
	}
	s.Env = map[string]string{}
	names := []string{"TRUEUP_STATE_DIR", "TRUEUP_CACHE_DIR"}
	if f.state.bundle.remote != nil {
		// These say where the registry's login and certificates are.
		names = append(names, "HOME", "XDG_CONFIG_HOME", "DOCKER_CONFIG", "REGISTRY_AUTH_FILE")
	}
	for _, name := range names {
		if dir := os.Getenv(name); dir != "" && err == nil {
			s.Env[name], err = filepath.Abs(dir)
		}
	}
	return s, cmp.Or(err, s.Check())
}

// invokedPath is the path by which this program was started. That may be a link, which an upgrade points elsewhere.
func invokedPath() (string, error) {
	own, err := os.Executable()
	invoked, _ := exec.LookPath(os.Args[0]) // the program's own path will do
	if target, _ := filepath.EvalSymlinks(invoked); err == nil && filepath.IsAbs(invoked) && target == own {
		return invoked, nil
	}
	return own, err
}

func defaultScheduleName(path string) string {
	if remote, err := bundle.Parse(path); err == nil {
		path = remote.Repository()
	} else if filepath.Base(path) == defaultFile {
		path = filepath.Dir(path)
	}
	name, _, _ := strings.Cut(strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), ":")
	return cmp.Or(strings.Trim(regexp.MustCompile(`[^A-Za-z0-9_]+`).ReplaceAllString(name, "-"), "-_"), "state")
}
