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

// branchName goes into JSON in quotes, since the name of a default branch need not be UTF-8.
type branchName string

func (b branchName) MarshalText() ([]byte, error) { return strconv.AppendQuote(nil, string(b)), nil }

func (b *branchName) UnmarshalText(text []byte) error {
	name, err := strconv.Unquote(string(text))
	*b = branchName(name)
	return err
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
		return target{Commit: refs["HEAD"], Branch: branchName(branch)}, nil
	case len(patterns) == 1:
		return target{}, errors.New("the repository has no default branch, or is empty; declare `ref`")
	case refs[patterns[0]] != "":
		return target{Commit: refs[patterns[0]], Branch: branchName(ref)}, nil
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
