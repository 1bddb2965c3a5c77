package command

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// Script is a program and its arguments. In a spec it may also be text for the shell.
type Script []string

// UnmarshalJSON reads either form.
func (s *Script) UnmarshalJSON(data []byte) error {
	if jsontext.Value(data).Kind() != '"' {
		return json.Unmarshal(data, (*[]string)(s))
	}
	*s = Script{"/bin/sh", "-c", ""}
	return json.Unmarshal(data, &(*s)[2])
}

// String shows the script as one would type it.
func (s Script) String() string {
	if len(s) == 3 && s[0] == "/bin/sh" && s[1] == "-c" {
		return strings.TrimSpace(s[2])
	}
	return proc.ShellLine(s...)
}

// Spec is the fields of a command, wherever it runs.
type Spec struct {
	Run     Script            `json:"run"`
	Creates string            `json:"creates"`
	Affects []string          `json:"affects"`
	Unless  Script            `json:"unless"`
	OnlyIf  Script            `json:"only_if"`
	Always  bool              `json:"always"`
	Cwd     string            `json:"cwd"`
	Env     map[string]string `json:"env"`
	User    string            `json:"user"`
	Stdin   *string           `json:"stdin"`
}

// Check finds the problems that a command has wherever it runs.
func (s *Spec) Check(r *modules.Resource) modules.Checked {
	var c modules.Checked
	if !s.guarded(r) && !s.Always && !r.Waits("always") {
		c.NeedsTrigger = "a command must say when it runs: give it `creates`, `unless`, `only_if`, a `watch`, or `always: true`"
	}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.ContainsRune(s.Env[name], 0) {
			c.Refuse("env", "%q cannot be in an environment: a name holds no = and nothing holds a NUL", name)
		}
	}
	return c
}

func (s *Spec) guarded(r *modules.Resource) bool {
	known := s.Creates != "" || s.Unless != nil || s.OnlyIf != nil
	return known || slices.ContainsFunc([]string{"creates", "unless", "only_if"}, r.Waits)
}

// environment gives the spec's variables as NAME=VALUE.
func (s *Spec) environment() []string {
	var entries []string
	for name, value := range s.Env {
		entries = append(entries, name+"="+value)
	}
	return entries
}

// Place is where a command runs.
type Place interface {
	Exists(ctx context.Context, path string) (bool, error)
	// Probe runs a guard, with the spec's folder, user and environment.
	Probe(ctx context.Context, guard Script) (proc.Result, error)
}

// guard is a script whose outcome decides whether a command runs.
type guard struct {
	field  string
	script Script
	// runsOnSuccess is set if the command runs when the script succeeds, and not when it fails.
	runsOnSuccess bool
}

// guards lists them in the order in which they are asked. One that is not declared has no script.
func (s *Spec) guards() []guard {
	return []guard{
		{field: "only_if", script: s.OnlyIf, runsOnSuccess: true},
		{field: "unless", script: s.Unless},
	}
}

// isDue reports whether anything calls for a command or a request, before its guards are asked. A `watch` makes it wait for a trigger.
func isDue(r *modules.Resource, always, guarded bool) bool {
	if always || len(r.Triggers) > 0 {
		return true
	}
	return guarded && !r.Watches
}

