package git

import (
	"context"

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
		if err == nil {
			err = prepare(ctx, c, it)
		}
		if err == nil && it.Step.Target != nil {
			err = move(ctx, c, it.Step.Target, it.Spec.Force)
		}
		return nil, err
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

func (c *checkout) runAll(ctx context.Context, calls [][]string) error {
	for _, args := range calls {
		if _, err := c.run(ctx, args...); err != nil {
			return err
		}
	}
	return nil
}

func move(ctx context.Context, c *checkout, t *target, force bool) error {
	fetch := []string{"fetch", "--quiet", "--prune", "--no-recurse-submodules", "--no-write-fetch-head", remote, "+refs/heads/*:refs/remotes/origin/*"}
	if t.Tag != "" {
		fetch = append(fetch, "+refs/tags/"+t.Tag+":refs/tags/"+t.Tag)
	}
	commit, err := c.commit(ctx, t.Commit)
	if err == nil && (commit == "" || t.Branch+t.Tag != "") {
		if _, err = c.run(ctx, fetch...); err == nil {
			commit, err = c.commit(ctx, t.Commit)
		}
	}
	if err == nil && commit == "" && isFull(t.Commit) { // it is on no branch
		_, err = c.run(ctx, "fetch", "--quiet", "--no-recurse-submodules", "--no-write-fetch-head", remote, t.Commit)
		commit = t.Commit
	}
	if err != nil {
		return err
	} else if commit == "" {
		return modules.Fail("ref", "the repository has no branch, tag or commit %q", t.Commit)
	}
	checkout := []string{"checkout", "--quiet", "--no-overwrite-ignore", "--no-recurse-submodules"}
	if force {
		checkout[2] = "--force"
	}
	calls := [][]string{append(checkout, "--detach", commit)}
	if t.Branch != "" {
		calls = [][]string{
			append(checkout, "-B", t.Branch, commit),
			{"config", "branch." + t.Branch + ".remote", "origin"}, {"config", "branch." + t.Branch + ".merge", "refs/heads/" + t.Branch},
		}
	}
	return c.runAll(ctx, append(calls, []string{"update-ref", placedRef, commit}))
}
