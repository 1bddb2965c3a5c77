package git

import (
	"context"
	"slices"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
)

func (k kind) apply(ctx context.Context, b batch) []modules.Result {
	return b.ApplyEach(ctx, func(ctx context.Context, it *item) (modules.Outputs, error) {
		return nil, k.applyCheckout(ctx, b.Env, it)
	})
}

func (k kind) applyCheckout(ctx context.Context, env modules.Env, it *item) error {
	s := &it.Step
	results := fileplan.Apply(ctx, env, []*modules.Resource{it.Resource}, []fileplan.Step{s.Files})
	if results[0].Error != nil {
		return results[0].Error
	}
	if it.Spec.State.Absent() {
		return nil
	}
	repo := repoAddress(it)
	c, err := openCheckout(ctx, k.system.View(env), s.Path, repo, s.UID)
	if err != nil {
		return err
	}
	if s.Init {
		if err := c.initialize(ctx, s.Target.Commit); err != nil {
			return err
		}
	}
	if s.SetsOrigin {
		if err := c.setOrigin(ctx, withoutCredentials(repo)); err != nil {
			return err
		}
	}
	if s.Target == nil {
		return nil
	}
	if err := c.recordCleanBranch(ctx); err != nil {
		return err
	}
	commit, err := c.fetch(ctx, s.Target)
	if err != nil || !s.ChecksOut {
		return err
	}
	return c.checkOut(ctx, commit, string(s.Target.Branch), it.Spec.Force)
}

// initialize makes an empty repository that can hold a commit. It does not clone,
// so that a run that is cut short leaves what the next one can go on with.
func (c *checkout) initialize(ctx context.Context, commit string) error {
	format := "sha1"
	if len(commit) == sha256Digits {
		format = "sha256"
	}
	_, err := c.run(ctx, "init", "--quiet", "--object-format="+format)
	return err
}

func (c *checkout) setOrigin(ctx context.Context, url string) error {
	return c.runAll(ctx,
		[]string{"config", "--replace-all", "remote.origin.fetch", branchRefspec},
		[]string{"config", "--replace-all", "remote.origin.url", url},
	)
}

// checkOut moves to a commit that has been fetched: on a branch, or detached if that is empty.
func (c *checkout) checkOut(ctx context.Context, commit, branch string, force bool) error {
	have, err := c.readState(ctx)
	if err != nil {
		return err
	}
	changed, err := c.changedFiles(ctx, have, commit)
	if err != nil {
		return err
	}
	changesAttributes := slices.ContainsFunc(changed, isAttributesFile)
	var oldConversions map[string]string
	if changesAttributes {
		oldConversions, err = c.conversions(ctx)
		if err != nil {
			return err
		}
	}
	var keptEdits []string
	if force {
		err = c.switchTo(ctx, commit, branch, "--force")
	} else {
		keptEdits = have.edited
		err = c.replacingUnedited(ctx, have.unedited, changed, func() error {
			return c.switchTo(ctx, commit, branch, "--no-overwrite-ignore")
		})
	}
	if err != nil || !changesAttributes {
		return err
	}
	// git leaves a file as the old attributes made it, which the new ones would take for an edit.
	return c.convertAgain(ctx, oldConversions, keptEdits)
}

// changedFiles lists the files that differ between HEAD and a commit.
func (c *checkout) changedFiles(ctx context.Context, have state, commit string) ([]string, error) {
	if have.isNew() {
		return nil, nil
	}
	return c.list(ctx, "diff-tree", "-r", "-z", "--name-only", "--no-renames", have.commit, commit)
}

// switchTo runs `git checkout` with one more option, and records the commit as one that trueup has checked out.
func (c *checkout) switchTo(ctx context.Context, commit, branch, option string) error {
	checkout := []string{"checkout", "--quiet", "--no-recurse-submodules", option}
	detach := slices.Concat(checkout, []string{"--detach", commit})
	record := []string{"update-ref", lastCheckoutRef, commit}
	if branch == "" {
		return c.runAll(ctx, detach, record)
	}
	inTheWay, err := c.branchesInTheWay(ctx, branch)
	if err != nil {
		return err
	}
	if inTheWay != nil {
		// One of them may be the current branch, which cannot be deleted.
		deleteThem := append([]string{"branch", "--quiet", "--delete", "--force", "--"}, inTheWay...)
		if err := c.runAll(ctx, detach, record, deleteThem); err != nil {
			return err
		}
	}
	return c.runAll(ctx,
		slices.Concat(checkout, []string{"-B", branch, commit}),
		record,
		[]string{"config", "branch." + branch + ".remote", "origin"},
		[]string{"config", "branch." + branch + ".merge", branchPrefix + branch},
	)
}
