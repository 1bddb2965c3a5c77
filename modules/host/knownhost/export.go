package knownhost

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/authorizedkey"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/lists"
)

// export describes the servers of some files, each named by its path or its user, or else those of the system's file.
func (k kind) export(ctx context.Context, env modules.Env, request modules.ExportRequest) ([]modules.Exported, error) {
	view := k.system.View(env)
	names := request.Names
	if len(names) == 0 {
		names = []string{systemFile}
	}
	var all []modules.Exported
	for _, name := range names {
		file, path, err := findFile(ctx, view, name)
		if err != nil {
			return nil, err
		}
		place, err := view.Find("path", path)
		if err != nil {
			return nil, err
		}
		err = view.Inspect(func(files *fileplan.Draft) error {
			text, err := authorizedkey.ReadKeyFile(ctx, files, "path", place)
			all = append(all, describe(file, path, text, files.IsPrivate(place.Path, place.Node))...)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

// findFile gives the fields that name a file, and its path.
func findFile(ctx context.Context, view *tool.View, name string) (spec, string, error) {
	if name == systemFile {
		return spec{}, name, nil
	}
	if strings.Contains(name, "/") {
		path, err := filepath.Abs(name)
		return spec{Path: path}, path, err
	}
	owner, err := authorizedkey.FindOwner(ctx, view, name)
	if err != nil {
		return spec{}, "", err
	}
	if owner == nil {
		return spec{}, "", fmt.Errorf("there is no user %s; name a user, or the path of a file", name)
	}
	return spec{User: name}, owner.Path(userFile), nil
}

// describe gives a resource for each name, with all its keys, so that none is taken for an older one.
func describe(file spec, path, text string, isPrivate bool) []modules.Exported {
	keysByName := map[string][]string{}
	leftOut := 0
	for line := range strings.Lines(text) {
		e, isEntry := parseEntry(line)
		if !isEntry {
			continue
		}
		bare := entry{key: e.key}
		bare.key.Comment = ""
		key := strings.TrimSpace(e.marker + " " + bare.String())
		for name := range strings.SplitSeq(strings.ToLower(e.hosts), ",") {
			if isDeclarable(name) && !strings.Contains(e.hosts, "!") {
				keysByName[name] = lists.AppendNew(keysByName[name], key)
			} else {
				leftOut++
			}
		}
	}
	var all []modules.Exported
	for _, name := range lists.SortedKeys(keysByName) {
		s := file
		s.Name = []string{name}
		s.Key = keysByName[name]
		exported := modules.Exported{ID: name, Object: s.object(), Spec: modules.JSON(s), Whole: true}
		if isPrivate {
			exported.Private = []string{"key"}
		}
		all = append(all, exported)
	}
	if leftOut == 0 {
		return all
	}
	if all == nil {
		all = []modules.Exported{{}}
	}
	all[0].Note = fmt.Sprintf("The hashed names of %s, and its lists with exceptions, are left out (%d).", path, leftOut)
	return all
}

// isDeclarable reports whether a spec with a name means just that name.
func isDeclarable(name string) bool {
	s := spec{Name: []string{name}}
	names, _, err := s.parse()
	return err == nil && names[0] == name
}
