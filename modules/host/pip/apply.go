package pip

import (
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/library"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// noIndex is the index_url that turns the index off.
const noIndex = "none"

func (k kind) apply(ctx context.Context, b batch) []modules.Result {
	// Undo leaves the packages in place, and so could not remove their folder.
	b.BackupDir = ""
	return tool.ApplyInSequence(ctx, k.system, b, func(ctx context.Context, s *tool.Sequence, it *item) {
		view := k.system.View(b.Env)
		do := func(python, module string, arguments ...string) {
			s.Do(func() error {
				_, err := run(ctx, view, &it.Spec, python, module, arguments...)
				return err
			})
		}
		s.WriteFiles(ctx, it.Step.Folder)
		switch {
		case it.Step.MakeEnvironment && it.Spec.SystemSitePackages:
			do(it.Spec.python(), "venv", "--system-site-packages", it.Spec.Virtualenv)
		case it.Step.MakeEnvironment:
			do(it.Spec.python(), "venv", it.Spec.Virtualenv)
		}
		do(it.Spec.pipsPython(), "pip", it.Step.Arguments...)
	})
}

// run runs a module of Python's in isolated mode, so that neither PYTHONPATH nor a home adds packages that a plan does not see.
// For a user's own packages that home stays. It gives what the module has printed.
func run(ctx context.Context, view *tool.View, s *spec, python, module string, arguments ...string) ([]byte, error) {
	command := proc.Command{Argv: slices.Concat([]string{python, "-I", "-m", module}, arguments), Dir: "/", Env: s.settings()}
	if s.isUsersOwn() {
		command.Argv[1] = "-E"
		command.Env = append(command.Env, "PIP_USER=1", "PYTHONUSERBASE=")
	}
	if err := library.RunAs(ctx, view.Accounts, s.User, &command); err != nil {
		return nil, err
	}
	result, err := view.System.Try(ctx, command)
	if err != nil || result.ExitCode == 0 {
		return result.Stdout, err
	}
	failure := tool.Failed(module, result)
	for line := range strings.Lines(string(result.Stderr)) {
		if reason, isError := strings.CutPrefix(line, "ERROR: "); isError {
			failure.Message = module + ": " + strings.TrimSpace(reason)
			break
		}
	}
	return nil, failure
}

// settings are pip's. They go in the environment, where other users cannot read a password in a URL.
func (s *spec) settings() []string {
	settings := []string{"PIP_NO_INPUT=1", "PIP_DISABLE_PIP_VERSION_CHECK=1", "PIP_ROOT_USER_ACTION=ignore", "PIP_USER=0"}
	if s.IndexURL == noIndex {
		settings = append(settings, "PIP_NO_INDEX=1")
	} else if s.IndexURL != "" {
		settings = append(settings, "PIP_INDEX_URL="+s.IndexURL)
	}
	if strings.HasPrefix(s.FindLinks, "/") {
		// pip splits this setting at white space.
		settings = append(settings, "PIP_FIND_LINKS="+(&url.URL{Scheme: "file", Path: s.FindLinks}).String())
	} else if s.FindLinks != "" {
		settings = append(settings, "PIP_FIND_LINKS="+s.FindLinks)
	}
	if s.TrustedHosts != nil {
		settings = append(settings, "PIP_TRUSTED_HOST="+strings.Join(s.TrustedHosts, " "))
	}
	if s.BreakSystemPackages {
		settings = append(settings, "PIP_BREAK_SYSTEM_PACKAGES=1")
	}
	return settings
}
