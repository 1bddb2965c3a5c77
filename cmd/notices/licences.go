package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	// licenceName matches such as LICENSE, LICENSE.txt, LICENSE-MIT, MIT-LICENSE and COPYING.
	licenceName = regexp.MustCompile(`(?i)(^|[-_.])((un)?licen[cs]es?|copying)($|[-_.])`)
	// noticeName matches what must go along with a licence, and cannot stand in for one.
	noticeName = regexp.MustCompile(`(?i)(^|[-_.])(notices?|patents|copyright|attrib|attributions?)($|[-_.])`)
	// codeName matches programs that only have such a name, as notice_response.go does.
	codeName = regexp.MustCompile(`\.(go|s|c|h|sh|py|proto)$`)
)

// topDoesNotApply lists the modules whose top licence is for code that must not be linked: LXD's is the AGPL.
// It is left out, so each linked package needs a licence nearer to it.
var topDoesNotApply = []string{"github.com/canonical/lxd"}

// generatedFrom names, for a package, a folder that is not linked but has the licence of data that the package holds.
var generatedFrom = map[string]string{
	"github.com/dlclark/regexp2/v2/syntax": "internal/unicodegen",
}

// legalFile is a licence or a notice.
type legalFile struct {
	// path starts at the top of the module.
	path, text string
	isLicence  bool
}

// legalFiles gives those that apply to the linked packages, in the order of their paths. It fails if a package has no licence.
func (m *module) legalFiles() ([]legalFile, error) {
	byFolder := map[string][]legalFile{}
	for _, linked := range m.linked {
		isLicensed := false
		for _, folder := range m.governing(linked) {
			if _, isRead := byFolder[folder]; !isRead {
				files, err := m.legalFilesIn(folder)
				if err != nil {
					return nil, fmt.Errorf("%s %s: %w", m.path, m.version, err)
				}
				byFolder[folder] = files
			}
			isLicensed = isLicensed || slices.ContainsFunc(byFolder[folder], func(f legalFile) bool { return f.isLicence })
		}
		if !isLicensed {
			return nil, fmt.Errorf("%s %s: no licence text applies to the linked package %s, so it cannot be released; do without it, or take a version that has one",
				m.path, m.version, filepath.Join(m.path, linked))
		}
	}
	var all []legalFile
	for _, folder := range slices.Sorted(maps.Keys(byFolder)) {
		all = append(all, byFolder[folder]...)
	}
	return all, nil
}

// governing lists the folders whose licences may apply to a linked one: itself, and those above it.
func (m *module) governing(linked string) []string {
	var folders []string
	for folder := linked; folder != "."; folder = filepath.Dir(folder) {
		folders = append(folders, folder)
	}
	if !slices.Contains(topDoesNotApply, m.path) {
		folders = append(folders, ".")
	}
	if origin, ok := generatedFrom[filepath.Join(m.path, linked)]; ok {
		folders = append(folders, origin)
	}
	return folders
}

// legalFilesIn reads those of one folder, and of a LICENSES folder in it. An empty file counts as none.
func (m *module) legalFilesIn(folder string) ([]legalFile, error) {
	entries, err := os.ReadDir(filepath.Join(m.dir, folder))
	if err != nil {
		return nil, err
	}
	var files []legalFile
	for _, entry := range entries {
		name := entry.Name()
		path := filepath.Join(folder, name)
		if entry.IsDir() && name == "LICENSES" {
			inside, err := m.legalFilesIn(path)
			if err != nil {
				return nil, err
			}
			files = append(files, inside...)
		}
		isLicence := licenceName.MatchString(name) || filepath.Base(folder) == "LICENSES"
		isLegal := isLicence || noticeName.MatchString(name)
		if entry.IsDir() || !isLegal || codeName.MatchString(name) {
			continue
		}
		text, err := os.ReadFile(filepath.Join(m.dir, path))
		if err != nil {
			return nil, err
		}
		if strings.TrimSpace(string(text)) != "" {
			files = append(files, legalFile{path: path, text: string(text), isLicence: isLicence})
		}
	}
	return files, nil
}
