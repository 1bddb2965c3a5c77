package git

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/account"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// remote is the name under which a call reaches the declared repository. It is given in the
// environment, so that credentials in the URL are not stored in the checkout.
const remote = "trueup"

// checkout runs git on one work tree. It does so as the tree's owner, since a repository's configuration can name programs to run.
type checkout struct {
	path string
	as   *syscall.Credential
	env  []string
}

func open(ctx context.Context, accounts *account.Directory, path, repo string, uid int) (*checkout, error) {
	c := &checkout{path: path, env: []string{
		"GIT_TERMINAL_PROMPT=0", "SSH_ASKPASS_REQUIRE=never", "GIT_OPTIONAL_LOCKS=0",
		"GIT_DIR=" + path + "/.git", "GIT_WORK_TREE=" + path, "GIT_INDEX_FILE=" + path + "/.git/index",
	}}
	if uid == os.Geteuid() {
		inherited, _ := strconv.ParseUint(os.Getenv("GIT_CONFIG_COUNT"), 10, 31) // without a number there are none
		c.env = append(c.env, remoteSetting(repo, inherited)...)
		return c, nil
	}
	if os.Geteuid() != 0 {
		return nil, modules.Fail("path", "only root and its owner can read the checkout at %s", path)
	}
	c.env = append(c.env, remoteSetting(repo, 0)...)
	user, err := accounts.User(ctx, strconv.Itoa(uid))
	c.as = &syscall.Credential{Uid: uint32(uid), Gid: uint32(uid)}
	if user != nil && err == nil {
		c.env, c.as.Gid = append(c.env, "HOME="+user.Home, "USER="+user.Name), uint32(user.GID)
		c.as.Groups, err = account.Groups(ctx, user.Name)
	}
	return c, err
}

// remoteSetting gives the variables that add the remote to the settings that git inherits in its environment.
func remoteSetting(repo string, inherited uint64) []string {
	return []string{
		fmt.Sprintf("GIT_CONFIG_COUNT=%d", inherited+1),
		fmt.Sprintf("GIT_CONFIG_KEY_%d=remote.%s.url", inherited, remote),
		fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", inherited, repo),
	}
}

// foreignVariables would point git at another repository. A hook that runs trueup has some of them.
var foreignVariables = []string{"GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH", "GIT_COMMON_DIR", "GIT_CONFIG"}

// command is a call of git.
func (c *checkout) command(args ...string) proc.Command {
	argv := append([]string{"git"}, args...)
	// The files get the same modes by hand, under sudo and from a schedule, whose umasks differ.
	writesFiles := args[0] == "checkout" || args[0] == "checkout-index"
	isForeign := slices.ContainsFunc(foreignVariables, func(name string) bool { return os.Getenv(name) != "" })
	if writesFiles || isForeign {
		script := "umask 022 && unset " + strings.Join(foreignVariables, " ") + ` && exec git "$@"`
		argv = append([]string{"sh", "-c", script}, argv...)
	}
	return proc.Command{Argv: argv, Dir: "/", Env: c.env, As: c.as}
}

// ask runs git. If missing is set, the exit code 1 is the empty answer.
func (c *checkout) ask(ctx context.Context, missing bool, args ...string) (string, error) {
	result, err := tool.Try(ctx, c.command(args...))
	if err == nil && result.ExitCode != 0 && (!missing || result.ExitCode != 1) {
		err = tool.Refused("git "+args[0], result)
	}
	return strings.TrimRight(string(result.Stdout), "\n"), err
}

// feed runs git at the top of the work tree, with an input.
func (c *checkout) feed(ctx context.Context, input string, args ...string) (string, error) {
	command := c.command(args...)
	command.Dir, command.Stdin = c.path, []byte(input)
	result, err := tool.Try(ctx, command)
	if err == nil && result.ExitCode != 0 {
		err = tool.Refused("git "+args[0], result)
	}
	return string(result.Stdout), err
}

// list runs git for a list whose entries end in NUL.
func (c *checkout) list(ctx context.Context, args ...string) ([]string, error) {
	out, err := c.feed(ctx, "", args...)
	return splitNul(out), err
}

func splitNul(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == 0 })
}

func joinNul(entries []string) string { return strings.Join(entries, "\x00") + "\x00" }

// onFiles runs a program on some files of the work tree. That too is done as the owner, who could put a link in the way.
func (c *checkout) onFiles(ctx context.Context, paths []string, argv ...string) error {
	if len(paths) == 0 {
		return nil
	}
	_, err := tool.Run(ctx, proc.Command{Argv: append([]string{"xargs", "-0"}, argv...), Dir: c.path, As: c.as, Stdin: []byte(joinNul(paths))})
	return err
}

func (c *checkout) runAll(ctx context.Context, calls [][]string) error {
	for _, args := range calls {
		if _, err := c.run(ctx, args...); err != nil {
			return err
		}
	}
	return nil
}

func (c *checkout) run(ctx context.Context, args ...string) (string, error) {
	return c.ask(ctx, false, args...)
}

// commit is what a revision names here, or empty.
func (c *checkout) commit(ctx context.Context, revision string) (string, error) {
	return c.ask(ctx, true, "rev-parse", "--quiet", "--verify", revision+"^{commit}")
}

// printable spells a name for a report, which is UTF-8. git's names are any bytes.
func printable(name string) string {
	if utf8.ValidString(name) && tool.OneLine(name) {
		return name
	}
	return strconv.Quote(name)
}
