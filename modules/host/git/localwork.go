package git

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

// Local work is what only this checkout has. This file finds what a plan would lose of it, and words that for a report.

const unpushedCommits = "commits that the remote does not have"

// planDiscard lists local work that the plan would lose, or fails without `force`.
func (d *draft) planDiscard(lost []string) error {
	if lost != nil && !d.Spec.Force {
		return modules.Fail("path", "%s has local %s; save them, or discard them with `force: true`",
			d.Spec.Path, strings.Join(lost, ", and "))
	}
	for _, what := range lost {
		d.show(modules.Removed("local", what))
	}
	return nil
}

// editsLostByCheckOut words the changes to tracked files. Without `force` a changed mode is carried along, so is not lost.
func (d *draft) editsLostByCheckOut() []string {
	if d.Spec.Force {
		return describeEdits(slices.Concat(d.have.edited, d.have.unedited.withOtherMode()))
	}
	return describeEdits(d.have.edited)
}

// planLeavingBranches lists the local branches that must make way for the target,
// and reports whether checking that out would leave a local commit with no ref.
func (d *draft) planLeavingBranches(ctx context.Context, want target) (losesCommits bool, err error) {
	revisions := []string{"HEAD"}
	if want.Branch != "" {
		inTheWay, err := d.checkout.branchesInTheWay(ctx, string(want.Branch))
		if err != nil {
			return false, err
		}
		revisions = append(revisions, branchPrefix+string(want.Branch))
		for _, branch := range inTheWay {
			revisions = append(revisions, branchPrefix+branch)
			d.show(modules.Removed("local branch", printable(branch)))
		}
	}
	kept, err := d.checkout.lastingTags(ctx, want.Tag)
	if err != nil {
		return false, err
	}
	return d.checkout.hasUnpushed(ctx, revisions, append(kept, want.Commit))
}

// workLostByRemoval also counts untracked and ignored files, other branches and the stash.
func (d *draft) workLostByRemoval(ctx context.Context) ([]string, error) {
	listed, err := d.checkout.listAllChanges(ctx)
	if err != nil {
		return nil, err
	}
	changed := slices.DeleteFunc(listed, func(path string) bool {
		_, isUnedited := d.have.unedited[path]
		return isUnedited
	})
	lost := describeEdits(changed)
	unpushed, err := d.checkout.hasUnpushed(ctx, []string{"HEAD", "--branches", "refs/stash"}, nil)
	if err != nil {
		return nil, err
	}
	if unpushed {
		lost = append(lost, unpushedCommits)
	}
	return lost, nil
}

// describeEdits gives one phrase that names the first few paths, or nil if there are none.
func describeEdits(paths []string) []string {
	const maxNamed = 3
	if len(paths) == 0 {
		return nil
	}
	var names []string
	for _, path := range paths[:min(len(paths), maxNamed)] {
		names = append(names, printable(path))
	}
	phrase := "changes to " + strings.Join(names, ", ")
	if len(paths) > maxNamed {
		phrase += fmt.Sprintf(" and %d more", len(paths)-maxNamed)
	}
	return []string{phrase}
}

// printable spells a name for a report, which is UTF-8. git's names are any bytes.
func printable(name string) string {
	if utf8.ValidString(name) && tool.OneLine(name) {
		return name
	}
	return strconv.Quote(name)
}
