// Package command holds the kinds that run a program on this host, assert on its answer, wait for a service or call one,
// and the rules for guards and triggers that they share with commands that run elsewhere.
package command

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/account"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

//go:embed schemas.yaml
var schemaSource []byte

var schemas = modules.Schemas{Source: schemaSource}

type (
	item  = modules.Item[Spec, struct{}]
	batch = modules.Batch[Spec, struct{}]
)

// Family lists the kinds.
func Family() modules.Family {
	return modules.Family{
		Name: "command",
		Kinds: []modules.Kind{modules.Define(modules.Definition[Spec, struct{}]{
			Info: modules.Info{
				Name:    "command",
				Schema:  schemas.Of("command"),
				Aliases: []string{"shell", "exec", "cmd.run"},
				Actions: []string{"restart", "reload"},
			},
			Check: check,
			Plan:  plan,
			Apply: apply,
		}), probeKind(), checkKind(), requestKind(), assertKind()},
	}
}

func check(it *item) modules.Checked {
	spec := &it.Spec
	c := spec.Check(it.Resource)
	c.Barrier = modules.Host
	around := Surroundings{
		Dir:    host{item: it}.dir(),
		Key:    fileplan.Key,
		Spaces: []string{"user:", "group:", "package:", "service:"},
	}
	spec.AddReach(it.Resource, around, &c.Reach)
	if spec.Creates != "" {
		c.Spares = []string{fileplan.Key(spec.Creates)}
	}
	if spec.Cwd != "" {
		c.Prefers = append(c.Prefers, fileplan.Key(spec.Cwd))
	}
	if spec.User != "" {
		c.Prefers = append(c.Prefers, "user:"+spec.User)
	}
	for _, script := range []Script{spec.Run, spec.OnlyIf, spec.Unless} {
		if len(script) > 0 && strings.Contains(script[0], "/") {
			c.Prefers = append(c.Prefers, fileplan.Key(host{item: it}.absolute(script[0])))
		}
	}
	return c
}

func plan(ctx context.Context, b batch) []modules.Plan {
	planner := fileplan.New(b.Env)
	return b.PlanEach(ctx, func(ctx context.Context, it *item) (modules.Plan, error) {
		h := host{item: it, planner: planner}
		plan, err := it.Spec.Decide(ctx, it.Resource, h)
		if err == nil && plan.Action == modules.Run && len(it.Unknown) == 0 {
			err = h.checkStart(ctx)
		}
		return plan, err
	})
}

func apply(ctx context.Context, b batch) []modules.Result {
	planner := fileplan.New(b.Env)
	return b.ApplyEach(ctx, func(ctx context.Context, it *item) (modules.Outputs, error) {
		h := host{item: it, planner: planner}
		command, err := h.command(ctx, it.Spec.Run)
		if err != nil {
			return nil, modules.Untouched(err)
		}
		command.Limit = OutputLimit(it.Resource)
		if it.Spec.Stdin != nil {
			command.Stdin = []byte(*it.Spec.Stdin)
		}
		result, err := proc.Run(ctx, command)
		return Outcome(it.Resource, result, err)
	})
}

// host is this machine as the Place of one command.
type host struct {
	*item
	planner *fileplan.Planner
}

func (h host) dir() string { return cmp.Or(h.Spec.Cwd, h.Dir) }

func (h host) absolute(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(h.dir(), path)
}

func (h host) Exists(_ context.Context, path string) (bool, error) {
	place, err := h.planner.Locate("creates", path, true, true)
	if err != nil {
		return false, err
	}
	return place.Node != nil, nil
}

func (h host) Probe(ctx context.Context, guard Script) (proc.Result, error) {
	command, err := h.command(ctx, guard)
	if err != nil {
		return proc.Result{}, err
	}
	return proc.Run(ctx, command)
}

