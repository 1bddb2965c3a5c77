package git

import (
	"context"
	"slices"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/account"
)

func apply(ctx context.Context, b batch) []modules.Result {
	return b.ApplyEach(ctx, func(ctx context.Context, it *item) (modules.Outputs, error) {
		if failure := fileplan.Apply(ctx, b.Env, []*modules.Resource{it.Resource}, []fileplan.Step{it.Step.Files})[0].Error; failure != nil {
			return nil, failure
		} else if it.Spec.State.Absent() {
			return nil, nil
		}
		c, err := open(ctx, &account.Directory{}, it.Step.Path, address(it), it.Step.UID)
		if err != nil {
			return nil, err
		}
		if err := prepare(ctx, c, it); err != nil || it.Step.Target == nil {
			return nil, err
		}
		if err := c.noteBranch(ctx); err != nil {
			return nil, err
		}
		commit, err := c.fetch(ctx, it.Step.Target)
		if err != nil || !it.Step.Moves {
			return nil, err
		}
		return nil, move(ctx, c, commit, it)
	})
}

// prepare makes the repository, not by cloning: a run that is cut short then leaves what the next one can go on with.
func prepare(ctx context.Context, c *checkout, it *item) error {
	var calls [][]string
	if it.Step.Init {
		format := "sha1"
		if len(it.Step.Target.Commit) == 64 {
			format = "sha256"
		}
		calls = append(calls, []string{"init", "--quiet", "--object-format=" + format})
	}
	if it.Step.Origin {
		calls = append(calls,
			[]string{"config", "--replace-all", "remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*"},
			[]string{"config", "--replace-all", "remote.origin.url", public(address(it))})
	}
	return c.runAll(ctx, calls)
}

// move checks out a commit that has been fetched.
func move(ctx context.Context, c *checkout, commit string, it *item) error {
	have, err := c.read(ctx)
	if err != nil {
		return err
	}
	var changed []string
	if have.commit != "" {
		changed, err = c.list(ctx, "diff-tree", "-r", "-z", "--name-only", "--no-renames", have.commit, commit)
		if err != nil {
			return err
		}
	}
	var before map[string]string
	if slices.ContainsFunc(changed, isAttributesFile) {
		before, err = c.conversions(ctx)
		if err != nil {
			return err
		}
	}
	if it.Spec.Force {
		have.edited = nil
		err = switchTo(ctx, c, commit, it.Step.Target, "--force")
	} else {
		err = c.pastLookalikes(ctx, have.lookalikes, changed, func() error {
			return switchTo(ctx, c, commit, it.Step.Target, "--no-overwrite-ignore")
		})
	}
	if err != nil || before == nil {
		return err
	}
	// git leaves a file as the old attributes made it, which the new ones would take for an edit.
	return c.convertAgain(ctx, before, have.edited)
}

func switchTo(ctx context.Context, c *checkout, commit string, t *target, option string) error {
	checkout := []string{"checkout", "--quiet", "--no-recurse-submodules", option}
	detach := slices.Concat(checkout, []string{"--detach", commit})
	placed := []string{"update-ref", placedRef, commit}
	branch := string(t.Branch)
	if branch == "" {
		return c.runAll(ctx, [][]string{detach, placed})
	}
	inTheWay, err := c.branchesInTheWay(ctx, branch)
	if err != nil {
		return err
	}
	var calls [][]string
	if inTheWay != nil {
		calls = [][]string{detach, placed, append([]string{"branch", "--quiet", "--delete", "--force", "--"}, inTheWay...)}
	}
	return c.runAll(ctx, append(calls,
		slices.Concat(checkout, []string{"-B", branch, commit}),
		placed,
		[]string{"config", "branch." + branch + ".remote", "origin"},
		[]string{"config", "branch." + branch + ".merge", "refs/heads/" + branch},
	))
}
