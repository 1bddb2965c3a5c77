// Package tool runs the system's own programs, and reads their settings, for the host kinds.
package tool

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"unicode"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// Try runs a program whose output is to be parsed, and whose exit code is the caller's to judge.
// One that is not installed is a missing prerequisite.
func Try(ctx context.Context, c proc.Command) (proc.Result, error) {
	c.Env = append([]string{"LC_ALL=C.UTF-8", "LANGUAGE="}, c.Env...)
	c.Limit = cmp.Or(c.Limit, 256<<20)
	result, err := proc.Run(ctx, c)
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return result, modules.Untouched(modules.Lacks("", "program:"+c.Argv[0], fmt.Sprintf("the program %q", c.Argv[0])))
	case err != nil:
		return result, &modules.Failure{Message: err.Error(), Output: result.Output()}
	case result.Truncated:
		return result, fmt.Errorf("%s printed more than %d bytes", c.Argv[0], c.Limit)
	}
	return result, nil
}

// Run is Try for a program that must succeed. It gives the standard output.
func Run(ctx context.Context, c proc.Command) (string, error) {
	result, err := Try(ctx, c)
	if err == nil && result.ExitCode != 0 {
		err = Failed(c.Argv[0], result)
	}
	return string(result.Stdout), err
}

// Failed is the failure of a program that exited with an error.
func Failed(program string, result proc.Result) *modules.Failure {
	return &modules.Failure{Message: fmt.Sprintf("%s exited with %d", program, result.ExitCode), Output: result.Output()}
}

// Refused is Failed for a program whose first line of standard error gives the reason.
func Refused(program string, result proc.Result) *modules.Failure {
	failure := Failed(program, result)
	if reason, _, _ := strings.Cut(strings.TrimSpace(string(result.Stderr)), "\n"); reason != "" {
		failure.Message = program + ": " + strings.TrimPrefix(reason, program+": ")
	}
	return failure
}

// List is a field that takes one text or several.
type List []string

// UnmarshalJSON reads either form.
func (l *List) UnmarshalJSON(data []byte) error {
	if jsontext.Value(data).Kind() != '"' {
		return json.Unmarshal(data, (*[]string)(l))
	}
	*l = List{""}
	return json.Unmarshal(data, &(*l)[0])
}

// OneLine reports whether text can go into a line of a system file without ending it.
func OneLine(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) && r != '\t' })
}
