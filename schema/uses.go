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
		uses = append(uses, commandUses(secret.Command, secret.Dir)...)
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
		uses = append(uses, commandUses(argv, cmp.Or(dir, r.Dir()))...)
	}
	return uses
}

// interpreter matches the programs whose argument is the program that they run.
var interpreter = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(\.|source|exec|env|sudo|nice|nohup|(ba|da|z)?sh|python[\d.]*|perl|ruby|node|php)$`)
})

// commandUses lists the files that a command names. An argument may be a whole script for a shell, so each is taken apart as one.
func commandUses(argv []string, dir string) []Use {
	var uses []Use
	// runs is set while the next word is a program or its script.
	runs := true
	take := func(word string, certain bool) {
		path := word
		if !filepath.IsAbs(word) {
			path = filepath.Join(dir, word)
		}
		if isRegular(path) {
			uses = append(uses, Use{Path: path, Certain: certain})
		}
	}
	for _, argument := range argv {
		take(argument, runs)
		for _, word := range shellWord().FindAllString(argument, -1) {
			word = strings.Trim(word, `"'`)
			take(word, runs)
			startsCommand := slices.Contains([]string{";", "&", "|", "(", "`", "\n", "if", "then", "else", "do", "!"}, word)
			leadsToProgram := strings.HasPrefix(word, "-") || strings.Contains(word, "=") || interpreter().MatchString(filepath.Base(word))
			runs = startsCommand || runs && leadsToProgram
			_, value, isOption := strings.Cut(word, "=")
			if isOption {
				take(value, false)
			}
		}
	}
	return uses
}

// shellWord matches a quoted text, a word, or a character that ends a command.
var shellWord = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile("\"[^\"]*\"|'[^']*'|[^\\s;&|()<>`]+|[;&|(`\n]")
})
