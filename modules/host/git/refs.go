package git

import (
	"context"
	"slices"
	"strings"
)

const (
	branchPrefix = "refs/heads/"
	tagPrefix    = "refs/tags/"

	// fetchedTagPrefix holds the remote's tags as they were last fetched, which tells them from local ones.
	fetchedTagPrefix = "refs/trueup/tags/"
	// lastCheckoutRef is the commit that trueup last checked out. It is no local work, even if the remote has dropped it.
	lastCheckoutRef = "refs/trueup/placed"
	// cleanBranchSetting is that same commit for a branch that trueup has left, in the branch's settings.
	cleanBranchSetting = "trueup-fetched"
)

// commitOf gives the commit that a revision names here, or is empty.
func (c *checkout) commitOf(ctx context.Context, revision string) (string, error) {
	return c.lookUp(ctx, "rev-parse", "--quiet", "--verify", revision+"^{commit}")
}

// refs gives the ids of the refs below a prefix, by the rest of their names.
func (c *checkout) refs(ctx context.Context, prefix string) (map[string]string, error) {
	out, err := c.run(ctx, "for-each-ref", "--format=%(objectname) %(refname)", prefix)
	if err != nil {
		return nil, err
	}
	ids := map[string]string{}
	for line := range strings.Lines(out) {
		id, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		ids[strings.TrimPrefix(name, prefix)] = id
	}
	return ids, nil
}

// refsInTheWay lists the refs that cannot exist beside a name.
// Refs are files, so there can be no release/2 while there is a release.
func refsInTheWay(refs map[string]string, name string) []string {
	var names []string
	for other := range refs {
		if strings.HasPrefix(name, other+"/") || strings.HasPrefix(other, name+"/") {
			names = append(names, other)
		}
	}
	slices.Sort(names)
	return names
}

func (c *checkout) branchesInTheWay(ctx context.Context, branch string) ([]string, error) {
	branches, err := c.refs(ctx, branchPrefix)
	if err != nil {
		return nil, err
	}
	return refsInTheWay(branches, branch), nil
}

// hasUnpushed reports whether some revisions lead to a commit that did not come from the remote,
// and that none of the kept ones leads to. Both lists are arguments of `git rev-list`.
func (c *checkout) hasUnpushed(ctx context.Context, revisions, kept []string) (bool, error) {
	cleanCommits, err := c.cleanBranchCommits(ctx)
	if err != nil {
		return false, err
	}
	out, err := c.run(ctx, slices.Concat(
		[]string{"rev-list", "--max-count=1", "--ignore-missing"},
		revisions,
		[]string{"--not", "--remotes", "--glob=" + fetchedTagPrefix + "*", lastCheckoutRef},
		cleanCommits,
		kept,
		[]string{"--"},
	)...)
	if err != nil {
		return false, err
	}
	return out != "", nil
}

// lastingTags gives the arguments of `git rev-list` for the tags that keep their commits when the declared one is fetched.
func (c *checkout) lastingTags(ctx context.Context, declared string) ([]string, error) {
	lastCheckout, err := c.commitOf(ctx, lastCheckoutRef)
	if err != nil {
		return nil, err
	}
	// In a clone that trueup has never moved, nothing but the tag itself says that its commit came from the remote.
	if declared == "" || lastCheckout == "" {
		return []string{"--tags"}, nil
	}
	return []string{"--exclude=" + declared, "--tags"}, nil
}

// recordCleanBranch records that the current branch holds no local work, if so. After a fetch that could no longer be told.
func (c *checkout) recordCleanBranch(ctx context.Context) error {
	head, err := c.lookUp(ctx, "symbolic-ref", "--quiet", "HEAD")
	if err != nil || head == "" {
		return err
	}
	commit, err := c.commitOf(ctx, "HEAD")
	if err != nil || commit == "" {
		return err
	}
	unpushed, err := c.hasUnpushed(ctx, []string{commit}, nil)
	if err != nil || unpushed {
		return err
	}
	branch := strings.TrimPrefix(head, branchPrefix)
	_, err = c.run(ctx, "config", "branch."+branch+"."+cleanBranchSetting, commit)
	return err
}

// cleanBranchCommits lists what recordCleanBranch has recorded.
func (c *checkout) cleanBranchCommits(ctx context.Context) ([]string, error) {
	out, err := c.lookUp(ctx, "config", "--local", "--get-regexp", `^branch\..*\.`+cleanBranchSetting+"$")
	if err != nil {
		return nil, err
	}
	var commits []string
	for line := range strings.Lines(out) {
		_, commit, _ := strings.Cut(strings.TrimSpace(line), " ")
		if isFullID(commit) {
			commits = append(commits, commit)
		}
	}
	return commits, nil
}
