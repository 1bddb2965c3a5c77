package tool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// maxOutput is how many bytes a program may print, unless its command sets another limit.
const maxOutput = 256 << 20

// Try runs a program in the C locale, so that its output can be parsed. Its exit code is the caller's to judge.
// A program that is not installed is a missing prerequisite, which IsMissing recognises.
func (s *System) Try(ctx context.Context, command proc.Command) (proc.Result, error) {
	command.Env = append([]string{"LC_ALL=C.UTF-8", "LANGUAGE="}, command.Env...)
	command.Limit = cmp.Or(command.Limit, maxOutput)
	program := command.Argv[0]
	result, err := s.Runner(ctx, command)
	switch {
	case errors.Is(err, exec.ErrNotFound):
		missing := modules.Lacks("", "program:"+program, fmt.Sprintf("the program %q", program))
		return result, modules.Untouched(missing)
	case err != nil:
		failure := modules.AsFailure(err)
		failure.Output = result.Output()
		return result, failure
	case result.Truncated:
		return result, fmt.Errorf("%s printed more than %d bytes", program, command.Limit)
	}
	return result, nil
}

// Run is Try for a program that must succeed. It gives the standard output, even of a program that fails.
func (s *System) Run(ctx context.Context, command proc.Command) (string, error) {
	result, err := s.Try(ctx, command)
	if err == nil && result.ExitCode != 0 {
		err = Failed(command.Argv[0], result)
	}
	return string(result.Stdout), err
}

// RunExplained is Run for a program that says why it fails. The failure calls it by name, such as "git fetch".
func (s *System) RunExplained(ctx context.Context, name string, command proc.Command) (string, error) {
	result, err := s.Try(ctx, command)
	if err == nil && result.ExitCode != 0 {
		err = Refused(name, result)
	}
	return string(result.Stdout), err
}

// Failed is the failure of a program that exited with an error.
func Failed(program string, result proc.Result) *modules.Failure {
	failure := &modules.Failure{
		Message: fmt.Sprintf("%s exited with %d", program, result.ExitCode),
		Output:  result.Output(),
	}
	if deniedWords().Match(result.Stderr) {
		failure.Code = modules.Denied
	}
	return failure
}

// deniedWords matches how the system's programs say, in the C locale, that they lack the rights.
var deniedWords = Pattern(`(?i)permission denied|not permitted|access denied|authentication required`)

// Refused is Failed for a program whose first line of standard error gives the reason.
func Refused(program string, result proc.Result) *modules.Failure {
	failure := Failed(program, result)
	reason, _, _ := strings.Cut(strings.TrimSpace(string(result.Stderr)), "\n")
	if reason != "" {
		failure.Message = program + ": " + strings.TrimPrefix(reason, program+": ")
	}
	return failure
}

// IsMissing reports whether an error is that of a missing prerequisite, such as a program or an account.
func IsMissing(err error) bool {
	failure, ok := errors.AsType[*modules.Failure](err)
	return ok && failure.Missing != ""
}
