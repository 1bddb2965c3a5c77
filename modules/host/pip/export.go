package pip

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

// export describes, with their versions, the packages of the named environments, or else those that pip has given the system.
func (k kind) export(ctx context.Context, env modules.Env, request modules.ExportRequest) ([]modules.Exported, error) {
	view := k.system.View(env)
	if len(request.Names) > 0 {
		return tool.ExportEach(request, request.Names, func(folder string) (modules.Exported, error) { return describe(ctx, view, folder) })
	}
	exported, err := describe(ctx, view, "")
	if exported.Spec == nil {
		return nil, err
	}
	return []modules.Exported{exported}, err
}

func describe(ctx context.Context, view *tool.View, folder string) (modules.Exported, error) {
	nothing := modules.Exported{Note: folder + " is not the absolute path of a virtual environment that has packages"}
	s := spec{Virtualenv: folder}
	if folder != "" {
		place, err := view.Find("", path.Join("/", folder))
		if err != nil || place.Node == nil || !path.IsAbs(folder) {
			return nothing, err
		}
		s.Virtualenv = path.Clean(folder)
		if place.Node.UID != os.Geteuid() {
			s.User = view.Accounts.Name(ctx, "user", place.Node.UID)
		}
	}
	live, err := readEnvironment(ctx, view, &s)
	if err != nil {
		return nothing, err
	}
	for _, name := range slices.Sorted(maps.Keys(live.packages)) {
		found := live.packages[name]
		if found.IsForeign {
			continue
		}
		if parseVersion(found.Version).release != nil {
			name += "==" + found.Version
		}
		s.Name = append(s.Name, name)
	}
	if s.Name == nil {
		return nothing, nil
	}
	first, _, _ := strings.Cut(s.Name[0], "==")
	id := "pip-" + path.Base(cmp.Or(s.Virtualenv, "system"))
	return modules.Exported{ID: id, Object: s.keyOf(first), Spec: modules.JSON(s)}, nil
}
