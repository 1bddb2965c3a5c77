package git

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
)

const (
	branchSpace = "refs/heads/"
	tagSpace    = "refs/tags/"
	// fetchedTagSpace holds the remote's tags as they were last fetched, which tells them from local ones.
	fetchedTagSpace = "refs/trueup/tags/"
	// placedRef is the commit that trueup last checked out. It is no local work, even if the remote has since dropped it.
	placedRef = "refs/trueup/placed"
	// fetchedSetting is that same commit for a branch that trueup has left, in the branch's settings.
	fetchedSetting = "trueup-fetched"
)

// refs gives the ids of the refs below a prefix, by the rest of their names.
func (c *checkout) refs(ctx context.Context, prefix string) (map[string]string, error) {
	out, err := c.run(ctx, "for-each-ref", "--format=%(objectname) %(refname)", prefix)
	ids := map[string]string{}
	for line := range strings.Lines(out) {
		id, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		ids[strings.TrimPrefix(name, prefix)] = id
	}
	return ids, err
}

// clashing lists the refs that cannot exist beside a name. Refs are files, so there is no release/2 while there is a release.
func clashing(refs map[string]string, name string) []string {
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
	branches, err := c.refs(ctx, branchSpace)
	return clashing(branches, branch), err
}

// unpushed reports whether the revisions lead to a commit that did not come from the remote, and that none of known leads to.
func (c *checkout) unpushed(ctx context.Context, revisions []string, known ...string) (bool, error) {
	noted, err := c.ask(ctx, true, "config", "--local", "--get-regexp", `^branch\..*\.`+fetchedSetting+"$")
	if err != nil {
		return false, err
	}
	args := slices.Concat([]string{"rev-list", "--max-count=1", "--ignore-missing"}, revisions)
	args = append(args, "--not", "--remotes", "--glob="+fetchedTagSpace+"*", placedRef)
	for line := range strings.Lines(noted) {
		_, commit, _ := strings.Cut(strings.TrimSpace(line), " ")
		if isFull(commit) {
			args = append(args, commit)
		}
	}
	out, err := c.run(ctx, slices.Concat(args, known, []string{"--"})...)
	return out != "", err
}

// lastingTags gives the arguments of unpushed for the tags that keep their commits when the declared one is fetched.
func (c *checkout) lastingTags(ctx context.Context, declared string) ([]string, error) {
	placed, err := c.commit(ctx, placedRef)
	// In a clone that trueup has never moved, nothing but the tag itself says that its commit came from the remote.
	if declared == "" || placed == "" {
		return []string{"--tags"}, err
	}
	return []string{"--exclude=" + declared, "--tags"}, err
}

// noteBranch records that the current branch holds no local work, if so. After a fetch that could no longer be told.
func (c *checkout) noteBranch(ctx context.Context) error {
	head, err := c.ask(ctx, true, "symbolic-ref", "--quiet", "HEAD")
	if err != nil || head == "" {
		return err
	}
	commit, err := c.commit(ctx, "HEAD")
	if err != nil || commit == "" {
		return err
	}
	unpushed, err := c.unpushed(ctx, []string{commit})
	if err != nil || unpushed {
		return err
	}
	_, err = c.run(ctx, "config", "branch."+strings.TrimPrefix(head, branchSpace)+"."+fetchedSetting, commit)
	return err
}

// fetch brings the target, and gives the whole id of its commit. A commit that is here already needs no request.
func (c *checkout) fetch(ctx context.Context, t *target) (string, error) {
	commit, err := c.commit(ctx, t.Commit)
	isPinned := t.Branch == "" && t.Tag == ""
	if err != nil || commit != "" && isPinned {
		return commit, err
	}
	fetch := []string{"fetch", "--quiet", "--no-tags", "--no-prune-tags", "--no-recurse-submodules", "--no-write-fetch-head"}
	before, err := c.refs(ctx, fetchedTagSpace)
	if err != nil {
		return "", err
	}
	everything := []string{"--prune", remote, "+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:" + fetchedTagSpace + "*"}
	if _, err := c.run(ctx, slices.Concat(fetch, everything)...); err != nil {
		return "", err
	}
	if err := c.followTags(ctx, before, t.Tag); err != nil {
		return "", err
	}
	commit, err = c.commit(ctx, t.Commit)
	if err == nil && commit == "" && isFull(t.Commit) { // it is on no branch
		if _, err := c.run(ctx, append(fetch, remote, t.Commit)...); err != nil {
			return "", err
		}
		commit, err = c.commit(ctx, t.Commit)
	}
	if err == nil && commit == "" {
		err = modules.Fail("ref", "the repository has no branch, tag or commit %q", t.Commit)
	}
	return commit, err
}

// followTags makes the tags what the remote's are now, given what those were before the fetch.
// A tag that was made or moved here stays, unless it is the declared one or is in its way.
func (c *checkout) followTags(ctx context.Context, before map[string]string, declared string) error {
	theirs, err := c.refs(ctx, fetchedTagSpace)
	if err != nil {
		return err
	}
	ours, err := c.refs(ctx, tagSpace)
	if err != nil {
		return err
	}
	inTheWay := clashing(ours, declared)
	var deletions, updates strings.Builder
	for name, id := range ours {
		wasDropped := id == before[name] && theirs[name] == ""
		if wasDropped || slices.Contains(inTheWay, name) {
			fmt.Fprintf(&deletions, "delete %s\n", tagSpace+name)
			delete(ours, name)
		}
	}
	local := maps.Clone(ours)
	maps.DeleteFunc(local, func(name, _ string) bool { return theirs[name] != "" })
	for _, name := range slices.Sorted(maps.Keys(theirs)) {
		id, exists := ours[name]
		isNew := !exists && clashing(local, name) == nil
		follows := exists && (id == before[name] || name == declared)
		if isNew || follows && id != theirs[name] {
			fmt.Fprintf(&updates, "update %s %s\n", tagSpace+name, theirs[name])
		}
	}
	// One transaction cannot put v1/2 in the place of v1.
	for _, commands := range []string{deletions.String(), updates.String()} {
		if commands == "" {
			continue
		}
		if _, err := c.feed(ctx, commands, "update-ref", "--no-deref", "--stdin"); err != nil {
			return err
		}
	}
	return nil
}
