package git

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"unicode/utf8"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// export describes the named checkouts.
func (k kind) export(ctx context.Context, env modules.Env, request modules.ExportRequest) ([]modules.Exported, error) {
	if len(request.Names) == 0 {
		return nil, modules.ErrNoNames
	}
	view := k.system.View(env)
	var all []modules.Exported
	for _, name := range request.Names {
		path, err := filepath.Abs(name)
		if err != nil {
			return nil, err
		}
		s, err := describeCheckout(ctx, view, k.system.Path(path))
		if err != nil {
			return nil, err
		}
		all = append(all, modules.Exported{ID: path, Object: keySpace + path, Spec: modules.JSON(s)})
	}
	return all, nil
}

func describeCheckout(ctx context.Context, view *tool.View, path string) (*spec, error) {
	gitDir, err := view.Planner.Existing("path", path+"/.git", hostfs.Dir)
	if err != nil {
		return nil, err
	}
	if err := checkPlainFiles(path); err != nil {
		return nil, err
	}
	uid := gitDir.Node.UID
	c, err := openCheckout(ctx, view, path, "", uid)
	if err != nil {
		return nil, err
	}
	have, err := c.readState(ctx)
	if err != nil {
		return nil, err
	}
	if have.origin == "" || have.commit == "" {
		return nil, errors.New(path + " has no commit, or no remote named origin")
	}
	s := &spec{Repo: withoutCredentials(have.origin), Path: path, Ref: have.commit}
	if uid != os.Geteuid() {
		s.User = view.Accounts.Name(ctx, "user", uid)
	}
	withRemote, err := openCheckout(ctx, view, path, s.Repo, uid)
	if err != nil {
		return nil, err
	}
	if withRemote.isLevelWithBranch(ctx, have) && utf8.ValidString(have.branch) {
		s.Ref = have.branch
	}
	return s, nil
}

// isLevelWithBranch reports whether the checkout is at the tip of the remote's branch of the same name.
// If the remote cannot be reached it is not, and its commit describes it just as well.
func (c *checkout) isLevelWithBranch(ctx context.Context, have state) bool {
	upstream, err := c.resolve(ctx, cmp.Or(have.branch, have.commit))
	return err == nil && upstream.Branch != "" && upstream.Commit == have.commit
}