// Decide plans a command from its triggers and guards.
func (s *Spec) Decide(ctx context.Context, r *modules.Resource, place Place) (modules.Plan, error) {
	plan := modules.Plan{Guarded: s.guarded(r)}
	wait := func(reason string) (modules.Plan, error) {
		return modules.Plan{Action: modules.Deferred, Guarded: plan.Guarded, Reason: reason}, nil
	}
	switch {
	case r.Waits("always") || r.Waits("creates"):
		return wait("")
	case !isDue(r, s.Always, plan.Guarded):
		return modules.Plan{}, nil
	}
	if s.Creates != "" {
		exists, err := place.Exists(ctx, s.Creates)
		if exists || err != nil {
			return plan, err
		}
		plan.Reason = s.Creates + " does not exist"
	}
	for _, guard := range s.guards() {
		switch {
		case guard.script == nil && !r.Waits(guard.field):
			continue
		case slices.ContainsFunc([]string{guard.field, "cwd", "env", "user"}, r.Waits):
			return wait("")
		case r.NoExec:
			return wait("its guard was not run")
		}
		plan.Probed = true
		result, err := place.Probe(ctx, guard.script)
		if err := unanswered(guard.field, "the guard `"+guard.field+"`", result, err); err != nil {
			return plan, err
		}
		succeeded := result.ExitCode == 0
		if succeeded != guard.runsOnSuccess {
			plan.Reason = ""
			return plan, nil
		}
		plan.Reason = fmt.Sprintf("`%s` exited with %d", guard.field, result.ExitCode)
	}
	if err := proc.CheckArguments(slices.Concat(s.Run, s.environment())); err != nil {
		return plan, modules.Fail("run", "%v", err)
	}
	plan.Action = modules.Run
	if s.Run != nil {
		plan.Changes = []modules.Change{modules.Added("run", s.Run.String())}
	}
	return plan, nil
}

// shellCannotStart reports whether an exit code is a shell's for a program that is missing or not executable.
func shellCannotStart(code int) bool { return code == 126 || code == 127 }

// shellSawSignal reports whether an exit code is a shell's for a program that was killed or has crashed.
func shellSawSignal(code int) bool {
	fatal := []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM, syscall.SIGSEGV, syscall.SIGABRT}
	return slices.Contains(fatal, syscall.Signal(code-128))
}

// unanswered is the error of a guard or a probe that gave no answer. what names it.
func unanswered(field, what string, result proc.Result, err error) error {
	_, isPrerequisite := errors.AsType[*modules.Failure](err)
	if isPrerequisite {
		return err
	}
	_, unstarted := errors.AsType[*proc.StartError](err)
	code := result.ExitCode
	switch {
	case err != nil:
	case shellCannotStart(code):
		unstarted = true
		err = fmt.Errorf("it could not start a program (exit code %d)", code)
	case shellSawSignal(code):
		err = fmt.Errorf("its program was ended by a signal (exit code %d)", code)
	default:
		return nil
	}
	failure := &modules.Failure{
		Field:   field,
		Message: fmt.Sprintf("%s gave no answer: %v", what, err),
		Output:  result.Output(),
	}
	if unstarted {
		failure.Missing = "program:"
	}
	return failure
}

// maxOutput is how long an output may be.
const maxOutput = 16 << 20

// checkOutput fails if what a program has printed cannot be an output.
func checkOutput(result proc.Result) error {
	switch {
	case result.Truncated:
		return modules.Fail("run", "it printed more than 16 MiB, which is the limit for an output")
	case !utf8.Valid(result.Stdout):
		return modules.Fail("run", "what it printed is not UTF-8 text, so it cannot be an output")
	}
	return nil
}

// OutputLimit is how much of a command's output is kept.
func OutputLimit(r *modules.Resource) int {
	if len(r.Wanted) > 0 {
		return maxOutput
	}
	return 64 << 10
}

// Outcome turns what a command did into its outputs, or its failure.
func Outcome(r *modules.Resource, result proc.Result, err error) (modules.Outputs, error) {
	_, unstarted := errors.AsType[*proc.StartError](err)
	if unstarted {
		return nil, modules.Untouched(modules.Fail("run", "%v", err))
	}
	outputs := modules.Outputs{
		"stdout":    modules.JSON(proc.Value(result.Stdout)),
		"stderr":    modules.JSON(proc.Value(result.Stderr)),
		"exit_code": modules.JSON(result.ExitCode),
	}
	switch {
	case err != nil:
	case result.ExitCode != 0:
		err = fmt.Errorf("the command exited with %d", result.ExitCode)
	case r.Wants("stdout") && checkOutput(result) != nil:
		return nil, checkOutput(result)
	default:
		return outputs, nil
	}
	return outputs, &modules.Failure{Field: "run", Message: err.Error(), Output: result.Output()}
}
