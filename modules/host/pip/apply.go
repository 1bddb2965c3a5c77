package pip

import (
	"context"
	"net/url"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// noIndex is the index_url that turns the index off.
const noIndex = "none"

func (k kind) apply(ctx context.Context, b batch) []modules.Result {
	// Undo leaves the packages in place, and so could not remove their folder.
	b.BackupDir = ""
	return tool.ApplyInSequence(ctx, k.system, b, func(ctx context.Context, s *tool.Sequence, it *item) {
		accounts := k.system.View(b.Env).Accounts
		s.WriteFiles(ctx, it.Step.Folder)
		python := it.Spec.python()
		if it.Step.MakeEnvironment {
			s.Do(func() error { return k.run(ctx, accounts, &it.Spec, python, "venv", it.Spec.Virtualenv) })
		}
		if it.Spec.Virtualenv != "" {
			python = it.Spec.Virtualenv + "/bin/python"
		}
		s.Do(func() error { return k.run(ctx, accounts, &it.Spec, python, "pip", it.Step.Arguments...) })
	})
}

// run runs a module of Python's in isolated mode, so that neither PYTHONPATH nor a home adds packages that a plan does not see.
func (k kind) run(ctx context.Context, accounts tool.Accounts, s *spec, python, module string, arguments ...string) error {
	command := proc.Command{Argv: slices.Concat([]string{python, "-I", "-m", module}, arguments), Dir: "/", Env: s.settings()}
	if err := runAs(ctx, accounts, s.User, &command); err != nil {
		return err
	}
	result, err := k.system.Try(ctx, command)
	if err != nil || result.ExitCode == 0 {
		return err
	}
	failure := tool.Failed(module, result)
	for line := range strings.Lines(string(result.Stderr)) {
		if reason, isError := strings.CutPrefix(line, "ERROR: "); isError {
			failure.Message = module + ": " + strings.TrimSpace(reason)
			break
		}
	}
	return failure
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
	if s.BreakSystemPackages {
		settings = append(settings, "PIP_BREAK_SYSTEM_PACKAGES=1")
	}
	return settings
}

// runAs has a command run as a user, if one is named.
func runAs(ctx context.Context, accounts tool.Accounts, name string, command *proc.Command) error {
	if name == "" {
		return nil
	}
	user, err := accounts.User(ctx, name)
	switch {
	case err != nil:
		return err
	case user == nil:
		return modules.Lacks("user", "user:"+name, "the user "+name)
	case user.UID == os.Geteuid():
		return nil
	}
	groups, err := accounts.GroupIDs(ctx, user.Name)
	command.As = &syscall.Credential{Uid: uint32(user.UID), Gid: uint32(user.GID), Groups: groups}
	command.Env = append(command.Env, "HOME="+user.Home, "USER="+user.Name)
	return err
}
