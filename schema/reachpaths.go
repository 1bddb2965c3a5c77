package schema

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// This file turns the paths that the survey meets into the files that they may mean.

// find notes a file that a spelling means.
func (s *surveyor) find(path, spelling string) {
	s.found[path] = s.found[path] || !strings.Contains(spelling, anyText)
}

// programs takes the files that a command names.
func (s *surveyor) programs(at site, words []string) {
	for _, name := range slices.DeleteFunc(namedFiles(words), isOpen) {
		for _, path := range matches(at.file, name) {
			if isRegular(path) {
				s.find(path, name)
			}
		}
	}
}

// take adds the files that a path may mean.
func (s *surveyor) take(at site, n *yaml.Node) []string {
	if isNull(n) {
		return nil
	}
	return s.takeAll(at, n, s.spellings(at, n.Value, 0))
}

func (s *surveyor) takeAll(at site, n *yaml.Node, spellings []string) (paths []string) {
	patterns := s.patterns(at, n, spellings)
	for _, pattern := range patterns {
		for _, path := range matches(at.file, pattern) {
			s.find(path, pattern)
			paths = append(paths, path)
		}
	}
	if len(paths) == 0 && len(patterns) > 0 && !s.made[filepath.Join(at.file.dir, patterns[0])] {
		s.doubt(at, n, "no file matches %s", strings.ReplaceAll(patterns[0], anyText, "*"))
	}
	return paths
}

// patterns keeps the spellings that name something beside the state.
func (s *surveyor) patterns(at site, n *yaml.Node, spellings []string) []string {
	if !slices.ContainsFunc(spellings, func(p string) bool { return !isOpen(p) }) {
		s.doubt(at, n, "only a host can tell which file this names")
	}
	elsewhere := func(p string) bool {
		return filepath.IsAbs(p) || strings.HasPrefix(p, "~") || strings.Contains(p, "://")
	}
	// A variable that starts an absolute path or a URL does so on other hosts too.
	anchored := slices.ContainsFunc(spellings, elsewhere)
	return slices.DeleteFunc(spellings, func(p string) bool {
		if s.onHost && elsewhere(p) {
			return strings.Contains(p, anyText) || strings.Contains(p, "://")
		}
		return isOpen(p) || elsewhere(p) || anchored && strings.HasPrefix(p, anyText)
	})
}

// templateReads takes the files that a template reads by a literal name, or by one that printf makes.
func (s *surveyor) templateReads(at site, n *yaml.Node, path string) {
	text, err := readPath(path)
	if err != nil || !strings.Contains(string(text), "readFile") {
		return // packing reports a file that cannot be read
	}
	call := regexp.MustCompile("[\"`]([^\"`]+)[\"`]\\s*\\|\\s*readFile|readFile(?:\\s+(\\(\\s*printf\\s+)?[\"`]([^\"`]+))?")
	for _, m := range call.FindAllStringSubmatch(string(text), -1) {
		name := m[1] + m[3]
		if m[2] != "" {
			name = regexp.MustCompile(`%[svd]`).ReplaceAllString(name, anyText)
		}
		s.takeAll(at, n, []string{name})
	}
}

func (s *surveyor) doubt(at site, n *yaml.Node, format string, args ...any) {
	s.doubts[fmt.Sprintf("%s: %s", at.file.position(n), fmt.Sprintf(format, args...))] = true
}
