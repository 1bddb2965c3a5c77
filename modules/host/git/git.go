// Package git holds the kind for a checkout of a repository.
package git

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/account"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

type spec struct {
	Repo  string        `json:"repo,omitempty"`
	Path  string        `json:"path"`
	State modules.State `json:"state,omitempty"`
	Ref   string        `json:"ref,omitempty"`
	User  string        `json:"user,omitempty"`
	Force bool          `json:"force,omitzero"`
}

type step struct {
	// Files makes the folder, or removes the checkout.
	Files fileplan.Step `json:"files"`
	Path  string        `json:"path"`
	UID   int           `json:"uid"`
	// Init, Origin and Target say whether to make the repository, to set its remote, and what to check out.
	Init   bool    `json:"init,omitzero"`
	Origin bool    `json:"origin,omitzero"`
	Target *target `json:"target,omitzero"`
}

type (
	item  = modules.Item[spec, step]
	batch = modules.Batch[spec, step]
)

// Kind is the git kind. It is a barrier, since a plan cannot see the files of a commit that has not been fetched.
func Kind(schema func() jsontext.Value) modules.Kind {
	return modules.Define(modules.Definition[spec, step]{
		Info:  modules.Info{Name: "git", Schema: schema, Batches: true, Prune: modules.PruneNames},
		Check: check, Plan: plan, Apply: apply, Export: export,
	})
}

// address is the repository, with a relative path taken from the state file's folder.
func address(it *item) string {
	if before, _, found := strings.Cut(it.Spec.Repo, ":"); filepath.IsAbs(it.Spec.Repo) || found && !strings.Contains(before, "/") {
		return it.Spec.Repo
	}
	return filepath.Join(it.Dir, it.Spec.Repo)
}

func check(it *item) modules.Checked {
	s, folder := &it.Spec, fileplan.Key(it.Spec.Path)
	// The folder itself is left for a `directory` to declare, with its mode.
	c := modules.Checked{Object: "git:" + s.Path, Absent: s.State.Absent(), Barrier: modules.Host, Provides: []string{folder}, Prefers: []string{folder, "package:git"}}
	switch {
	case s.Path == "/":
		c.Refuse("path", "the path is /, which is never managed")
	case c.Absent && slices.Contains(it.Blank, "path"):
		c.Refuse("path", "an expression left a part of the path empty, so it may not be the checkout that is meant")
	case s.Repo == "" && !c.Absent && !it.Waits("repo"):
		c.Refuse("path", `"repo" is required`)
	case strings.HasPrefix(s.Repo, "-") || strings.HasPrefix(s.Repo, "ext::") || !tool.OneLine(s.Repo):
		c.Refuse("repo", "the repository must be a URL or a path")
	case strings.HasPrefix(s.Ref, "-") || strings.ContainsAny(s.Ref, " \t~^:?*[\\") || strings.Contains(s.Ref, "..") || strings.Contains(s.Ref, "@{") || !tool.OneLine(s.Ref):
		c.Refuse("ref", "%q is not the name of a branch, a tag or a commit", s.Ref)
	}
	if s.User != "" && !c.Absent {
		c.Needs = []string{"user:" + s.User}
	}
	return c
}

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
	fetch := []string{"fetch", "--quiet", "--prune", "--no-write-fetch-head", remote, "+refs/heads/*:refs/remotes/origin/*"}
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
		_, err = c.run(ctx, "fetch", "--quiet", "--no-write-fetch-head", remote, t.Commit)
		commit = t.Commit
	}
	if err != nil {
		return err
	} else if commit == "" {
		return modules.Fail("ref", "the repository has no branch, tag or commit %q", t.Commit)
	}
	checkout := []string{"checkout", "--quiet", "--no-overwrite-ignore"}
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

// export describes the named checkouts: by their branch if they are level with it, and otherwise by their commit.
func export(ctx context.Context, env modules.Env, request modules.ExportRequest) (all []modules.Exported, err error) {
	if len(request.Names) == 0 {
		return nil, modules.ErrNoNames
	}
	p := fileplan.New(env)
	for _, name := range request.Names {
		path, err := filepath.Abs(name)
		if err != nil {
			return nil, err
		}
		place, err := p.Existing("path", path+"/.git", hostfs.Dir)
		if err != nil {
			return nil, err
		}
		c, err := open(ctx, p.Accounts, path, "", place.Node.UID)
		if err != nil {
			return nil, err
		}
		have, err := c.read(ctx)
		if err != nil || have.origin == "" || have.commit == "" {
			return nil, cmp.Or(err, errors.New(path+" has no commit, or no remote named origin"))
		}
		s := spec{Repo: public(have.origin), Path: path, Ref: have.commit}
		if place.Node.UID != os.Geteuid() {
			s.User = p.Accounts.Name(ctx, "user", place.Node.UID)
		}
		if c, err = open(ctx, p.Accounts, path, s.Repo, place.Node.UID); err != nil {
			return nil, err
		}
		// The commit describes it just as well if the remote cannot be reached.
		if upstream, err := c.resolve(ctx, cmp.Or(have.branch, have.commit)); err == nil && upstream.Commit == have.commit {
			s.Ref = cmp.Or(have.branch, have.commit)
		}
		all = append(all, modules.Exported{ID: path, Object: "git:" + path, Spec: modules.JSON(s)})
	}
	return all, nil
}
