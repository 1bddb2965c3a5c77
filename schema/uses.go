package schema

import (
	"cmp"
	"encoding/json/v2"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Use is a file on this host that the state reads or runs.
type Use struct {
	Path string
	// Certain is set if the state cannot do without it, and not for one that it only may mean, such as an argument of a command.
	Certain bool
}

// Surveyed lists the files that the state reads or runs on any branch, whatever its conditions say in this run. It parses the state again.
func (d *Document) Surveyed(catalog Catalog) []Use {
	s := d.surveyor(Options{Catalog: catalog})
	s.onHost = true
	var top []*file
	for _, f := range d.top {
		again, err := parseFile(f.name, f.dir, f.text)
		if err == nil { // as it was the first time
			top = append(top, again)
		}
	}
	s.surveyAll(top)
	var uses []Use
	for _, path := range sortedKeys(s.found) {
		uses = append(uses, Use{Path: path, Certain: s.found[path]})
	}
	for _, secret := range d.Secrets() {
		uses = append(uses, commandUses(secret.Command, secret.Dir, "")...)
	}
	return uses
}

// Programs lists the files that the commands in a resource's values name.
func (r *Resource) Programs(values Values) []Use {
	if r.kind == nil || !slices.ContainsFunc(r.kind.Shape.Fields, func(f Field) bool { return f.Format == "shell" }) {
		return nil
	}
	var fields map[string]any
	_ = json.Unmarshal(values.Spec, &fields) // the loader wrote it
	dir, _ := fields["cwd"].(string)
	env, _ := fields["env"].(map[string]any)
	searchPath, _ := env["PATH"].(string)
	var uses []Use
	for _, field := range r.kind.Shape.Fields {
		if field.Format != "shell" {
			continue
		}
		var argv []string
		for _, word := range listOf(fields[field.Name]) {
			s, _ := word.(string)
			argv = append(argv, s)
		}
		uses = append(uses, commandUses(argv, cmp.Or(dir, r.Dir()), searchPath)...)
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
			s.dirs = appendNew(s.dirs, dir)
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
		if isRegular(path) {
			s.uses = append(s.uses, Use{Path: path, Certain: program})
		}
	}
}

// shellWord matches a quoted text, a word, or a character that ends a command.
var shellWord = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile("\"[^\"]*\"|'[^']*'|[^\\s;&|()<>`]+|[;&|(`\n]")
})
