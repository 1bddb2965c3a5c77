// Package source reads YAML files, and places problems in them by line and column.
//
// It knows the syntax of a state file, down to where an expression begins and ends, and nothing of its meaning.
package source

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"gopkg.in/yaml.v3"
)

// File is one parsed YAML file.
type File struct {
	// Name is as it is shown to the user.
	Name string
	// Dir is where the relative paths in the file start.
	Dir string
	// Docs are its documents that are not empty. The loader drops them when it is done, since they are most of its memory.
	Docs []*yaml.Node
	Role Role
	// Private is set for a file of variables that others cannot read.
	Private bool

	// raw is the file as it was read, if it is kept in Parsed. text is that as UTF-8.
	raw, text []byte
	// stored is set, until the load has settled, for a file whose entries are in a Store.
	stored *stored
	// What only a problem needs is made for the first one.
	lines   func() [][]byte
	entries func() map[Mark]Pair
}

// Role is why a file was read.
type Role int

// The roles.
const (
	// Included is any file that another has led to.
	Included Role = iota
	// Top is a state file that the command line names.
	Top
	// VarFile is one of --var-file.
	VarFile
	// Inventory is one of the variables of an inventory.
	Inventory
	// Defaults is a state file as the defaults of its inputs are read.
	Defaults
)

// TakesJinja reports whether the values of such a file are evaluated as Ansible would.
func (r Role) TakesJinja() bool { return r == VarFile || r == Inventory || r == Defaults }

// Empty is a file with no text, for what trueup declares itself.
func Empty(name, dir string) *File { return newFile(name, dir, nil) }

func newFile(name, dir string, text []byte) *File {
	f := &File{Name: name, Dir: dir, text: text}
	f.lines = sync.OnceValue(func() [][]byte { return bytes.Split(text, []byte("\n")) })
	f.entries = sync.OnceValue(f.indexEntries)
	return f
}

// Decode makes UTF-8 of what has a byte order mark.
func Decode(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return text, err
}

// Parse parses every document of a file and checks the limits.
func Parse(name, dir string, data []byte) (*File, error) { return (*Store)(nil).Parse(name, dir, data) }

// top is the place of a problem with a file as a whole.
var top = &yaml.Node{Line: 1, Column: 1}

// Parse is the function Parse, with the help of a Store that may be nil.
func (s *Store) Parse(name, dir string, data []byte) (*File, error) {
	text, err := Decode(data)
	f := newFile(name, dir, text)
	if err != nil {
		return nil, f.DiscreetProblem(top, err.Error())
	}
	if err := checkNotEncrypted(text); err != nil {
		return nil, f.DiscreetProblem(top, err.Error())
	}
	if plainlyTooManyResources(text) {
		return nil, f.Place(top, ErrTooManyResources)
	}
	f.stored = s.open(f)
	if f.stored != nil && f.stored.parse(f) {
		return f, nil
	}
	if err := f.parseText(text); err != nil {
		return nil, err
	}
	return f, nil
}

// parseText gives the file the documents of a text, which has the file's own lines.
func (f *File) parseText(text []byte) error {
	f.Docs = nil
	guard := &heapGuard{Reader: bytes.NewReader(jsonAsYAML(text))}
	decoder := yaml.NewDecoder(guard)
	anchors := map[*yaml.Node]extent{}
	for {
		var doc yaml.Node
		err := decoder.Decode(&doc)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case guard.tripped:
			return f.Place(top, errTooDense)
		case err != nil:
			return f.syntaxProblem(err)
		}
		if err := f.addDocument(doc.Content[0], anchors); err != nil {
			return err
		}
	}
}

// addDocument checks a document for what the parser lets pass.
func (f *File) addDocument(root *yaml.Node, anchors map[*yaml.Node]extent) error {
	if _, err := f.measure(root, anchors); err != nil {
		return err
	}
	if bytes.Contains(f.text, []byte(bareTag)) {
		if err := f.checkBareTags(root); err != nil {
			return err
		}
	}
	if looksLikeJSON(root) {
		if err := f.checkComments(root); err != nil {
			return err
		}
	}
	if bytes.Contains(f.text, []byte(UnsafeTag)) {
		spreadUnsafe(root, false)
	}
	if !IsNull(root) {
		f.Docs = append(f.Docs, root)
	}
	return nil
}

// Reparse gives a file anew, with the Docs that were dropped.
func (f *File) Reparse() (*File, error) { return Parse(f.Name, f.Dir, f.text) }

// Path is the file's own path.
func (f *File) Path() string { return filepath.Join(f.Dir, filepath.Base(f.Name)) }

// Position is the place of a node.
func (f *File) Position(n *yaml.Node) Position {
	return Position{File: f.Name, Line: n.Line, Column: n.Column}
}

// Problem makes a problem at a node, with its line as the excerpt.
func (f *File) Problem(n *yaml.Node, format string, args ...any) *Problem {
	return &Problem{
		Position: f.Position(n),
		Message:  fmt.Sprintf(format, args...),
		Excerpt:  f.line(n.Line),
		private:  f.Private,
	}
}

// DiscreetProblem makes a problem without an excerpt, for a line that may hold a password.
func (f *File) DiscreetProblem(n *yaml.Node, message string) *Problem {
	return &Problem{Position: f.Position(n), Message: message}
}

// Place gives err the position of n, unless it has one already.
func (f *File) Place(n *yaml.Node, err error) error {
	if p, ok := errors.AsType[*Problem](err); ok {
		return p
	}
	return f.Problem(n, "%v", err)
}

// line is the text of a line, or nothing if it is too long to be of help.
func (f *File) line(number int) string {
	const longest = 400
	lines := f.lines()
	if number < 1 || number > len(lines) || len(lines[number-1]) > longest {
		return ""
	}
	text := strings.TrimRight(string(lines[number-1]), "\r")
	return strings.ToValidUTF8(text, "\uFFFD")
}

// Mark is the place of a node. It finds the node again once the file's Docs are gone.
type Mark struct{ line, column int }

// MarkOf marks a node.
func MarkOf(n *yaml.Node) Mark { return Mark{line: n.Line, column: n.Column} }

// Node gives one that has only the place, for a problem.
func (m Mark) Node() *yaml.Node { return &yaml.Node{Line: m.line, Column: m.column} }

// EntryAt gives the entry of a mapping whose key has been marked, or the zero Pair.
func (f *File) EntryAt(key Mark) Pair { return f.entries()[key] }

func (f *File) indexEntries() map[Mark]Pair {
	entries := map[Mark]Pair{}
	var index func(n *yaml.Node)
	index = func(n *yaml.Node) {
		for i, child := range n.Content {
			index(child)
			isKey := n.Kind == yaml.MappingNode && i%2 == 0
			if isKey {
				entries[MarkOf(child)] = Pair{Key: child, Value: Deref(n.Content[i+1])}
			}
		}
	}
	decoder := yaml.NewDecoder(bytes.NewReader(jsonAsYAML(f.text)))
	var doc yaml.Node
	for decoder.Decode(&doc) == nil {
		index(&doc)
	}
	return entries
}
