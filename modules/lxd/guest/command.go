package guest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/command"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/modules/lxd/instance"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

type commandSpec struct {
	instance.Ref
	command.Spec
}

// CommandKind makes lxd.command.
func CommandKind(schemas *modules.Schemas) modules.Kind {
	return project.Definition[commandSpec, struct{}]{
		Info:  modules.Info{Name: "lxd.command", Actions: []string{"restart", "reload"}},
		Check: checkCommand,
		Plan:  planCommand,
		Apply: applyCommand,
	}.Define(schemas)
}

func checkCommand(client project.Client, spec *commandSpec) modules.Checked {
	checked := spec.Check(client.Resource)
	spec.NeedInstance(client, &checked)
	checked.Barrier = spec.InstanceKey(client)
	fileKey := func(file string) string { return client.FileKey(spec.Instance, file) }
	spec.AddReach(client.Resource, command.Surroundings{Dir: spec.Cwd, Key: fileKey}, &checked.Reach)
	if spec.Cwd != "" {
		checked.Prefers = append(checked.Prefers, client.FileKey(spec.Instance, spec.Cwd))
	}
	for _, script := range []command.Script{spec.Run, spec.OnlyIf, spec.Unless} {
		if len(script) > 0 && path.IsAbs(script[0]) {
			checked.Prefers = append(checked.Prefers, client.FileKey(spec.Instance, script[0]))
		}
	}
	return checked
}

// errNotStarted is the answer to a guard in an instance that is still to be started.
var errNotStarted = &modules.Failure{Message: "the instance is not running yet"}

func planCommand(ctx context.Context, client project.Client, spec *commandSpec, _ *struct{}) (modules.Plan, error) {
	target, err := spec.Require(ctx, client)
	if err != nil {
		return modules.Plan{}, err
	}
	r := runner{newGuestFS(client, target), spec}
	defer r.close()
	plan, err := spec.Decide(ctx, client.Resource, r)
	if errors.Is(err, errNotStarted) {
		plan = instance.Deferral(target)
		plan.Guarded = true
		return plan, nil
	}
	allKnown := len(client.Resource.Unknown) == 0
	if err != nil || plan.Action != modules.Run || !allKnown {
		return plan, err
	}
	// What would keep the command from starting fails the plan already.
	_, err = r.prepare(ctx, spec.Run)
	if errors.Is(err, errNotStarted) {
		plan.Provisional = true
		return plan, nil
	}
	return plan, err
}

func applyCommand(ctx context.Context, client project.Client, spec *commandSpec, _ *struct{}) (modules.Outputs, error) {
	r := runner{newGuestFS(client, &project.Object{Name: spec.Instance, Status: project.Running}), spec}
	defer r.close()
	program, err := r.prepare(ctx, spec.Run)
	if err != nil {
		return nil, modules.Untouched(err)
	}
	stdin := ""
	if spec.Stdin != nil {
		stdin = *spec.Stdin
	}
	tag, err := r.recordTag(ctx)
	if err != nil {
		return nil, modules.Untouched(err)
	}
	result, err := r.run(ctx, program, stdin, tag)
	if err == nil {
		err = r.forgetTag()
	}
	return command.Outcome(client.Resource, result, err)
}

// runner runs one command and its guards in an instance. It is a command.Place.
type runner struct {
	*guestFS
	spec *commandSpec
}

// notStarted reports whether pending work must be done before anything can run in the instance.
func (r runner) notStarted() bool { return r.mayStillChange() || r.instance.ToBeMoved }

func (r runner) Exists(ctx context.Context, name string) (bool, error) {
	if r.notStarted() {
		return false, errNotStarted
	}
	found, err := r.resolve(ctx, name, true)
	return found.node != nil, err
}

func (r runner) Probe(ctx context.Context, guard command.Script) (proc.Result, error) {
	program, err := r.prepare(ctx, guard)
	if err != nil {
		return proc.Result{}, err
	}
	return r.run(ctx, program, "", rand.Text())
}

