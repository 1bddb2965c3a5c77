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
	branchRefspec = "+" + branchPrefix + "*:refs/remotes/origin/*"
	tagRefspec    = "+" + tagPrefix + "*:" + fetchedTagPrefix + "*"
)

// fetch brings the target, and gives the whole id of its commit. A pinned commit that is here already needs no request.
func (c *checkout) fetch(ctx context.Context, t *target) (string, error) {
	commit, err := c.commitOf(ctx, t.Commit)
	if err != nil {
		return "", err
	}
	if commit != "" && t.isPinned() {
		return commit, nil
	}
	if err := c.fetchAllRefs(ctx, t.Tag); err != nil {
		return "", err
	}
	commit, err = c.commitOf(ctx, t.Commit)
	if err != nil || commit != "" {
		return commit, err
	}
	// A commit that is on no branch can be had only by its whole id.
	if isFullID(t.Commit) {
		if err := c.runFetch(ctx, remoteName, t.Commit); err != nil {
			return "", err
		}
		commit, err = c.commitOf(ctx, t.Commit)
		if err != nil || commit != "" {
			return commit, err
		}
	}
	return "", modules.Fail("ref", "the repository has no branch, tag or commit %q", t.Commit)
}

func (c *checkout) runFetch(ctx context.Context, args ...string) error {
	fetch := []string{"fetch", "--quiet", "--no-tags", "--no-prune-tags", "--no-recurse-submodules", "--no-write-fetch-head"}
	_, err := c.run(ctx, append(fetch, args...)...)
	return err
}

// fetchAllRefs fetches the remote's branches and tags, and makes the local tags follow.
func (c *checkout) fetchAllRefs(ctx context.Context, declaredTag string) error {
	before, err := c.refs(ctx, fetchedTagPrefix)
	if err != nil {
		return err
	}
	if err := c.runFetch(ctx, "--prune", remoteName, branchRefspec, tagRefspec); err != nil {
		return err
	}
	now, err := c.refs(ctx, fetchedTagPrefix)
	if err != nil {
		return err
	}
	local, err := c.refs(ctx, tagPrefix)
	if err != nil {
		return err
	}
	tags := tagSync{declared: declaredTag, remoteBefore: before, remote: now, local: local}
	// These are two transactions, since one cannot put v1/2 in the place of v1.
	if err := c.updateRefs(ctx, tags.deletions()); err != nil {
		return err
	}
	return c.updateRefs(ctx, tags.updates())
}

func (c *checkout) updateRefs(ctx context.Context, commands string) error {
	if commands == "" {
		return nil
	}
	_, err := c.runWithInput(ctx, commands, "update-ref", "--no-deref", "--stdin")
	return err
}

// tagSync makes the local tags what the remote's are now. A tag that was made or moved here stays,
// unless it is the declared one or is in its way. Each map gives ids by name.
type tagSync struct {
	declared     string
	remoteBefore map[string]string
	remote       map[string]string
	local        map[string]string
}

// deletions gives commands for `git update-ref`, and takes those tags out of local. It comes before updates.
func (t tagSync) deletions() string {
	inTheWay := refsInTheWay(t.local, t.declared)
	var commands strings.Builder
	for name, id := range t.local {
		droppedByRemote := id == t.remoteBefore[name] && t.remote[name] == ""
		if droppedByRemote || slices.Contains(inTheWay, name) {
			fmt.Fprintf(&commands, "delete %s\n", tagPrefix+name)
			delete(t.local, name)
		}
	}
	return commands.String()
}

// updates gives commands for `git update-ref` that add and move tags.
func (t tagSync) updates() string {
	onlyLocal := maps.Clone(t.local)
	maps.DeleteFunc(onlyLocal, func(name, _ string) bool { return t.remote[name] != "" })
	var commands strings.Builder
	for _, name := range slices.Sorted(maps.Keys(t.remote)) {
		id, exists := t.local[name]
		canBeAdded := !exists && refsInTheWay(onlyLocal, name) == nil
		followsRemote := id == t.remoteBefore[name] || name == t.declared
		mustMove := exists && followsRemote && id != t.remote[name]
		if canBeAdded || mustMove {
			fmt.Fprintf(&commands, "update %s %s\n", tagPrefix+name, t.remote[name])
		}
	}
	return commands.String()
}
