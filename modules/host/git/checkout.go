package git

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// remoteName is the name under which a call reaches the declared repository. It is given in the
// environment, so that credentials in the URL are not stored in the checkout.
const remoteName = "trueup"

// checkout runs git on one work tree. It does so as the tree's owner, since a repository's configuration
// can name programs to run.
type checkout struct {
	system *tool.System
	path   string
	// owner is nil if that is this process's own user.
	owner *syscall.Credential
	env   []string
}

// openCheckout prepares to run git at a path as the user with an id, with repo as the remote. It reads nothing there.
func openCheckout(ctx context.Context, view *tool.View, path, repo string, uid int) (*checkout, error) {
	c := &checkout{system: view.System, path: path}
	c.env = []string{
		"GIT_TERMINAL_PROMPT=0",
		"SSH_ASKPASS_REQUIRE=never",
		"GIT_OPTIONAL_LOCKS=0",
		"GIT_DIR=" + path + "/.git",
		"GIT_WORK_TREE=" + path,
		"GIT_INDEX_FILE=" + path + "/.git/index",
	}
	if uid == os.Geteuid() {
		inherited, _ := strconv.ParseUint(os.Getenv("GIT_CONFIG_COUNT"), 10, 31) // Without a number there are none.
		c.env = append(c.env, remoteSetting(repo, inherited)...)
		return c, nil
	}
	if !view.System.Privileged {
		return nil, modules.NeedsRoot("path", "only root and its owner can read the checkout at %s", path)
	}
	c.env = append(c.env, remoteSetting(repo, 0)...)
	if err := c.runAs(ctx, view.Accounts, uid); err != nil {
		return nil, err
	}
	return c, nil
}

// runAs has git run as another user, who need not have an account.
func (c *checkout) runAs(ctx context.Context, accounts tool.Accounts, uid int) error {
	user, err := accounts.User(ctx, strconv.Itoa(uid))
	if err != nil {
		return err
	}
	if user == nil {
		c.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(uid)}
		return nil
	}
	groups, err := accounts.GroupIDs(ctx, user.Name)
	if err != nil {
		return err
	}
	c.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(user.GID), Groups: groups}
	c.env = append(c.env, "HOME="+user.Home, "USER="+user.Name)
	return nil
}

// remoteSetting gives the variables that add the remote to the settings that git inherits in its environment.
func remoteSetting(repo string, inherited uint64) []string {
	return []string{
		fmt.Sprintf("GIT_CONFIG_COUNT=%d", inherited+1),
		fmt.Sprintf("GIT_CONFIG_KEY_%d=remote.%s.url", inherited, remoteName),
		fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", inherited, repo),
	}
}

// foreignVariables would point git at another repository. A hook that runs trueup has some of them.
var foreignVariables = []string{
	"GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH", "GIT_COMMON_DIR", "GIT_CONFIG",
}

// command is a call of git. A shell goes in front where the process's own umask or variables would get in the way.
func (c *checkout) command(args ...string) proc.Command {
	argv := append([]string{"git"}, args...)
	// The files must get the same modes by hand, under sudo and from a schedule, whose umasks differ.
	writesFiles := args[0] == "checkout" || args[0] == "checkout-index"
	hasForeignVariable := slices.ContainsFunc(foreignVariables, func(name string) bool { return os.Getenv(name) != "" })
	if writesFiles || hasForeignVariable {
		script := "umask 022 && unset " + strings.Join(foreignVariables, " ") + ` && exec git "$@"`
		argv = append([]string{"sh", "-c", script}, argv...)
	}
	return proc.Command{Argv: argv, Dir: "/", Env: c.env, As: c.owner}
}

// run makes a call that must succeed, and gives its output without the last line's ending.
func (c *checkout) run(ctx context.Context, args ...string) (string, error) {
	out, err := c.system.RunExplained(ctx, "git "+args[0], c.command(args...))
	return strings.TrimRight(out, "\n"), err
}

// runAll makes calls until one fails.
func (c *checkout) runAll(ctx context.Context, calls ...[]string) error {
	for _, args := range calls {
		if _, err := c.run(ctx, args...); err != nil {
			return err
		}
	}
	return nil
}

// lookUp is run for a question to which the exit code 1 means that there is no such thing. The answer is then empty.
func (c *checkout) lookUp(ctx context.Context, args ...string) (string, error) {
	result, err := c.system.Try(ctx, c.command(args...))
	if err != nil {
		return "", err
	}
	if result.ExitCode != 0 && result.ExitCode != 1 {
		return "", tool.Refused("git "+args[0], result)
	}
	return strings.TrimRight(string(result.Stdout), "\n"), nil
}

// runWithInput runs git at the top of the work tree. It gives the output as it is, even of a call that fails.
func (c *checkout) runWithInput(ctx context.Context, input string, args ...string) (string, error) {
	command := c.command(args...)
	command.Dir = c.path
	command.Stdin = []byte(input)
	return c.system.RunExplained(ctx, "git "+args[0], command)
}

// list runs git at the top of the work tree, for a list whose entries end in NUL.
func (c *checkout) list(ctx context.Context, args ...string) ([]string, error) {
	out, err := c.runWithInput(ctx, "", args...)
	if err != nil {
		return nil, err
	}
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 }), nil
}

// joinNul ends each entry in NUL.
func joinNul(entries []string) string {
	if len(entries) == 0 {
		return ""
	}
	return strings.Join(entries, "\x00") + "\x00"
}

// runOnFiles runs another program on some files of the work tree.
// That too is done as the owner, who could put a link in the way.
func (c *checkout) runOnFiles(ctx context.Context, paths []string, argv ...string) error {
	if len(paths) == 0 {
		return nil
	}
	_, err := c.system.Run(ctx, proc.Command{
		Argv:  append([]string{"xargs", "-0"}, argv...),
		Dir:   c.path,
		As:    c.owner,
		Stdin: []byte(joinNul(paths)),
	})
	return err
}
