package git

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
)

// update plans the way from a checkout as it is, or from none, to the declared ref.
func (d *draft) update(ctx context.Context, c *checkout, have state) error {
	want, err := d.wanted(ctx, c, have)
	if err != nil {
		return err
	}
	// A commit or a tag is satisfied by whichever branch is on it.
	moves := want.Commit != have.commit || want.Branch != "" && string(want.Branch) != have.branch
	d.showMove(have, want, moves)
	lost, err := d.localWork(ctx, c, have, want, moves)
	if err != nil {
		return err
	}
	if lost != nil && !moves && !d.Spec.Force {
		d.plan.Notice = "it has local " + lost[0] + ", which stay"
		lost = nil
	}
	if err := d.discard(lost); err != nil {
		return err
	}
	d.Step.Origin = public(have.origin) != public(address(d.item))
	d.Step.Moves = moves || lost != nil
	tagIsBehind := false
	if want.Tag != "" && !moves {
		tagged, err := c.commit(ctx, tagSpace+want.Tag)
		if err != nil {
			return err
		}
		tagIsBehind = tagged != want.Commit
	}
	if tagIsBehind {
		d.plan.Changes = append(d.plan.Changes, modules.Added("tag", want.Tag))
	}
	if d.Step.Moves || tagIsBehind {
		d.Step.Target = &want
	}
	if have.commit == "" {
		d.plan.Action = modules.Create
	} else if d.plan.Changes != nil {
		d.plan.Action = modules.Update
	}
	if isFull(want.Commit) {
		d.plan.Outputs = modules.Outputs{"commit": modules.JSON(want.Commit)}
	}
	lock := c.path + "/.git/index.lock"
	if _, err := os.Lstat(lock); err == nil && d.Step.Moves {
		return modules.Fail("path", "%s exists; if no git is at work there, one was killed, so remove that file", lock)
	}
	return nil
}

// wanted resolves the ref. An id may be short, or be that of a tag, so it is looked up here if it can be.
func (d *draft) wanted(ctx context.Context, c *checkout, have state) (target, error) {
	want, err := c.resolve(ctx, d.Spec.Ref)
	switch {
	case err != nil || have.commit == "":
	case strings.HasPrefix(have.commit, want.Commit):
		want.Commit = have.commit
	case want.Branch == "" && want.Tag == "":
		var commit string
		commit, err = c.commit(ctx, want.Commit)
		if commit != "" {
			want.Commit = commit
		}
	}
	return want, err
}

func (d *draft) showMove(have state, want target, moves bool) {
	show := func(field, from, to string) {
		from, to = printable(from), printable(to)
		switch isNew := have.commit == ""; {
		case to != "" && (from == "" || isNew):
			d.plan.Changes = append(d.plan.Changes, modules.Added(field, to))
		case from == to || isNew:
		case to != "":
			d.plan.Changes = append(d.plan.Changes, modules.Changed(field, from, to))
		default:
			d.plan.Changes = append(d.plan.Changes, modules.Removed(field, from))
		}
	}
	show("repo", public(have.origin), public(address(d.item)))
	if moves {
		show("branch", have.branch, string(want.Branch))
	}
	show("commit", have.commit, want.Commit)
}

// localWork words what checking out the target would destroy.
func (d *draft) localWork(ctx context.Context, c *checkout, have state, want target, moves bool) ([]string, error) {
	var lost []string
	edited := have.edited
	if d.Spec.Force { // otherwise a mode is carried along
		edited = slices.Concat(edited, have.lookalikes.withOtherMode())
	}
	if len(edited) > 0 {
		lost = append(lost, "changes to "+some(edited))
	}
	if !moves || have.commit == "" {
		return lost, nil
	}
	revisions := []string{"HEAD"}
	if want.Branch != "" {
		inTheWay, err := c.branchesInTheWay(ctx, string(want.Branch))
		if err != nil {
			return nil, err
		}
		revisions = append(revisions, branchSpace+string(want.Branch))
		for _, branch := range inTheWay {
			revisions = append(revisions, branchSpace+branch)
			d.plan.Changes = append(d.plan.Changes, modules.Removed("local branch", printable(branch)))
		}
	}
	kept, err := c.lastingTags(ctx, want.Tag)
	if err != nil {
		return nil, err
	}
	unpushed, err := c.unpushed(ctx, revisions, append(kept, want.Commit)...)
	if unpushed {
		lost = append(lost, "commits that the remote does not have")
	}
	return lost, err
}
