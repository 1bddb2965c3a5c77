package lxd

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/command"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

type commandSpec struct {
	inside
	command.Spec
}

func commandKind() kind[commandSpec, struct{}] {
	return kind[commandSpec, struct{}]{name: "lxd.command", actions: []string{"restart", "reload"}, check: checkCommand, plan: planCommand, apply: applyCommand}
}

func checkCommand(at site, spec *commandSpec) modules.Checked {
	c := spec.Check(at.Resource)
	spec.check(at, &c, true)
	if spec.Cwd != "" {
		c.Prefers = append(c.Prefers, at.fileKey(spec.Instance, spec.Cwd))
	}
	for _, script := range []command.Script{spec.Run, spec.OnlyIf, spec.Unless} {
		if len(script) > 0 && path.IsAbs(script[0]) {
			c.Prefers = append(c.Prefers, at.fileKey(spec.Instance, script[0]))
		}
	}
	return c
}

// errUnstarted is the answer to a guard in an instance that is still to be started.
var errUnstarted = &modules.Failure{Message: "the instance is not running yet"}

func planCommand(ctx context.Context, at site, spec *commandSpec, _ *struct{}) (modules.Plan, error) {
	instance, err := spec.locate(ctx, at, false)
	if err != nil {
		return modules.Plan{}, err
	}
	sh := shell{at.guest(instance), spec}
	defer sh.close()
	plan, err := spec.Decide(ctx, at.Resource, sh)
	if errors.Is(err, errUnstarted) {
		plan = instance.awaited()
		plan.Guarded = true
		return plan, nil
	}
	if err == nil && plan.Action == modules.Run && len(at.Unknown) == 0 {
		if _, err = sh.prepare(ctx, spec.Run); errors.Is(err, errUnstarted) {
			plan.Provisional, err = true, nil
		}
	}
	return plan, err
}

func applyCommand(ctx context.Context, at site, spec *commandSpec, _ *struct{}) (modules.Outputs, error) {
	sh := shell{at.guest(&object{Name: spec.Instance, Status: running}), spec}
	defer sh.close()
	program, err := sh.prepare(ctx, spec.Run)
	if err != nil {
		return nil, modules.Untouched(err)
	}
	stdin := ""
	if spec.Stdin != nil {
		stdin = *spec.Stdin
	}
	tag, err := sh.begin(ctx)
	if err != nil {
		return nil, modules.Untouched(err)
	}
	result, err := sh.run(ctx, program, stdin, tag)
	if err == nil {
		err = sh.finish()
	}
	return command.Outcome(at.Resource, result, err)
}

// shell is an instance as the place of one command.
type shell struct {
	*guest
	spec *commandSpec
}

func (sh shell) unstarted() bool {
	return sh.instance.New || sh.instance.Starts || sh.instance.Elsewhere
}

func (sh shell) Exists(ctx context.Context, name string) (bool, error) {
	if sh.unstarted() {
		return false, errUnstarted
	}
	s, err := sh.resolve(ctx, name, true)
	return s.node != nil, err
}

func (sh shell) Probe(ctx context.Context, guard command.Script) (proc.Result, error) {
	program, err := sh.prepare(ctx, guard)
	if err != nil {
		return proc.Result{}, err
	}
	return sh.run(ctx, program, "", rand.Text())
}

// prepare finds the user, and requires the folder: LXD would quietly run the program in another.
func (sh shell) prepare(ctx context.Context, script command.Script) (lxdconn.Command, error) {
	spec := sh.spec
	program := lxdconn.Command{Argv: script, Dir: spec.Cwd, Env: map[string]string{}}
	if status := statusOf(sh.instance); status != running {
		return program, modules.Fail("instance", "%s is %s, so nothing can run in it; give it `status: running`", spec.Instance, status)
	}
	if err := checkArguments(script, spec.Env); err != nil {
		return program, err
	}
	if sh.unstarted() {
		return program, errUnstarted
	}
	if spec.Cwd != "" {
		if s, err := sh.resolve(ctx, spec.Cwd, true); err != nil || s.node == nil || s.node.Type != hostfs.Dir {
			return program, cmp.Or[error](err, modules.Lacks("cwd", sh.fileKey(spec.Instance, spec.Cwd), "the directory "+spec.Cwd+" in "+spec.Instance))
		}
	}
	if spec.User != "" {
		if err := sh.become(ctx, &program); err != nil {
			return program, err
		}
	}
	if !sh.instance.maps(int(program.UID), false) || !sh.instance.maps(int(program.GID), true) {
		return program, modules.Fail("user", "the user %s is outside the id map of %s; choose another, or raise security.idmap.size", spec.User, spec.Instance)
	}
	maps.Copy(program.Env, spec.Env)
	return program, nil
}

