package filescan

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/schema"
	"github.com/trueup-dev/trueup/schema/shape"
	"github.com/trueup-dev/trueup/schema/source"
	"github.com/trueup-dev/trueup/schema/value"
)

// Programs lists the files that the commands in a resource's spec name.
func Programs(r *schema.Resource, spec jsontext.Value) []Use {
	if r.Fields().WithFormat(shape.Shell) == "" {
		return nil
	}
	var given map[string]any
	_ = json.Unmarshal(spec, &given) // the loader wrote it
	var dir, searchPath string
	for _, field := range r.Fields() {
		switch field.Shell {
		case "dir":
			dir, _ = given[field.Name].(string)
		case "env":
			env, _ := given[field.Name].(map[string]any)
			searchPath, _ = env["PATH"].(string)
		}
	}
	var uses []Use
	for _, field := range r.Fields() {
		if field.Has(shape.Shell) {
			uses = append(uses, commandUses(value.Strings(given[field.Name]), cmp.Or(dir, r.Dir()), searchPath)...)
		}
	}
	return uses
}

// interpreter matches the programs whose argument is the program that they run.
var interpreter = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(\.|source|exec|env|sudo|nice|nohup|(ba|da|z)?sh|python[\d.]*|perl|ruby|node|php)$`)
})

// commandUses lists the files that a command names. An argument may be a whole script for a shell, so each is taken apart as one.
// searchPath is the PATH that the state gives it, if any.
func commandUses(argv []string, dir, searchPath string) []Use {
	scan := &commandScan{dirs: []string{dir}, searchPath: filepath.SplitList(searchPath), runs: true}
	for _, argument := range argv {
		scan.take(argument, scan.runs)
		for _, word := range shellWord().FindAllString(argument, -1) {
			scan.word(strings.Trim(word, `"'`))
		}
	}
	return scan.uses
}

// commandScan goes through the words of a command.
type commandScan struct {
	// dirs are where it may be by now: where it starts, and where each cd leads.
	dirs       []string
	searchPath []string
	// runs is set while the next word is a program or its script, and entering while it is the argument of a cd.
	runs, entering bool
	uses           []Use
}

// maxDirs bounds the folders that a script is followed through.
const maxDirs = 32

func (s *commandScan) word(word string) {
	s.take(word, s.runs)
	if s.entering && len(s.dirs) < maxDirs {
		for _, dir := range s.paths(word) {
			s.dirs = lists.AppendNew(s.dirs, dir)
		}
	}
	s.entering = s.runs && (word == "cd" || word == "pushd")
	name, value, assigns := strings.Cut(word, "=")
	if assigns {
		s.take(value, false)
	}
	if assigns && name == "PATH" {
		s.searchPath = append(s.searchPath, filepath.SplitList(value)...)
	}
	startsCommand := slices.Contains([]string{";", "&", "|", "(", "`", "\n", "if", "then", "else", "do", "!"}, word)
	leadsToProgram := strings.HasPrefix(word, "-") || assigns || interpreter().MatchString(filepath.Base(word))
	s.runs = startsCommand || (s.runs && leadsToProgram)
}

// paths lists what a word may mean.
func (s *commandScan) paths(word string) []string {
	if filepath.IsAbs(word) {
		return []string{word}
	}
	paths := make([]string, len(s.dirs))
	for i, dir := range s.dirs {
		paths[i] = filepath.Join(dir, word)
	}
	return paths
}

// take notes the files that a word may name. Those of a program are certain.
func (s *commandScan) take(word string, program bool) {
	paths := s.paths(word)
	if program && !strings.Contains(word, "/") {
		for _, dir := range s.searchPath {
			paths = append(paths, s.paths(filepath.Join(dir, word))...)
		}
	}
	for _, path := range paths {
		if source.IsRegular(path) {
			s.uses = append(s.uses, Use{Path: path, Certain: program})
		}
	}
}

// shellWord matches a quoted text, a word, or a character that ends a command.
var shellWord = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile("\"[^\"]*\"|'[^']*'|[^\\s;&|()<>`]+|[;&|(`\n]")
})
