package aptrepository

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/packages/apt"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

// exportRepositories notes the files that the kind cannot describe, or fails if they are named.
func exportRepositories(_ context.Context, _ modules.Env, request modules.ExportRequest) (all []modules.Exported, err error) {
	names := request.Names
	if len(names) == 0 {
		for _, path := range sourceFiles(".sources") {
			names = append(names, strings.TrimSuffix(filepath.Base(path), ".sources"))
		}
		for _, path := range append(sourceFiles(".list"), apt.SourcesFile) {
			if data, _ := tool.ReadFile(path); parseSources(path, string(data)) != nil { // one that cannot be read cannot be exported
				all = append(all, modules.Exported{Note: path + " is in the one-line format; export it as a `file`"})
			}
		}
	}
	for _, name := range names {
		r := &repository{Name: name}
		data, err := tool.ReadFile(r.path())
		if err != nil {
			return nil, err
		}
		if !r.adopt(string(data)) {
			note := r.path() + " holds several sources, or options that apt_repository does not have; export it as a `file`"
			if len(request.Names) > 0 {
				return nil, errors.New(note)
			}
			all = append(all, modules.Exported{Note: note})
			continue
		}
		out := modules.Exported{ID: name, Object: fileplan.Key(r.path()), Spec: modules.JSON(r)}
		if r.hasPassword() {
			out.Private, out.Whole = []string{"uris"}, true
		}
		all = append(all, out)
	}
	return all, nil
}

// adopt fills in the spec from its file, and reports whether it then says all that the file does.
func (r *repository) adopt(text string) bool {
	found := apt.Stanzas(text)
	if len(found) != 1 {
		return false
	}
	for field, list := range r.lists() {
		*list = strings.Fields(found[0][strings.ToLower(field)])
	}
	keyring := found[0]["signed-by"]
	r.SignedBy, r.Trusted = keyring, found[0]["trusted"] == "yes"
	if armoured, _ := r.keyrings(); keyring == armoured {
		if key, err := tool.ReadFile(keyring); err == nil && strings.Contains(string(key), armour) {
			r.Key, r.SignedBy = string(key), ""
		}
	}
	return (keyring == "" || filepath.IsAbs(keyring) && !strings.ContainsAny(keyring, " ,\n")) && sameSources(text, r.render(keyring))
}