// prepare gives a script its folder, its user and its environment, and fails if it could not start with those.
// Variables that must be hidden are left to run.
func (r runner) prepare(ctx context.Context, script command.Script) (lxdconn.Command, error) {
	status := r.instance.PowerState()
	if status != project.Running {
		return lxdconn.Command{}, modules.Fail("instance", "%s is %s, so nothing can run in it; give it `status: running`", r.spec.Instance, status)
	}
	if err := validateArguments(script, r.spec.Env); err != nil {
		return lxdconn.Command{}, err
	}
	if r.notStarted() {
		return lxdconn.Command{}, errNotStarted
	}
	if err := r.requireCwd(ctx); err != nil {
		return lxdconn.Command{}, err
	}
	program := lxdconn.Command{Argv: script, Dir: r.spec.Cwd, Env: map[string]string{}}
	if r.spec.User != "" {
		login, err := r.findAccount(ctx, r.spec.User)
		if err != nil {
			return lxdconn.Command{}, err
		}
		program.UID = login.uid
		program.GID = login.gid
		program.Env = map[string]string{"HOME": login.home, "USER": login.name, "LOGNAME": login.name}
	}
	ids := idMapOf(r.instance)
	if !ids.hasUser(int(program.UID)) || !ids.hasGroup(int(program.GID)) {
		return lxdconn.Command{}, modules.Fail("user", "the user %s is outside the id map of %s; choose another, or raise security.idmap.size",
			r.spec.User, r.spec.Instance)
	}
	if r.hidesEnv() {
		return program, r.requireShellForEnv(ctx)
	}
	maps.Copy(program.Env, r.spec.Env)
	return program, nil
}

// requireCwd fails for a missing folder, since LXD would quietly run the program in another.
func (r runner) requireCwd(ctx context.Context) error {
	if r.spec.Cwd == "" {
		return nil
	}
	found, err := r.resolve(ctx, r.spec.Cwd, true)
	if err != nil || found.is(hostfs.Dir) {
		return err
	}
	return modules.Lacks("cwd", r.key(r.spec.Cwd), "the directory "+r.spec.Cwd+" in "+r.spec.Instance)
}

// maxArgumentsBytes is the kernel's limit on all that a program is started with, under the usual limit of the stack.
const maxArgumentsBytes = 2 << 20

// validateArguments fails for arguments or variables with which no program can be started.
func validateArguments(argv []string, env map[string]string) error {
	texts := slices.Clone(argv)
	for name, value := range env {
		texts = append(texts, name+"="+value)
	}
	if err := proc.CheckArguments(texts); err != nil {
		return modules.Fail("", "%v", err)
	}
	total := 0
	for _, text := range texts {
		total += len(text) + 1
	}
	if total > maxArgumentsBytes {
		return modules.Fail("", "the arguments and variables have %d bytes, and the kernel takes %d; pass them in `stdin`", total, maxArgumentsBytes)
	}
	return nil
}

// run runs a command or a guard, whose processes then bear a tag. If it is cut short, so are they.
func (r runner) run(ctx context.Context, program lxdconn.Command, stdin, tag string) (proc.Result, error) {
	limit := command.OutputLimit(r.client.Resource)
	stdout := &proc.Tail{Limit: limit}
	stderr := &proc.Tail{Limit: limit}
	program.Stdout = stdout
	program.Stderr = stderr
	program.Env[tagVariable] = tag
	if r.hidesEnv() {
		program.Argv, stdin = throughShell(program.Argv, r.spec.Env, stdin)
	}
	code, err := r.exec(ctx, program, stdin)
	if err != nil && ctx.Err() != nil {
		late, cancel := context.WithTimeout(context.WithoutCancel(ctx), orphansLimit)
		defer cancel()
		err = errors.Join(err, r.endOrphans(late, tag))
	}
	result := proc.Result{
		Stdout:    stdout.Bytes(),
		Stderr:    stderr.Bytes(),
		ExitCode:  code,
		Truncated: stdout.Cut(),
	}
	if code == 127 && result.Output() == "" { // LXD prints nothing for a program that it cannot find
		result.Stderr = fmt.Appendf(nil, "%s, or a program that it runs, was not found in %s", program.Argv[0], r.spec.Instance)
	}
	return result, err
}

func (r runner) exec(ctx context.Context, program lxdconn.Command, stdin string) (exitCode int, err error) {
	r.close() // an open session would keep the program from stopping its own instance
	server, err := r.client.Open(ctx)
	if err != nil {
		return 0, err
	}
	err = retryUntilAgentRuns(ctx, r.client, r.spec.Instance, func() (err error) {
		program.Stdin = strings.NewReader(stdin)
		exitCode, err = server.Exec(ctx, r.spec.Instance, program)
		return err
	})
	return exitCode, err
}
