package dnfrepository

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/packages"
	"github.com/trueup-dev/trueup/modules/host/packages/dnf"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

// export describes the named repositories, or else all. One that it cannot describe gets a note, or fails if it is named.
func (k kind) export(ctx context.Context, env modules.Env, request modules.ExportRequest) ([]modules.Exported, error) {
	all, err := k.survey(ctx, env)
	if err != nil {
		return nil, err
	}
	describe := func(id string) (modules.Exported, error) { return k.describe(all, id), nil }
	if len(request.Names) > 0 {
		return tool.ExportEach(request, request.Names, describe)
	}
	exported, err := tool.ExportEach(request, all.ids, describe)
	for _, file := range all.unread {
		exported = append(exported, modules.Exported{Note: file + " cannot be read"})
	}
	return exported, err
}

func (k kind) describe(all *survey, id string) modules.Exported {
	home := all.homes[id]
	if home == "" {
		return modules.Exported{Note: fmt.Sprintf("no file in %s defines the repository %s", dnf.RepositoriesDir, id)}
	}
	s := &spec{Name: id, File: strings.TrimSuffix(path.Base(home), ".repo")}
	if !s.fillFrom(all.sections[id], impliedValues(id, all.main)) {
		return modules.Exported{Note: fmt.Sprintf("dnf_repository cannot describe %s as it is in %s; export that as a `file`", id, home)}
	}
	k.inlineOwnKey(s)
	exported := modules.Exported{ID: id, Object: fileplan.Key(home), Private: s.secretFields()}
	exported.Whole = exported.Private != nil
	info, err := k.system.Stat(home)
	isExposed := exported.Whole && err == nil && info.Mode()&0o004 != 0
	if isExposed {
		exported.Note = home + " holds credentials that everyone can read, so an apply makes it private"
	}
	if s.File == id {
		s.File = ""
	}
	exported.Spec = modules.JSON(s)
	return exported
}

var plainName = tool.Pattern(`^[A-Za-z0-9_][A-Za-z0-9_.:-]{0,199}$`)

// fillFrom fills in the spec from its section, and reports whether it then says all that the section does.
func (s *spec) fillFrom(section dnf.Section, implied map[string]string) bool {
	for _, key := range []string{"enabled", "gpgcheck"} {
		if implied[key] == "0" {
			one, _ := s.settingOf(key)
			one.set("0")
		}
	}
	s.Options = map[string]string{}
	seen := map[string]bool{}
	for _, option := range section.Options {
		key := canonicalKey(option.Key)
		one, hasField := s.settingOf(key)
		if !hasField {
			s.Options[key] = normalise(key, option.Value)
		}
		isLost := hasField && (option.Value == "" || !one.set(option.Value))
		if isLost || seen[key] {
			return false
		}
		seen[key] = true
	}
	var c modules.Checked
	checkSettings(&c, s)
	return s.defines() && c.Problems == nil && plainName().MatchString(s.Name) && plainName().MatchString(s.File)
}

// inlineOwnKey puts the text of the repository's own key in place of its address.
func (k kind) inlineOwnKey(s *spec) {
	if len(s.GPGKey) == 0 || s.GPGKey[0] != s.keyURL() {
		return
	}
	key, err := k.system.ReadFile(s.keyPath())
	if err == nil && packages.IsArmoured(string(key)) {
		s.Key = string(key)
		s.GPGKey = s.GPGKey[1:]
	}
}

func (s *spec) secretFields() []string {
	var fields []string
	for _, option := range slices.DeleteFunc(s.declared(), func(option dnf.Option) bool { return !isSecret(option) }) {
		one, hasField := s.settingOf(option.Key)
		if hasField {
			fields = append(fields, one.field())
		} else {
			fields = append(fields, "options."+option.Key)
		}
	}
	return fields
}
