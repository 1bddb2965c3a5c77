// Package shellscan finds what a shell script names, without running it.
package shellscan

import (
	"bytes"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"
)

// Unknown stands in a word for a part that only running the script would tell.
const Unknown = "*"

// Script is what a script says, on all of its branches.
type Script struct {
	// Calls are its commands, each a program and its arguments.
	Calls [][]string
	// Words are the arguments, and what it assigns, loops over and redirects to.
	Words []string
}

// OfCall is the script that is one command.
func OfCall(argv []string) Script {
	var s Script
	s.addCall(argv)
	return s
}

// IsShell reports whether the first line of a program names a shell.
func IsShell(program []byte) bool {
	first, _, _ := bytes.Cut(program, []byte("\n"))
	return bytes.HasPrefix(first, []byte("#!")) && bytes.Contains(first, []byte("sh"))
}

// Parse reads a script that starts with some variables. A variable is taken to hold what was last assigned to it above.
func Parse(text string, variables map[string]string) (Script, error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		return Script{}, err
	}
	s := scanner{variables: map[string]string{}}
	maps.Copy(s.variables, variables)
	for node := range syntax.Preorder(file) {
		s.visit(node)
	}
	return s.Script, nil
}

// Add appends another script.
func (s *Script) Add(other Script) {
	s.Calls = append(s.Calls, other.Calls...)
	s.Words = append(s.Words, other.Words...)
}

func (s *Script) addCall(argv []string) {
	if len(argv) > 0 {
		s.Calls = append(s.Calls, argv)
		s.Words = append(s.Words, argv[1:]...)
	}
}

// Paths lists the words, and their parts such as the value of --file=NAME, as paths from a folder.
// Without a folder it lists only the absolute ones. A pattern is cut to the folder in which it matches, and ends in "/".
func (s *Script) Paths(dir string) []string {
	separates := func(r rune) bool { return unicode.IsSpace(r) || r == '=' }
	var paths []string
	for _, word := range s.Words {
		for _, part := range append(strings.FieldsFunc(word, separates), word) {
			found := pathOf(dir, part)
			if found != "" {
				paths = append(paths, found)
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// pathOf is empty for a word that names no path, or only the root.
func pathOf(dir, word string) string {
	suffix := ""
	pattern := strings.IndexAny(word, "*?[")
	if pattern >= 0 {
		word, _ = path.Split(word[:pattern])
		suffix = "/"
	}
	if word != "" && dir != "" && !path.IsAbs(word) {
		word = path.Join(dir, word)
	}
	word = path.Clean(word)
	if !path.IsAbs(word) || word == "/" {
		return ""
	}
	return word + suffix
}

// Names lists the parts of the words that could be the name of a file, an account or a unit.
func (s *Script) Names() []string {
	separates := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("/=:,*", r) }
	var names []string
	for _, word := range s.Words {
		names = append(names, strings.FieldsFunc(word, separates)...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

type scanner struct {
	Script
	variables map[string]string
}

func (s *scanner) visit(node syntax.Node) {
	switch node := node.(type) {
	case *syntax.CallExpr:
		s.addCall(s.expandAll(node.Args))
	case *syntax.Assign:
		if node.Name != nil && node.Value != nil {
			value := s.expand(node.Value.Parts)
			s.variables[node.Name.Value] = value
			s.Words = append(s.Words, value)
		}
	case *syntax.WordIter:
		delete(s.variables, node.Name.Value)
		s.Words = append(s.Words, s.expandAll(node.Items)...)
	case *syntax.Redirect:
		s.Words = append(s.Words, s.expand(node.Word.Parts))
	}
}

func (s *scanner) expandAll(words []*syntax.Word) []string {
	var texts []string
	for _, word := range words {
		texts = append(texts, s.expand(word.Parts))
	}
	return texts
}

func (s *scanner) expand(parts []syntax.WordPart) string {
	var text strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text.WriteString(part.Value)
		case *syntax.SglQuoted:
			text.WriteString(part.Value)
		case *syntax.DblQuoted:
			text.WriteString(s.expand(part.Parts))
		case *syntax.ParamExp:
			text.WriteString(s.valueOf(part))
		default:
			text.WriteString(Unknown)
		}
	}
	return text.String()
}

// valueOf knows a plain variable, and the default of one that has no value.
func (s *scanner) valueOf(parameter *syntax.ParamExp) string {
	isComputed := parameter.Length || parameter.Excl || parameter.Slice != nil || parameter.Repl != nil
	if parameter.Param == nil || isComputed {
		return Unknown
	}
	value, known := s.variables[parameter.Param.Value]
	exp := parameter.Exp
	hasDefault := exp != nil && (exp.Op == syntax.DefaultUnset || exp.Op == syntax.DefaultUnsetOrNull)
	switch {
	case known && (exp == nil || hasDefault):
		return value
	case hasDefault && exp.Word == nil:
		return ""
	case hasDefault:
		return s.expand(exp.Word.Parts)
	}
	return Unknown
}
