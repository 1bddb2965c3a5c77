package guest

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// LXD and Incus hand a program's environment to a helper as arguments, which every user of the server's host can read.
// This file sends the `env` of a command that holds a secret as the first line of its input instead, for a shell to set.

const shell = "/bin/sh"

// exportScript runs the first line of its input, and then becomes the program in its arguments. `read` leaves the rest
// of the input to that program.
const exportScript = `TRUEUP_NEWLINE='
'
IFS= read -r TRUEUP_EXPORTS && eval "$TRUEUP_EXPORTS" && exec "$@"`

// hidesEnv reports whether the command's variables go through its input.
func (r runner) hidesEnv() bool {
	holdsSecret := r.client.Resource.Secret || r.client.Resource.Sensitive
	return holdsSecret && len(r.spec.Env) > 0
}

// requireShellForEnv fails unless the instance's shell can set the command's variables.
func (r runner) requireShellForEnv(ctx context.Context) error {
	const reason = "the command holds a secret, so " + shell + " must set its variables, which the server would show in its list of processes"
	shellVariable := regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	for _, name := range lists.SortedKeys(r.spec.Env) {
		if !shellVariable.MatchString(name) {
			return modules.Fail("env", "%s, but a shell cannot set %q; put `env NAME=VALUE` before the program if that value is no secret", reason, name)
		}
	}
	found, err := r.resolve(ctx, shell, true)
	if err != nil || found.is(hostfs.File) {
		return err
	}
	return modules.Fail("env", "%s, but %s has none; use `stdin` or a file in place of `env`", reason, r.spec.Instance)
}

// throughShell gives the arguments and the input that run a program with variables which are in no argument.
func throughShell(argv []string, env map[string]string, stdin string) (shellArgv []string, shellStdin string) {
	words := []string{"export"}
	for _, name := range lists.SortedKeys(env) {
		words = append(words, name+"="+quoteOnOneLine(env[name]))
	}
	shellArgv = slices.Concat([]string{shell, "-c", exportScript, "sh"}, argv)
	return shellArgv, strings.Join(words, " ") + "\n" + stdin
}

// quoteOnOneLine quotes a value for exportScript.
func quoteOnOneLine(value string) string {
	var quoted []string
	for line := range strings.SplitSeq(value, "\n") {
		quoted = append(quoted, proc.ShellLine(line))
	}
	return strings.Join(quoted, `"$TRUEUP_NEWLINE"`)
}
