package aptrepository

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/packages/apt"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// refuseConflicts fails the plans that would leave apt unable to read its sources, and so to install anything.
// Each plan is that of the draft at the same position.
func refuseConflicts(ctx context.Context, view *tool.View, drafts []draft, plans []modules.Plan) error {
	var changing []int
	for i, plan := range plans {
		if plan.Action.Works() {
			changing = append(changing, i)
		}
	}
	if changing == nil {
		return nil
	}
	byFile, err := readSources(ctx, view)
	if err != nil {
		return err
	}
	for _, i := range changing {
		d := &drafts[i]
		byFile[d.Spec.path()] = d.Spec.sources(d.keyring)
	}
	for _, i := range changing {
		if err := checkConflicts(byFile, drafts[i].Spec.path()); err != nil {
			plans[i] = modules.Plan{Error: modules.AsFailure(err)}
		}
	}
	return nil
}

// checkConflicts fails if a source in one file disagrees with a source in another.
func checkConflicts(byFile map[string][]source, ownFile string) error {
	for _, file := range slices.Sorted(maps.Keys(byFile)) {
		for _, other := range byFile[file] {
			for _, own := range byFile[ownFile] {
				option := conflictingOption(own, other)
				if option != "" {
					return modules.Fail("uris", "%s has the same address and suite with another %s, "+
						"over which apt would refuse all its sources; make the two agree, "+
						"or remove that one in a resource that this one `requires`", file, option)
				}
			}
		}
	}
	return nil
}

// conflictingOption names an option on which two mentions of one source disagree, or is empty.
// The mention that apt reads first sets the option, and if it leaves that out the second is free to.
func conflictingOption(a, b source) string {
	if a.file == b.file || a.suite != b.suite || a.location() != b.location() {
		return ""
	}
	first, second := a, b
	if a.file > b.file {
		first, second = b, a
	}
	switch {
	case first.signedBy != "" && first.signedBy != second.signedBy:
		return "key"
	case first.trusted != "" && first.trusted != second.trusted:
		return "`trusted`"
	}
	return ""
}

// readSources gives the machine's sources by file, as pending work would leave them.
// It passes over a file that this user may not read.
func readSources(ctx context.Context, view *tool.View) (map[string][]source, error) {
	dir, err := view.Find("name", apt.SourcesDir)
	if err != nil {
		return nil, err
	}
	paths := []string{apt.SourcesFile}
	err = view.Children(dir, func(name string, _ *hostfs.Place) error {
		extension := filepath.Ext(name)
		if extension == ".list" || extension == ".sources" {
			paths = append(paths, apt.SourcesDir+"/"+name)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	byFile := map[string][]source{}
	for _, path := range paths {
		text, err := view.Text(ctx, path)
		if err != nil && !errors.Is(err, fs.ErrPermission) {
			return nil, err
		}
		byFile[path] = parseSources(path, text)
	}
	return byFile, nil
}