// maxArgumentsBytes is the kernel's limit on all that a program is started with, under the usual limit of the stack.
const maxArgumentsBytes = 2 << 20

// checkArguments fails for arguments or variables with which no program can be started.
func checkArguments(argv []string, env map[string]string) error {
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

// become sets a program up to run as the spec's user, who is a number or in the instance's /etc/passwd.
func (sh shell) become(ctx context.Context, program *lxdconn.Command) error {
	name, passwd := sh.spec.User, []byte(nil)
	s, err := sh.resolve(ctx, "/etc/passwd", true)
	if err != nil {
		return err
	}
	if s.node != nil && s.node.Type == hostfs.File {
		data, err := sh.load(ctx, s.path, s.node)
		if err != nil {
			return err
		}
		passwd = data.Bytes
	}
	// A number that is not listed is its own group, as the last line makes it.
	for line := range strings.Lines(fmt.Sprintf("%s\n%s::%[2]s:%[2]s::/:", passwd, strings.ReplaceAll(name, ":", "_"))) {
		fields := strings.Split(line, ":")
		if len(fields) < 7 || fields[0] != name && fields[2] != name {
			continue
		}
		uid, uidErr := strconv.ParseUint(fields[2], 10, 32)
		gid, gidErr := strconv.ParseUint(fields[3], 10, 32)
		if uidErr == nil && gidErr == nil {
			program.UID, program.GID = uint32(uid), uint32(gid)
			program.Env = map[string]string{"HOME": fields[5], "USER": fields[0], "LOGNAME": fields[0]}
			return nil
		}
	}
	return modules.Lacks("user", "lxd-user:"+name, fmt.Sprintf("the user %q in %s", name, sh.spec.Instance))
}

// run runs a command or a guard, whose processes then bear a tag. If it is cut short, so are they.
func (sh shell) run(ctx context.Context, program lxdconn.Command, stdin, tag string) (proc.Result, error) {
	stdout := &proc.Tail{Limit: command.OutputLimit(sh.Resource)}
	stderr := &proc.Tail{Limit: command.OutputLimit(sh.Resource)}
	program.Stdout, program.Stderr = stdout, stderr
	program.Env[tagVariable] = tag
	code, err := sh.exec(ctx, program, stdin)
	if err != nil && ctx.Err() != nil {
		late, cancel := context.WithTimeout(context.WithoutCancel(ctx), orphansLimit)
		defer cancel()
		err = errors.Join(err, sh.endOrphans(late, tag))
	}
	result := proc.Result{Stdout: stdout.Bytes(), Stderr: stderr.Bytes(), ExitCode: code, Truncated: stdout.Cut()}
	if code == 127 && result.Output() == "" { // LXD prints nothing for a program that it cannot find
		result.Stderr = fmt.Appendf(nil, "%s, or a program that it runs, was not found in %s", program.Argv[0], sh.spec.Instance)
	}
	return result, err
}

func (sh shell) exec(ctx context.Context, program lxdconn.Command, stdin string) (exitCode int, err error) {
	sh.close() // an open session would keep the program from stopping its own instance
	server, err := sh.open(ctx)
	if err != nil {
		return 0, err
	}
	err = sh.throughAgent(ctx, sh.spec.Instance, func() (err error) {
		program.Stdin = strings.NewReader(stdin)
		exitCode, err = server.Exec(ctx, sh.spec.Instance, program)
		return err
	})
	return exitCode, err
}
