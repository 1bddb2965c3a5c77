package secrets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/modules/lib/regular"
	"github.com/trueup-dev/trueup/schema"
)

const maxBytes = 16 << 20

// Read is the Reader that goes to a secret's source on this machine.
func Read(ctx context.Context, secret *schema.Secret, limit time.Duration) (string, error) {
	limit = cmp.Or(limit, modules.ReadLimit)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("timed out after %s", limit))
	defer cancel()
	switch {
	case secret.Env != "":
		return readVariable(secret.Env)
	case secret.Sealed != "":
		return secret.Unseal()
	case secret.File != "":
		data, err := regular.ReadOrDrain(ctx, secret.File, maxBytes)
		return strings.TrimPrefix(proc.Value(data), "\uFEFF"), err
	}
	return runCommand(ctx, secret)
}

func readVariable(name string) (string, error) {
	text, set := os.LookupEnv(name)
	if !set {
		return "", fmt.Errorf("the environment variable %s is not set", name)
	}
	return text, nil
}

func runCommand(ctx context.Context, secret *schema.Secret) (string, error) {
	result, err := proc.Run(ctx, proc.Command{Argv: secret.Command, Dir: secret.Dir, Limit: maxBytes})
	switch {
	case err != nil:
		return "", err
	case result.Truncated:
		return "", errors.New("it is larger than 16 MiB, which is the limit")
	case result.ExitCode != 0:
		// What it printed may be the secret, which cannot be scrubbed since it is not known.
		return "", fmt.Errorf("%s exited with %d; run it by hand to see why", secret.Command[0], result.ExitCode)
	}
	return proc.Value(result.Stdout), nil
}
