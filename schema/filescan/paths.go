package filescan

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/trueup-dev/trueup/schema"
	"github.com/trueup-dev/trueup/schema/eval"
	"github.com/trueup-dev/trueup/schema/source"
	"gopkg.in/yaml.v3"
)

// This file turns the paths that the scan meets into the files that they may mean.

// note records a file that a spelling means.
func (s *scanner) note(path, spelling string) {
	s.found[path] = s.found[path] || !hasWildcard(spelling)
}

func (s *scanner) doubt(at place, n *yaml.Node, message string) {
	s.doubts[fmt.Sprintf("%s: %s", at.file.Position(n), message)] = true
}

// takePrograms takes the files that a command names.
func (s *scanner) takePrograms(at place, words []string) {
	for _, name := range slices.DeleteFunc(schema.NamedFiles(words), isOpen) {
		for _, path := range matches(at.file, name) {
			if source.IsRegular(path) {
				s.note(path, name)
			}
		}
	}
}

// take adds the files that a path may mean.
func (s *scanner) take(at place, n *yaml.Node) []string {
	if source.IsNull(n) {
		return nil
	}
	return s.takeAll(at, n, s.spellings(at, n.Value, 0))
}

func (s *scanner) takeAll(at place, n *yaml.Node, spellings []string) []string {
	var paths []string
	patterns := s.patterns(at, n, spellings)
	for _, pattern := range patterns {
		for _, path := range matches(at.file, pattern) {
			s.note(path, pattern)
			paths = append(paths, path)
		}
	}
	missing := len(paths) == 0 && len(patterns) > 0
	if missing && !s.made[filepath.Join(at.file.Dir, patterns[0])] {
		s.doubt(at, n, "no file matches "+asGlob(patterns[0]))
	}
	return paths
}

// patterns keeps the spellings that name something beside the state, or with onHost anywhere on this host.
func (s *scanner) patterns(at place, n *yaml.Node, spellings []string) []string {
	saysSomething := slices.ContainsFunc(spellings, func(spelling string) bool { return !isOpen(spelling) })
	if !saysSomething {
		s.doubt(at, n, "only a host can tell which file this names")
	}
	// A variable that starts an absolute path or a URL does so on other hosts too.
	mayBeElsewhere := slices.ContainsFunc(spellings, isElsewhere)
	return slices.DeleteFunc(spellings, func(spelling string) bool {
		switch {
		case isURL(spelling):
			return true
		case source.IsAnchored(spelling):
			return !s.onHost || hasWildcard(spelling)
		}
		return isOpen(spelling) || (mayBeElsewhere && strings.HasPrefix(spelling, anyText))
	})
}

func isURL(spelling string) bool { return strings.Contains(spelling, "://") }

func isElsewhere(spelling string) bool { return source.IsAnchored(spelling) || isURL(spelling) }

// isLitter reports whether a file is an editor's or another tool's, which no wildcard means.
func isLitter(path string) bool {
	name := filepath.Base(path)
	isBackup := strings.HasSuffix(name, "~") || slices.Contains([]string{".bak", ".orig", ".rej", ".swp"}, filepath.Ext(name))
	return name[0] == '.' || name[0] == '#' || isBackup
}

// matches lists what exists of a spelling.
func matches(from *source.File, spelling string) []string {
	pattern, err := from.ResolveGlob(asGlob(source.QuoteGlob(spelling)))
	if err != nil {
		return nil
	}
	paths, _ := filepath.Glob(pattern) // all but the stars is quoted
	parts := strings.Split(pattern, "/")
	return slices.DeleteFunc(paths, func(path string) bool {
		for i, name := range strings.Split(path, "/") {
			byWildcard := strings.Contains(parts[i], "*") && parts[i][0] != '.'
			if byWildcard && isLitter(name) {
				return true
			}
		}
		return false
	})
}

const readFile = "readFile"

// fileFunctions are those that take a path.
var fileFunctions = []string{readFile, "exists", "glob"}

// takeArgument takes the files that one of the fileFunctions may be given. Only readFile needs any to be there.
func (s *scanner) takeArgument(at place, n *yaml.Node, function string, spellings []string) {
	if function == readFile {
		s.takeAll(at, n, spellings)
		return
	}
	for _, spelling := range spellings {
		pattern, err := at.file.ResolveGlob(asGlob(spelling))
		if err != nil || isOpen(spelling) || source.IsAnchored(spelling) {
			continue
		}
		paths, _ := filepath.Glob(pattern) // A bad one is reported where it is loaded.
		for _, path := range paths {
			s.note(path, anyText)
		}
	}
}

// takeReadFiles takes the files of every readFile, exists and glob at or below a node.
func (s *scanner) takeReadFiles(at place, n *yaml.Node) {
	if n == nil {
		return
	}
	n = source.Deref(n)
	for _, child := range n.Content {
		s.takeReadFiles(at, child)
	}
	if !slices.ContainsFunc(fileFunctions, func(name string) bool { return strings.Contains(n.Value, name) }) {
		return
	}
	visit := eval.Visitor(func(node *ast.Node) {
		call, isCall := (*node).(*ast.CallNode)
		if isCall && slices.Contains(fileFunctions, call.Callee.String()) && len(call.Arguments) == 1 {
			s.takeArgument(at, n, call.Callee.String(), s.outcomes(at, call.Arguments[0], 0))
		}
	})
	for _, segment := range source.Segments(n.Value) {
		if segment.Expression {
			ast.Walk(new(parseExpression(segment.Text)), visit)
		}
	}
}

// takeTemplateReads takes the files that a template reads by a literal name, or by one that printf makes.
func (s *scanner) takeTemplateReads(at place, n *yaml.Node, path string) {
	if schema.IsJinja(path) {
		s.takeJinjaReads(at, n, path)
		return
	}
	text, err := source.Read(path)
	if err != nil || !strings.Contains(string(text), readFile) {
		return // packing reports a file that cannot be read
	}
	call := regexp.MustCompile("[\"`]([^\"`]+)[\"`]\\s*\\|\\s*readFile|readFile(?:\\s+(\\(\\s*printf\\s+)?[\"`]([^\"`]+))?")
	for _, m := range call.FindAllStringSubmatch(string(text), -1) {
		piped, printf, argument := m[1], m[2], m[3]
		name := piped + argument
		if printf != "" {
			name = regexp.MustCompile(`%[svd]`).ReplaceAllString(name, anyText)
		}
		s.takeAll(at, n, []string{name})
	}
}
