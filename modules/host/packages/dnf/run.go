package dnf

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// call is one run of dnf.
type call struct {
	args []string
	// script is what `dnf shell` reads.
	script string
	// variables are added to its environment.
	variables []string
	// unlocked are the installed builds whose versionlocks it is not to see.
	unlocked []build
	// commits is set for the one call that changes the system. All others leave it alone.
	commits bool
}

func cacheDir(env modules.Env) string { return filepath.Join(env.CacheDir, "dnf") }

// indexDir holds dnf's index. Settings that are still to be written have one apart, since dnf also keeps trusted keys there.
func indexDir(env modules.Env, s *settings) string {
	if s.isPending {
		return filepath.Join(cacheDir(env), "pending")
	}
	return filepath.Join(cacheDir(env), "index")
}

// run runs dnf, with its settings as pending work would leave them. Its exit code is the caller's to judge.
func (m *Manager) run(ctx context.Context, env modules.Env, c call) (_ proc.Result, err error) {
	s, err := m.readSettings(ctx, env)
	if err != nil {
		return proc.Result{}, err
	}
	if !filepath.IsAbs(env.CacheDir) {
		return proc.Result{}, errors.New("dnf needs a folder for its index; set TRUEUP_CACHE_DIR")
	}
	if err := os.MkdirAll(cacheDir(env), 0o700); err != nil {
		return proc.Result{}, err
	}
	// It lasts only for the call, since it may hold credentials.
	scratch, err := os.MkdirTemp("", "trueup-dnf-")
	if err != nil {
		return proc.Result{}, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	var pending []string
	if s.isPending {
		pending, err = s.writeTo(scratch)
		if err != nil {
			return proc.Result{}, fmt.Errorf("cannot show dnf its pending settings: %w", err)
		}
	}
	unlocking, err := m.hideLocks(s, c.unlocked, scratch)
	if err != nil {
		return proc.Result{}, err
	}
	argv := slices.Concat([]string{"dnf"}, m.generalArguments(env, s, c.commits), pending, unlocking, c.args)
	result, err := m.system.Try(ctx, proc.Command{Argv: argv, Dir: "/", Env: c.variables, Stdin: []byte(c.script)})
	return withoutPasswords(result), err
}

// mustRun is run for a call that must succeed.
func (m *Manager) mustRun(ctx context.Context, env modules.Env, c call) (proc.Result, error) {
	result, err := m.run(ctx, env, c)
	if err == nil && result.ExitCode != 0 {
		err = failureOf(result)
	}
	return result, err
}

// generalArguments keep dnf from refreshing the index by itself, so that an apply installs what its plan has shown.
// A repository that cannot be fetched is passed over, unless its own file forbids that.
func (m *Manager) generalArguments(env modules.Env, s *settings, commits bool) []string {
	args := []string{
		"--setopt=cachedir=" + indexDir(env, s),
		"--setopt=system_cachedir=" + indexDir(env, s),
		"--setopt=*.metadata_expire=-1",
		"--setopt=skip_if_unavailable=1",
		"--setopt=color=never",
	}
	if !commits {
		args = append(args, "--setopt=logdir="+filepath.Join(cacheDir(env), "logs"))
	}
	if !m.isDnf5() {
		// A lower level of detail hides the table of a transaction, and the plugin writes to the system's cache.
		args = append(args, "--setopt=debuglevel=2", "--disableplugin=generate_completion_cache")
	}
	return args
}
