package mount

import (
	"context"
	"path"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/fstab"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

// export describes the mounts at the named paths, or else those of /etc/fstab.
func (k kind) export(ctx context.Context, env modules.Env, request modules.ExportRequest) ([]modules.Exported, error) {
	r := k.newReader(ctx, env)
	table, err := r.file.Table()
	if err != nil {
		return nil, err
	}
	points := request.Names
	if len(points) == 0 {
		for _, e := range table.Entries {
			if !e.IsSwap() && path.IsAbs(e.Path) {
				points = append(points, path.Clean(e.Path))
			}
		}
	}
	return tool.ExportEach(request, tool.SortedSet(points), func(point string) (modules.Exported, error) {
		candidates, err := r.describe(table, path.Clean(point))
		for _, s := range candidates {
			it := &item{Resource: &modules.Resource{}, Spec: s}
			if check(it).Problems == nil && tool.IsSettled(r.plan(ctx, it)) {
				return modules.Exported{ID: s.Path, Object: keyOf(s.Path), Spec: modules.JSON(s)}, nil
			}
		}
		return modules.Exported{Note: point + " is not one mount, or has a password among its options"}, err
	})
}

// describe gives specs that may fit a mount point, the best first.
func (r *reader) describe(table *fstab.Table, point string) ([]spec, error) {
	entries := table.At(point)
	if entries != nil {
		e := entries[0]
		s := spec{Path: point, Source: e.Source, Type: e.Type, Options: fstab.SplitOptions(e.Options)}
		if e.Dump != 0 || e.Pass != 0 {
			s.Dump = &e.Dump
			s.Pass = &e.Pass
		}
		entryOnly := s
		entryOnly.Live = new(false)
		return []spec{s, entryOnly}, nil
	}
	mounts, err := r.mounts()
	if err != nil {
		return nil, err
	}
	live := mounts.at(point)
	if live == nil {
		return nil, nil
	}
	return []spec{{Path: point, Source: live.source, Type: live.fsType, Options: live.flags, Persistent: new(false)}}, nil
}
