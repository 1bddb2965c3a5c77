package git

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/modules"
)

// target is what a ref names. A commit that was abbreviated, and has not been fetched, stays so.
type target struct {
	Commit string     `json:"commit"`
	Branch branchName `json:"branch,omitempty"`
	Tag    string     `json:"tag,omitempty"`
}

// isPinned reports whether the ref is a commit's id, and not a name that can move.
func (t *target) isPinned() bool { return t.Branch == "" && t.Tag == "" }

// branchName goes into JSON in quotes, since the name of a default branch need not be UTF-8.
type branchName string

func (b branchName) MarshalText() ([]byte, error) { return strconv.AppendQuote(nil, string(b)), nil }

func (b *branchName) UnmarshalText(text []byte) error {
	name, err := strconv.Unquote(string(text))
	if err != nil {
		return err
	}
	*b = branchName(name)
	return nil
}

// These are the lengths of a commit's id.
const (
	minIDDigits  = 7
	sha1Digits   = 40
	sha256Digits = 64
)

// isID reports whether a ref can be the id of a commit, whole or abbreviated.
func isID(ref string) bool {
	return len(ref) >= minIDDigits && strings.Trim(ref, "0123456789abcdef") == ""
}

func isFullID(ref string) bool {
	return isID(ref) && (len(ref) == sha1Digits || len(ref) == sha256Digits)
}

// resolve asks the remote, unless the ref is a whole commit id. An empty ref is the remote's default branch.
func (c *checkout) resolve(ctx context.Context, ref string) (target, error) {
	switch {
	case isFullID(ref):
		return target{Commit: ref}, nil
	case ref == "" || ref == "HEAD":
		return c.resolveDefault(ctx)
	}
	branch := branchPrefix + ref
	tag := tagPrefix + ref
	// An annotated tag is an object of its own. Under this name the remote lists its commit.
	peeledTag := tag + "^{}"
	remote, err := c.listRemote(ctx, branch, tag, peeledTag)
	switch {
	case err != nil:
		return target{}, err
	case remote.ids[branch] != "":
		return target{Commit: remote.ids[branch], Branch: branchName(ref)}, nil
	case remote.ids[peeledTag] != "":
		return target{Commit: remote.ids[peeledTag], Tag: ref}, nil
	case remote.ids[tag] != "":
		return target{Commit: remote.ids[tag], Tag: ref}, nil
	case isID(ref):
		return target{Commit: ref}, nil
	}
	return target{}, modules.Fail("ref", "the repository has no branch or tag %q", ref)
}

func (c *checkout) resolveDefault(ctx context.Context) (target, error) {
	remote, err := c.listRemote(ctx, "HEAD")
	if err != nil {
		return target{}, err
	}
	if remote.ids["HEAD"] == "" {
		return target{}, errors.New("the repository has no default branch, or is empty; declare `ref`")
	}
	return target{Commit: remote.ids["HEAD"], Branch: branchName(remote.defaultBranch)}, nil
}

// remoteRefs is the answer of `git ls-remote`.
type remoteRefs struct {
	ids map[string]string
	// defaultBranch is set if HEAD was asked for, and is on a branch.
	defaultBranch string
}

func (c *checkout) listRemote(ctx context.Context, patterns ...string) (remoteRefs, error) {
	out, err := c.run(ctx, append([]string{"ls-remote", "--symref", remoteName}, patterns...)...)
	if err != nil {
		// This counts as a missing prerequisite: earlier work may yet make the repository, or bring the key to it.
		failure := modules.AsFailure(err)
		failure.Field = "repo"
		failure.Missing = "repository:"
		return remoteRefs{}, failure
	}
	remote := remoteRefs{ids: map[string]string{}}
	for line := range strings.SplitSeq(out, "\n") {
		value, name, _ := strings.Cut(line, "\t")
		branch, isSymbolic := strings.CutPrefix(value, "ref: "+branchPrefix)
		switch {
		case !isSymbolic:
			remote.ids[name] = value
		case name == "HEAD":
			remote.defaultBranch = branch
		}
	}
	return remote, nil
}

// withoutCredentials gives an http or https address without its user and password. The user of an ssh address stays.
// git takes characters in a password that a URL may not hold, so net/url cannot be used.
func withoutCredentials(repo string) string {
	scheme, rest, _ := strings.Cut(repo, "://")
	authority, _, _ := strings.Cut(rest, "/")
	at := strings.LastIndexByte(authority, '@')
	if at < 0 || !strings.HasPrefix(strings.ToLower(scheme), "http") {
		return repo
	}
	return scheme + "://" + rest[at+1:]
}
