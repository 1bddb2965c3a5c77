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
	"github.com/trueup-dev/trueup/schema"
)

const metricsFlag = "--report=prometheus="

// installFlags describe a schedule.
type installFlags struct {
	// state is the flags of the scheduled run, and run those of the installation.
	state                      stateFlags
	run                        runFlags
	every                      durationFlag
	mode, backend, id, metrics string
	preview                    bool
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
	flags.StringVar(&f.metrics, "metrics", "", "write each run's Prometheus metrics to this `file`")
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
	f.state.job.Jobs = 1 // a scheduled run has the default
	if err := f.state.job.Check(); err != nil {
		return err
	}
	state, err := f.state.valid(cmd.Context(), paths)
	if errors.Is(err, exitCode(exitInvalid)) {
		return f.state.bundle.refusalCode()
	}
	if err != nil {
		return err
	}
	stateDir, all, err := schedules()
	if err != nil {
		return err
	}
	if f.state.bundle.remote == nil {
		paths = state.Doc.Paths
	}
	s, err := f.schedule(paths)
	if err != nil {
		return err
	}
	earlier, err := f.checkAmong(s, all)
	if err != nil {
		return err
	}
	if !f.preview {
		if err := f.state.bundle.keep(cmd.Context()); err != nil {
			return failed(err)
		}
	}
	doc, err := f.run.runGenerated(cmd, journal.SchedulePrefix+s.Name, s.Installation(stateDir, earlier), f.preview)
	if doc != nil {
		warnOfEnvironment(state.Doc, doc)
	}
	return f.run.finish(doc, err)
}

// checkAmong checks a schedule against those that are installed, and gives the one that it replaces, if any.
func (f *installFlags) checkAmong(s *schedule.Schedule, all []*schedule.Schedule) (earlier *schedule.Schedule, err error) {
	metrics, _ := filepath.Abs(f.metrics) // the schedule has it already
	for _, other := range all {
		switch {
		case other.Name == s.Name && f.id == "" && !sameState(other.Argv[2], s.Argv[2]):
			return nil, fmt.Errorf("the schedule %s runs %s; name this one with --id, or pass --id %[1]s to replace it", s.Name, other.Argv[2])
		case other.Name == s.Name:
			earlier = other
		case slices.Contains(other.Argv, metricsFlag+metrics):
			return nil, fmt.Errorf("--metrics: the schedule %s writes %s; give each its own file", other.Name, metrics)
		}
	}
	return earlier, nil
}

// warnOfEnvironment names the secrets that a scheduled run of a state cannot read.
func warnOfEnvironment(state *schema.Document, doc *report.Document) {
	for _, secret := range state.Secrets() {
		if secret.Used && secret.Env != "" {
			doc.Notices = append(doc.Notices, fmt.Sprintf("a scheduled run will not have $%s, so what uses the secret %s will fail; "+
				"read it from a file or a command", secret.Env, secret.Name))
		}
	}
}

// sameState reports whether two arguments are one path, or versions of one bundle.
func sameState(a, b string) bool {
	first, errA := bundle.Parse(a)
	second, errB := bundle.Parse(b)
	if errA != nil || errB != nil {
		return a == b
	}
	return first.Repository() == second.Repository()
}

// schedule spells the flags as a command line that needs no environment and no working directory.
func (f *installFlags) schedule(paths []string) (*schedule.Schedule, error) {
	program, err := invokedPath()
	if err != nil {
		return nil, err
	}
	job := &f.state.job
	line := commandLine{argv: []string{program, f.mode}}
	line.addPaths("", paths...)
	if line.err != nil {
		return nil, line.err
	}
	name := cmp.Or(f.id, defaultScheduleName(line.argv[2]))
	line.addSwitch("--quiet", true)
	line.add("--scheduled=", name)
	line.add("--lock-wait=", (time.Duration(f.every) / 2).String())
	line.addPaths("--var-file=", job.VarFiles...)
	line.addPaths("--vault-password-file=", job.VaultPasswordFiles...)
	line.add("--var=", job.Vars...)
	line.add("--name=", job.Name)
	line.add("--only=", job.Selection.Only...)
	line.add("--tag=", job.Selection.Tags...)
	line.add("--skip-tag=", job.Selection.SkipTags...)
	line.add("--allow=", job.Allow...)
	line.addPaths(metricsFlag, f.metrics)
	line.addSwitch("--prune-any-vars", job.PruneAnyVars)
	line.addSwitch("--prune", job.Prune)
	line.addSwitch("--insecure-registry", f.state.bundle.insecure)
	if _, err := os.Stat(filepath.Dir(f.metrics)); err != nil {
		return nil, fmt.Errorf("--metrics: %w", err)
	}
	env, err := f.environment()
	s := &schedule.Schedule{
		Name:    name,
		Backend: cmp.Or(f.backend, schedule.DefaultBackend()),
		Every:   modules.Duration(f.every),
		Argv:    line.argv,
		Env:     env,
	}
	return s, cmp.Or(line.err, err, s.Check())
}

// environment gives the variables that a scheduled run needs as they are now. Each is a path.
func (f *installFlags) environment() (map[string]string, error) {
	names := []string{"TRUEUP_STATE_DIR", "TRUEUP_CACHE_DIR"}
	if f.state.bundle.remote != nil {
		// These say where the registry's login and certificates are.
		names = append(names, "HOME", "XDG_CONFIG_HOME", "DOCKER_CONFIG", "REGISTRY_AUTH_FILE")
	}
	env := map[string]string{}
	for _, name := range names {
		if os.Getenv(name) == "" {
			continue
		}
		path, err := filepath.Abs(os.Getenv(name))
		if err != nil {
			return nil, err
		}
		env[name] = path
	}
	return env, nil
}

// commandLine collects arguments, and the first path that cannot be made absolute.
type commandLine struct {
	argv []string
	err  error
}

// add gives a flag once for each of its values that is not empty.
func (l *commandLine) add(flag string, values ...string) {
	for _, text := range values {
		if text != "" {
			l.argv = append(l.argv, flag+text)
		}
	}
}

func (l *commandLine) addPaths(flag string, paths ...string) {
	for _, path := range paths {
		if path == "" {
			continue
		}
		path, err := absolute(path)
		l.err = cmp.Or(l.err, err)
		l.add(flag, path)
	}
}

func (l *commandLine) addSwitch(flag string, on bool) {
	if on {
		l.argv = append(l.argv, flag)
	}
}

// invokedPath is the path by which this program was started. That may be a link, which an upgrade points elsewhere.
func invokedPath() (string, error) {
	own, err := os.Executable()
	invoked, _ := exec.LookPath(os.Args[0]) // the program's own path will do
	target, _ := filepath.EvalSymlinks(invoked)
	if err == nil && filepath.IsAbs(invoked) && target == own {
		return invoked, nil
	}
	return own, err
}

func defaultScheduleName(path string) string {
	remote, err := bundle.Parse(path)
	if err == nil {
		path = remote.Repository()
	} else if filepath.Base(path) == defaultFile {
		path = filepath.Dir(path)
	}
	name, _, _ := strings.Cut(strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), ":")
	return cmp.Or(strings.Trim(regexp.MustCompile(`[^A-Za-z0-9_]+`).ReplaceAllString(name, "-"), "-_"), "state")
}
