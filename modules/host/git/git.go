// Package git holds the kind for a checkout of a repository.
package git

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

//go:embed schemas.yaml
var schemaSource []byte

var schemas = modules.Schemas{Source: schemaSource}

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
	// Init, Origin, Target and Moves say whether to make the repository, to set its remote, what to fetch, and whether to check that out.
	Init   bool    `json:"init,omitzero"`
	Origin bool    `json:"origin,omitzero"`
	Target *target `json:"target,omitzero"`
	Moves  bool    `json:"moves,omitzero"`
}

type (
	item  = modules.Item[spec, step]
	batch = modules.Batch[spec, step]
)

// Kind is the git kind. It is a barrier, since a plan cannot see the files of a commit that has not been fetched.
func Kind() modules.Kind {
	return modules.Define(modules.Definition[spec, step]{
		Info:  modules.Info{Name: "git", Schema: schemas.Of("git"), Batches: true, Prune: modules.PruneNames},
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
		if err := checkPlainFiles(path); err != nil {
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
		upstream, err := c.resolve(ctx, cmp.Or(have.branch, have.commit))
		if err == nil && upstream.Commit == have.commit && upstream.Branch != "" && utf8.ValidString(have.branch) {
			s.Ref = have.branch
		}
		all = append(all, modules.Exported{ID: path, Object: "git:" + path, Spec: modules.JSON(s)})
	}
	return all, nil
}
