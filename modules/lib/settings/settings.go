// Package settings changes keys in configuration files, and keeps every other byte.
//
// Each format parses a text into tables of entries that know where they lie, and answers a change with splices of that text.
// The result is parsed again, and must hold the wanted values and all the others as they were.
// No error quotes a value, or the file, since either may hold a secret.
package settings

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// Format is how a file is written.
type Format string

// The formats.
const (
	INI    Format = "ini"
	JSON   Format = "json"
	YAML   Format = "yaml"
	TOML   Format = "toml"
	Env    Format = "env"
	Spaced Format = "spaced"
)

// FormatOf tells a file's format by its path. It is empty if that does not tell.
func FormatOf(path string) Format {
	name, folder := filepath.Base(path), filepath.Base(filepath.Dir(path))
	switch strings.ToLower(filepath.Ext(name)) {
	case ".json", ".jsonc":
		return JSON
	case ".yaml", ".yml":
		return YAML
	case ".toml":
		return TOML
	case ".env":
		return Env
	case ".ini", ".cnf":
		return INI
	}
	isSSH := strings.TrimSuffix(name, "_config") != name || strings.HasSuffix(folder, "_config.d")
	switch {
	case isSSH && strings.Contains(path, "ssh"), name == "login.defs":
		return Spaced
	case hasNoInlineComments(path), name == "postgresql.conf":
		return INI
	case strings.HasSuffix(filepath.Dir(path), "/etc/default"), folder == "sysconfig", path == "/etc/environment":
		return Env
	}
	return ""
}

// File is a configuration file. Its path tells the dialects of a format apart.
type File struct {
	Path   string
	Format Format
	// Last, if set, lets a series of edits of one text each start from what the one before has parsed.
	Last *Parsed
}

// Parsed is the text that was parsed last. Its zero value is ready for use, by one goroutine.
type Parsed struct {
	file File
	text string
	doc  document
}

// document is a text that has been parsed. It never changes.
type document interface {
	root() *table
	// replace gives an entry another value.
	replace(e *entry, wanted Value) ([]splice, error)
	// add puts members in a table, and remove takes entries out of one.
	add(t *table, members []member) []splice
	remove(t *table, entries []*entry) ([]splice, error)
}

// syntax is what a format knows before it has a text.
type syntax interface {
	// normalise gives wanted values in the types that the format has. It refuses what the format cannot hold.
	normalise(wanted Value) (Value, error)
	parse(text string) (document, error)
}

func (f File) syntax() syntax {
	switch f.Format {
	case JSON:
		return jsonSyntax{}
	case YAML:
		return yamlSyntax{}
	case TOML:
		return tomlSyntax{}
	case Env:
		return envSyntax{}
	case Spaced:
		return spacedDialect(f.Path)
	}
	return iniDialect(f.Path)
}

// Check refuses values that the format cannot hold.
func (f File) Check(wanted Value) error {
	_, err := f.syntax().normalise(wanted)
	return err
}

// Read gives the values of a text, less those that could not be declared, such as a null.
func (f File) Read(text string) (Value, error) {
	doc, err := f.parse(text)
	if err != nil {
		return Value{}, err
	}
	return doc.root().value().without(isNull).withoutWords(), nil
}

func (f File) parse(text string) (document, error) {
	if f.Last != nil && f.Last.file == f && f.Last.text == text {
		return f.Last.doc, nil
	}
	doc, err := f.syntax().parse(text)
	if err != nil {
		return nil, fmt.Errorf("it cannot be read as %s: %w", f.Format, err)
	}
	if f.Last != nil {
		*f.Last = Parsed{file: f, text: text, doc: doc}
	}
	return doc, nil
}

// Edit gives a text with the wanted values in it.
func (f File) Edit(text string, wanted Value) (string, error) {
	if wanted.kind != mapping {
		return text, nil
	}
	f.Last = cmp.Or(f.Last, new(Parsed))
	wanted, err := f.syntax().normalise(wanted)
	if err != nil {
		return "", err
	}
	doc, err := f.parse(text)
	if err != nil {
		return "", err
	}
	work, err := workFor(doc, wanted)
	if err != nil || work.isEmpty() {
		return text, err
	}
	// The formats work on whole lines, so a last line gets its ending for the time.
	ending := lineEnding(text)
	isUnended := text != "" && !strings.HasSuffix(text, "\n")
	if isUnended {
		text += ending
	}
	edited, err := f.carryOut(text, wanted)
	if err != nil {
		return "", err
	}
	unended := strings.TrimSuffix(edited, ending)
	if isUnended && f.verify(doc, unended, wanted) == nil {
		return unended, nil
	}
	err = f.verify(doc, edited, wanted)
	if yamlDoc, isYAML := doc.(*yamlDocument); isYAML && isUnended && err != nil {
		if stripped, ok := yamlDoc.stripLastBlock(text); ok {
			return f.Edit(stripped, wanted)
		}
	}
	return edited, err
}

var errNotInPlace = errors.New("the values cannot be changed in place, the way that the file is written; use `replace`, or declare the whole `file`")

// carryOut replaces, adds and removes, each in a pass of its own, so that no two splices overlap.
func (f File) carryOut(text string, wanted Value) (string, error) {
	var doc document
	for pass, change := range []func(*work, document) ([]splice, error){(*work).replace, (*work).add, (*work).remove} {
		var err error
		if doc == nil {
			doc, err = f.parse(text)
		}
		if err != nil && pass > 0 {
			err = errNotInPlace
		}
		if err != nil {
			return "", err
		}
		work, err := workFor(doc, wanted)
		if err != nil {
			return "", err
		}
		splices, err := change(work, doc)
		if err != nil {
			return "", err
		}
		if len(splices) > 0 {
			text = spliced(text, splices)
			doc = nil
		}
	}
	return text, nil
}

// verify requires that an edited text has the wanted values, and that no other key has changed.
func (f File) verify(before document, edited string, wanted Value) error {
	after, err := f.parse(edited)
	if err != nil {
		return errNotInPlace
	}
	left, err := workFor(after, wanted)
	if err != nil || !left.isEmpty() {
		return errNotInPlace
	}
	// A table may vanish with its last key.
	had := before.root().others(wanted).without(isEmptyMapping)
	has := after.root().others(wanted).without(isEmptyMapping)
	if !had.equal(has) {
		return errors.New("the edit would also change a key that is not declared, such as one that is an alias of it; declare that too")
	}
	return nil
}

// span is a range of bytes of the text.
type span struct{ start, end int }

// splice puts text in the place of a span. A line break in it becomes the file's own.
type splice struct {
	span
	text string
	// last puts it after the other splices at its place.
	last bool
}

func insertion(at int, text string) splice { return splice{span: span{at, at}, text: text} }

func spliced(text string, splices []splice) string {
	rank := map[bool]int{true: 1}
	slices.SortStableFunc(splices, func(a, b splice) int { return cmp.Or(a.start-b.start, rank[a.last]-rank[b.last]) })
	ending := lineEnding(text)
	var out strings.Builder
	done := 0
	for _, s := range splices {
		out.WriteString(text[done:max(done, s.start)])
		out.WriteString(strings.ReplaceAll(s.text, "\n", ending))
		done = max(done, s.end)
	}
	out.WriteString(text[done:])
	return out.String()
}
