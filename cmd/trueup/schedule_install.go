package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/trueup-dev/trueup/engine/bundle"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/schedule"
	"github.com/trueup-dev/trueup/schema"
)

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
	f.state.registerUndoOnFailure(cmd)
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
	onHosts, err := f.run.push.wanted(cmd)
	if err != nil {
		return err
	}
	if onHosts {
		return f.installOnHosts(cmd, paths)
	}
	state, err := f.state.valid(cmd.Context(), paths)
	if errors.Is(err, exitCode(exitInvalid)) {
		return f.state.bundle.refusalCode()
	}
	if err != nil {
		return err
	}
	if f.state.bundle.remote == nil {
		paths = state.Doc.Paths
	}
	spec, err := f.localSpec(paths)
	if err != nil {
		return err
	}
	if err := f.checkAmongInstalled(cmd, spec); err != nil {
		return err
	}
	if !f.preview {
		if err := f.state.bundle.keep(cmd.Context()); err != nil {
			return failed(err)
		}
	}
	doc, err := f.run.runSchedule(cmd, spec, f.preview, nil)
	if doc != nil {
		warnOfEnvironment(state.Doc, doc)
	}
	return f.run.finish(doc, err)
}

// installOnHosts installs a schedule whose files are on the hosts. Each host looks for them, and has its own program and environment.
func (f *installFlags) installOnHosts(cmd *cobra.Command, paths []string) error {
	if len(paths) == 0 {
		return errors.New("name the state that the hosts are to run: a bundle, or a path that is on them")
	}
	spec := f.spec(paths)
	for _, path := range slices.Concat(paths, spec.VarFiles, spec.VaultPasswordFiles) {
		if !bundle.Is(path) && !filepath.IsAbs(path) {
			return fmt.Errorf("%s: a schedule on other hosts reads what is on them, so give an absolute path there, or a bundle that `trueup bundle push` has made", path)
		}
	}
	if f.metrics != "" && !filepath.IsAbs(f.metrics) {
		return errors.New("--metrics: give an absolute path on the hosts")
	}
	if err := f.checkAmongInstalled(cmd, spec); err != nil {
		return err
	}
	keys, err := keysForHosts(cmd.Context(), &spec)
	if err != nil {
		return err
	}
	return f.run.finish(f.run.runSchedule(cmd, spec, f.preview, keys))
}

// hostKeys is the folder in which a host keeps the public keys of the schedules that a controller has installed.
const hostKeys = "/etc/trueup/keys"

// keysForHosts gives a file that holds a schedule's keys on the hosts, if it has any, and has the schedule read that.
func keysForHosts(ctx context.Context, spec *schedule.Spec) (*keyFile, error) {
	if spec.VerifyKeys == nil {
		return nil, nil
	}
	public, err := readPublicKeys(ctx, spec.VerifyKeys)
	if err != nil {
		return nil, fmt.Errorf("--verify-key %w", err)
	}
	keys := &keyFile{Path: filepath.Join(hostKeys, spec.Name+".pub"), Content: public.Encode(), Parents: true}
	spec.VerifyKeys = []string{keys.Path}
	return keys, nil
}

// checkAmongInstalled refuses a schedule that would take another's name by accident, or its file of metrics.
func (f *installFlags) checkAmongInstalled(cmd *cobra.Command, spec schedule.Spec) error {
	all, err := f.run.schedules(cmd)
	for _, other := range all {
		switch {
		case other.Name == spec.Name && f.id == "" && !sameState(other.Argv[2], spec.Paths[0]):
			return fmt.Errorf("the schedule %s runs %s; name this one with --id, or pass --id %[1]s to replace it", spec.Name, other.Argv[2])
		case other.Name != spec.Name && slices.Contains(other.Argv, schedule.MetricsFlag+spec.Metrics):
			return fmt.Errorf("--metrics: the schedule %s writes %s; give each its own file", other.Name, spec.Metrics)
		}
	}
	return err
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

// spec declares the schedule of the flags.
func (f *installFlags) spec(paths []string) schedule.Spec {
	job := &f.state.job
	spec := schedule.Spec{
		Name:               cmp.Or(f.id, defaultScheduleName(paths[0])),
		Metrics:            f.metrics,
		Paths:              slices.Clone(paths),
		Every:              modules.Duration(f.every),
		Mode:               f.mode,
		Backend:            f.backend,
		VarFiles:           job.VarFiles,
		VaultPasswordFiles: job.VaultPasswordFiles,
		StateName:          job.Name,
		Only:               job.Selection.Only,
		Tags:               job.Selection.Tags,
		SkipTags:           job.Selection.SkipTags,
		Allow:              job.Allow,
		Prune:              job.Prune,
		PruneAnyVars:       job.PruneAnyVars,
		UndoOnFailure:      job.UndoOnFailure,
		InsecureRegistry:   f.state.bundle.insecure,
		VerifyKeys:         f.state.bundle.keyFiles,
	}
	spec.SetVars(job.Vars)
	return spec
}

// localSpec is that for this machine. Its relative paths are taken from the working directory, when it is loaded.
func (f *installFlags) localSpec(paths []string) (schedule.Spec, error) {
	spec := f.spec(paths)
	var errs [4]error
	spec.Paths[0], errs[0] = absolute(paths[0])
	spec.Program, errs[1] = schedule.InvokedPath()
	spec.Env, errs[2] = schedule.Environment(paths)
	if f.metrics != "" {
		spec.Metrics, errs[3] = absolute(f.metrics)
	}
	spec.Name = cmp.Or(f.id, defaultScheduleName(spec.Paths[0]))
	return spec, errors.Join(errs[:]...)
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
