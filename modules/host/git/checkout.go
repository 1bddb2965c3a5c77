package git

import (
	"context"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/account"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// placedRef is the commit that trueup last checked out. It is no local work, even if the remote has since dropped it.
const placedRef = "refs/trueup/placed"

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
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=remote." + remote + ".url", "GIT_CONFIG_VALUE_0=" + repo,
	}}
	if uid == os.Geteuid() {
		return c, nil
	} else if os.Geteuid() != 0 {
		return nil, modules.Fail("path", "only root and its owner can read the checkout at %s", path)
	}
	user, err := accounts.User(ctx, strconv.Itoa(uid))
	c.as = &syscall.Credential{Uid: uint32(uid), Gid: uint32(uid)}
	if user != nil && err == nil {
		c.env, c.as.Gid = append(c.env, "HOME="+user.Home, "USER="+user.Name), uint32(user.GID)
		c.as.Groups, err = account.Groups(ctx, user.Name)
	}
	return c, err
}

// ask runs git. If missing is set, the exit code 1 is the empty answer.
func (c *checkout) ask(ctx context.Context, missing bool, args ...string) (string, error) {
	argv := []string{"git"}
	if args[0] == "checkout" {
		// The files get the same modes by hand, under sudo and from a schedule, whose umasks differ.
		argv = []string{"sh", "-c", `umask 022 && exec git "$@"`, "git"}
	}
	result, err := tool.Try(ctx, proc.Command{Argv: append(argv, args...), Dir: "/", Env: c.env, As: c.as})
	if err == nil && result.ExitCode != 0 && (!missing || result.ExitCode != 1) {
		err = tool.Refused("git "+args[0], result)
	}
	return strings.TrimRight(string(result.Stdout), "\n"), err
}

func (c *checkout) run(ctx context.Context, args ...string) (string, error) {
	return c.ask(ctx, false, args...)
}

// commit is what a revision names here, or empty.
func (c *checkout) commit(ctx context.Context, revision string) (string, error) {
	return c.ask(ctx, true, "rev-parse", "--quiet", "--verify", revision+"^{commit}")
}

// state is a checkout as it is. All is empty for one that is still to be made.
type state struct {
	commit, branch, origin string
	// modified lists the tracked files that differ from the commit. A checkout neither moves nor discards a submodule.
	modified []string
}

func (c *checkout) read(ctx context.Context) (s state, err error) {
	out, err := c.run(ctx, "status", "--porcelain=v2", "--branch", "--untracked-files=no", "--ignore-submodules=all", "--no-renames", "-z")
	if err != nil {
		return s, err
	}
	for entry := range strings.SplitSeq(out, "\x00") {
		if value, ok := strings.CutPrefix(entry, "# branch.oid "); ok && value != "(initial)" {
			s.commit = value
		} else if value, ok := strings.CutPrefix(entry, "# branch.head "); ok && value != "(detached)" {
			s.branch = value
		} else if fields := strings.SplitN(entry, " ", 9); len(fields) == 9 && fields[0] != "#" {
			s.modified = append(s.modified, fields[8])
		}
	}
	s.origin, err = c.ask(ctx, true, "config", "--get", "remote.origin.url")
	return s, err
}

// unpushed reports whether the revisions lead to a commit that did not come from the remote.
func (c *checkout) unpushed(ctx context.Context, revisions []string, known ...string) (bool, error) {
	out, err := c.run(ctx, slices.Concat([]string{"rev-list", "--max-count=1", "--ignore-missing"}, revisions, []string{"--not", "--remotes", placedRef}, known, []string{"--"})...)
	return out != "", err
}

// target is what a ref names. A commit that was abbreviated, and has not been fetched, stays so.
type target struct {
	Commit string `json:"commit"`
	Branch string `json:"branch,omitempty"`
	Tag    string `json:"tag,omitempty"`
}

func isHex(ref string) bool { return len(ref) >= 7 && strings.Trim(ref, "0123456789abcdef") == "" }
func isFull(ref string) bool {
	return isHex(ref) && (len(ref) == 40 || len(ref) == 64)
}

// resolve asks the remote, unless the ref is a whole commit id. An empty ref is the remote's default branch.
func (c *checkout) resolve(ctx context.Context, ref string) (target, error) {
	if isFull(ref) {
		return target{Commit: ref}, nil
	}
	patterns := []string{"HEAD"}
	if ref != "" && ref != "HEAD" {
		patterns = []string{"refs/heads/" + ref, "refs/tags/" + ref, "refs/tags/" + ref + "^{}"}
	}
	out, err := c.run(ctx, append([]string{"ls-remote", "--symref", remote}, patterns...)...)
	if err != nil {
		// Earlier work may yet make the repository, or bring the key to it.
		failure := modules.AsFailure(err)
		failure.Field, failure.Missing = "repo", "repository:"
		return target{}, failure
	}
	refs, branch := map[string]string{}, ""
	for line := range strings.SplitSeq(out, "\n") {
		value, name, _ := strings.Cut(line, "\t")
		if head, ok := strings.CutPrefix(value, "ref: refs/heads/"); !ok {
			refs[name] = value
		} else if name == "HEAD" {
			branch = head
		}
	}
	switch {
	case len(patterns) == 1 && refs["HEAD"] != "":
		return target{Commit: refs["HEAD"], Branch: branch}, nil
	case len(patterns) == 1:
		return target{}, errors.New("the repository has no default branch, or is empty; declare `ref`")
	case refs[patterns[0]] != "":
		return target{Commit: refs[patterns[0]], Branch: ref}, nil
	case refs[patterns[2]] != "":
		return target{Commit: refs[patterns[2]], Tag: ref}, nil
	case refs[patterns[1]] != "":
		return target{Commit: refs[patterns[1]], Tag: ref}, nil
	case isHex(ref):
		return target{Commit: ref}, nil
	}
	return target{}, modules.Fail("ref", "the repository has no branch or tag %q", ref)
}

// public is a repository's address without its credentials. The user of an ssh address is none.
// git takes characters in a password that a URL may not hold, so this parses no more than it must.
func public(repo string) string {
	scheme, rest, _ := strings.Cut(repo, "://")
	authority, _, _ := strings.Cut(rest, "/")
	if at := strings.LastIndexByte(authority, '@'); at >= 0 && strings.HasPrefix(strings.ToLower(scheme), "http") {
		return scheme + "://" + rest[at+1:]
	}
	return repo
}
