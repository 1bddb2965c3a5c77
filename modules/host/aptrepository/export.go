package aptrepository

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/packages"
	"github.com/trueup-dev/trueup/modules/host/packages/apt"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

// export describes the named repositories, or else all. A file that it cannot describe gets a note, or fails if it is named.
func (k kind) export(_ context.Context, _ modules.Env, request modules.ExportRequest) ([]modules.Exported, error) {
	if len(request.Names) > 0 {
		return tool.ExportEach(request, request.Names, k.exportRepository)
	}
	var names []string
	for _, path := range sourceFiles(k.system, ".sources") {
		names = append(names, strings.TrimSuffix(filepath.Base(path), ".sources"))
	}
	repositories, err := tool.ExportEach(request, names, k.exportRepository)
	if err != nil {
		return nil, err
	}
	return append(k.noteOneLineFiles(), repositories...), nil
}

// noteOneLineFiles names the files that hold sources in the format that this kind does not write.
func (k kind) noteOneLineFiles() []modules.Exported {
	var notes []modules.Exported
	for _, path := range append(sourceFiles(k.system, ".list"), apt.SourcesFile) {
		data, _ := k.system.ReadFile(path) // A file that cannot be read could not be exported either.
		if parseSources(path, string(data)) != nil {
			notes = append(notes, modules.Exported{Note: path + " is in the one-line format; export it as a `file`"})
		}
	}
	return notes
}

func (k kind) exportRepository(name string) (modules.Exported, error) {
	s := &spec{Name: name}
	data, err := k.system.ReadFile(s.path())
	if err != nil {
		return modules.Exported{}, err
	}
	if !s.fillFrom(string(data)) {
		note := s.path() + " holds several sources, or options that apt_repository does not have; export it as a `file`"
		return modules.Exported{Note: note}, nil
	}
	k.inlineOwnKey(s)
	exported := modules.Exported{ID: name, Object: fileplan.Key(s.path()), Spec: modules.JSON(s)}
	if s.hasPassword() {
		exported.Private = []string{"uris"}
		exported.Whole = true
	}
	return exported, nil
}

// fillFrom fills in the spec from the text of its file, and reports whether it then says all that the file does.
func (s *spec) fillFrom(text string) bool {
	stanzas := apt.ParseStanzas(text)
	if len(stanzas) != 1 {
		return false
	}
	stanza := stanzas[0]
	s.Types = strings.Fields(stanza["types"])
	s.URIs = strings.Fields(stanza["uris"])
	s.Suites = strings.Fields(stanza["suites"])
	s.Components = strings.Fields(stanza["components"])
	s.Architectures = strings.Fields(stanza["architectures"])
	s.SignedBy = stanza["signed-by"]
	s.Trusted = stanza["trusted"] == "yes"
	// Signed-By may also hold fingerprints, several paths or a whole key.
	isOnePath := filepath.IsAbs(s.SignedBy) && !strings.ContainsAny(s.SignedBy, " ,\n")
	if s.SignedBy != "" && !isOnePath {
		return false
	}
	return sameSources(text, s.render(s.SignedBy))
}

// inlineOwnKey puts the text of the key in place of `signed_by`, if that is the repository's own armoured keyring.
func (k kind) inlineOwnKey(s *spec) {
	if s.SignedBy != s.armouredKeyring() {
		return
	}
	key, err := k.system.ReadFile(s.SignedBy)
	if err == nil && packages.IsArmoured(string(key)) {
		s.Key = string(key)
		s.SignedBy = ""
	}
}
