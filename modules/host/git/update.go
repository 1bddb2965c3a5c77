package git

import (
	"context"
	"os"
	"strings"

	"github.com/trueup-dev/trueup/modules"
)

// planUpdate plans the way from a checkout as it is, or from none, to the declared ref.
func (d *draft) planUpdate(ctx context.Context) error {
	want, err := d.resolveRef(ctx)
	if err != nil {
		return err
	}
	// A commit or a tag is satisfied by whichever branch is on it.
	changesBranch := want.Branch != "" && string(want.Branch) != d.have.branch
	headMoves := want.Commit != d.have.commit || changesBranch

	haveOrigin := withoutCredentials(d.have.origin)
	wantOrigin := withoutCredentials(repoAddress(d.item))
	d.Step.SetsOrigin = haveOrigin != wantOrigin
	d.showField("repo", haveOrigin, wantOrigin)
	if headMoves {
		d.showField("branch", d.have.branch, string(want.Branch))
	}
	d.showField("commit", d.have.commit, want.Commit)

	if err := d.planCheckOut(ctx, want, headMoves); err != nil {
		return err
	}
	if !headMoves {
		if err := d.planTag(ctx, want); err != nil {
			return err
		}
	}
	switch {
	case d.have.isNew():
		d.plan.Action = modules.Create
	case d.plan.Changes != nil:
		d.plan.Action = modules.Update
	}
	if isFullID(want.Commit) {
		d.plan.Outputs = modules.Outputs{"commit": modules.JSON(want.Commit)}
	}
	return nil
}

// resolveRef finds what the ref names. An id may be short, or be that of a tag, so it is looked up locally if it can be.
func (d *draft) resolveRef(ctx context.Context) (target, error) {
	want, err := d.checkout.resolve(ctx, d.Spec.Ref)
	if err != nil || d.have.isNew() {
		return want, err
	}
	if strings.HasPrefix(d.have.commit, want.Commit) {
		want.Commit = d.have.commit
		return want, nil
	}
	if !want.isPinned() {
		return want, nil
	}
	commit, err := d.checkout.commitOf(ctx, want.Commit)
	if err != nil {
		return target{}, err
	}
	if commit != "" {
		want.Commit = commit
	}
	return want, nil
}

// showField lists a field if it differs. All of a new checkout's fields count as added.
func (d *draft) showField(field, from, to string) {
	if d.have.isNew() {
		from = ""
	}
	switch {
	case from == to:
	case from == "":
		d.show(modules.Added(field, printable(to)))
	case to == "":
		d.show(modules.Removed(field, printable(from)))
	default:
		d.show(modules.Changed(field, printable(from), printable(to)))
	}
}

// planCheckOut plans a checkout of the target if HEAD is to move, or if `force` has local changes to discard.
func (d *draft) planCheckOut(ctx context.Context, want target, headMoves bool) error {
	lost := d.editsLostByCheckOut()
	if !headMoves && lost == nil {
		return nil
	}
	if !headMoves && !d.Spec.Force {
		d.plan.Notice = "it has local " + lost[0] + ", which stay"
		return nil
	}
	if headMoves && !d.have.isNew() {
		losesCommits, err := d.planLeavingBranches(ctx, want)
		if err != nil {
			return err
		}
		if losesCommits {
			lost = append(lost, unpushedCommits)
		}
	}
	if err := d.planDiscard(lost); err != nil {
		return err
	}
	d.Step.Target = &want
	d.Step.ChecksOut = true
	return d.checkNotLocked()
}

func (d *draft) checkNotLocked() error {
	lock := d.Step.Path + "/.git/index.lock"
	if _, err := os.Lstat(lock); err == nil {
		return modules.Fail("path", "%s exists; if no git is at work there, one was killed, so remove that file", lock)
	}
	return nil
}

// planTag plans the fetch of a declared tag that is not here yet, though its commit is checked out.
func (d *draft) planTag(ctx context.Context, want target) error {
	if want.Tag == "" {
		return nil
	}
	tagged, err := d.checkout.commitOf(ctx, tagPrefix+want.Tag)
	if err != nil {
		return err
	}
	if tagged != want.Commit {
		d.show(modules.Added("tag", want.Tag))
		d.Step.Target = &want
	}
	return nil
}
