package swap

import (
	"context"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/fstab"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

// export describes the named areas, or else those of /etc/fstab.
func (k kind) export(ctx context.Context, env modules.Env, request modules.ExportRequest) ([]modules.Exported, error) {
	r := k.newReader(ctx, env)
	table, err := r.file.Table()
	if err != nil {
		return nil, err
	}
	sources := request.Names
	if len(sources) == 0 {
		for _, e := range swapEntries(table) {
			sources = append(sources, e.Source)
		}
	}
	return tool.ExportEach(request, tool.SortedSet(sources), func(source string) (modules.Exported, error) {
		s, err := r.describe(source)
		it := &item{Resource: &modules.Resource{}, Spec: s}
		if err != nil || check(it).Problems != nil || !tool.IsSettled(r.plan(ctx, it)) {
			return modules.Exported{Note: source + " is not swap that only root can read"}, err
		}
		return modules.Exported{ID: source, Object: s.key(), Spec: modules.JSON(s)}, nil
	})
}

func (r *reader) describe(source string) (spec, error) {
	s := spec{Path: source}
	real, err := r.realPath(source)
	if err != nil {
		return s, err
	}
	listed, err := r.listed()
	if err != nil {
		return s, err
	}
	if entries, ok := listed[real]; ok {
		s.Options = fstab.SplitOptions(entries[0].Options)
	} else {
		s.Persistent = new(false)
	}
	info, err := r.view.System.Stat(real)
	if err == nil && info.Mode().IsRegular() && !s.isDevice() && tool.ParseSize(tool.SizeText(info.Size())) == info.Size() {
		s.Size = tool.SizeText(info.Size())
	}
	active, err := r.active()
	if _, ok := active[real]; !ok {
		s.Active = new(false)
	}
	return s, err
}