// checkStart predicts whether the folder, the user and the program will be there.
func (h host) checkStart(ctx context.Context) error {
	if _, err := h.planner.Existing("cwd", h.dir(), hostfs.Dir); err != nil {
		return err
	}
	if h.Spec.User != "" {
		uid, err := h.planner.AccountID(ctx, "user", "user", h.Spec.User)
		if err != nil {
			return err
		}
		if os.Geteuid() != 0 && uid != os.Geteuid() {
			return modules.NeedsRoot("user", "only root can run a command as another user")
		}
	}
	command := proc.Command{Argv: h.Spec.Run, Env: h.Spec.environment()}
	if err := command.CheckSize(); err != nil {
		return modules.Fail("run", "%v", err)
	}
	return h.checkProgram(h.Spec.Run[0])
}

// checkProgram predicts whether a program will be there, and executable.
func (h host) checkProgram(program string) error {
	failure := modules.Lacks("run", "program:"+program, fmt.Sprintf("the program %q", program))
	for _, path := range h.candidates(program) {
		place, err := h.planner.Existing("run", path, hostfs.File)
		if err != nil {
			continue
		}
		if place.Node.Mode&0o111 != 0 {
			return nil
		}
		failure = &modules.Failure{Field: "run", Missing: failure.Missing, Message: path + " is not executable"}
	}
	return failure
}

// candidates lists the paths at which a program is looked for.
func (h host) candidates(program string) []string {
	if strings.Contains(program, "/") {
		return []string{h.absolute(program)}
	}
	var paths []string
	for _, dir := range filepath.SplitList(cmp.Or(h.Spec.Env["PATH"], os.Getenv("PATH"))) {
		if filepath.IsAbs(dir) {
			paths = append(paths, filepath.Join(dir, program))
		}
	}
	return paths
}

func (h host) command(ctx context.Context, script Script) (proc.Command, error) {
	command := proc.Command{Argv: script, Dir: h.dir(), Orphaned: syscall.SIGTERM}
	if _, err := os.Stat(command.Dir); errors.Is(err, os.ErrNotExist) {
		return command, modules.Lacks("cwd", fileplan.Key(command.Dir), "the directory "+command.Dir)
	}
	if h.Spec.User != "" {
		if err := h.become(ctx, &command); err != nil {
			return command, err
		}
	}
	command.Env = append(command.Env, h.Spec.environment()...)
	return command, nil
}

// user looks up the spec's user and its groups. A number needs no account.
func (h host) user(ctx context.Context) (*account.User, []uint32, error) {
	name := h.Spec.User
	user, err := h.planner.Accounts.User(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	if user != nil {
		groups, err := account.Groups(ctx, user.Name)
		return user, groups, err
	}
	uid, err := strconv.ParseUint(name, 10, 31)
	if err != nil {
		return nil, nil, modules.Lacks("user", "user:"+name, fmt.Sprintf("user %q", name))
	}
	return &account.User{Name: name, UID: int(uid), GID: int(uid), Home: "/"}, nil, nil
}

// become sets a command up to run as the spec's user.
func (h host) become(ctx context.Context, command *proc.Command) error {
	user, groups, err := h.user(ctx)
	if err != nil {
		return err
	}
	command.Env = []string{"HOME=" + user.Home, "USER=" + user.Name, "LOGNAME=" + user.Name}
	if user.UID != os.Geteuid() {
		// The state's folder is often one that only root can enter.
		if h.Spec.Cwd == "" && !reachable(command.Dir, user.UID) {
			command.Dir = "/"
		}
		command.As = &syscall.Credential{Uid: uint32(user.UID), Gid: uint32(user.GID), Groups: groups}
	}
	return nil
}

// reachable reports whether a user can enter a folder, as its owner or as anyone.
func reachable(dir string, uid int) bool {
	var st syscall.Stat_t
	if err := syscall.Stat(dir, &st); err != nil {
		return false
	}
	if st.Mode&0o001 == 0 && int(st.Uid) != uid {
		return false
	}
	return dir == "/" || reachable(filepath.Dir(dir), uid)
}
