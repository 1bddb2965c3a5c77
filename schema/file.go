package schema

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"
	"sync"

	"github.com/trueup-dev/trueup/modules/lib/regular"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"gopkg.in/yaml.v3"
)

// file is one parsed YAML file.
type file struct {
	name             string // as shown to the user
	dir              string // absolute; relative paths in the file start here
	text             []byte
	docs             []*yaml.Node // only while loading
	isTop, isVarFile bool
	// private is set for a file of variables that others cannot read.
	private bool

	// What only a problem needs is made for the first one.
	lines   func() [][]byte
	entries func() map[[2]int]pair
}

// absolute is the file's own path.
func (f *file) absolute() string { return filepath.Join(f.dir, filepath.Base(f.name)) }

func (f *file) position(n *yaml.Node) Position {
	return Position{File: f.name, Line: n.Line, Column: n.Column}
}

func (f *file) problem(n *yaml.Node, format string, args ...any) *Problem {
	return &Problem{Position: f.position(n), Message: fmt.Sprintf(format, args...), Excerpt: f.line(n.Line), private: f.private}
}

// place gives err the position of n, unless it has one already.
func (f *file) place(n *yaml.Node, err error) error {
	if p, ok := errors.AsType[*Problem](err); ok {
		return p
	}
	return f.problem(n, "%v", err)
}

// line is the text of a line, or nothing if it is too long to be of help.
func (f *file) line(number int) string {
	lines := f.lines()
	if number < 1 || number > len(lines) || len(lines[number-1]) > 400 {
		return ""
	}
	return strings.ToValidUTF8(strings.TrimRight(string(lines[number-1]), "\r"), "\uFFFD")
}

// indexEntries parses the file again, and gives each entry of a mapping by the
// line and column of its key. That spares a run the nodes, which are most of its memory.
func (f *file) indexEntries() map[[2]int]pair {
	entries := map[[2]int]pair{}
	var index func(n *yaml.Node)
	index = func(n *yaml.Node) {
		for i, child := range n.Content {
			if index(child); n.Kind == yaml.MappingNode && i%2 == 0 {
				entries[[2]int{child.Line, child.Column}] = pair{child, deref(n.Content[i+1])}
			}
		}
	}
	var doc yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(jsonAsYAML(f.text))); decoder.Decode(&doc) == nil; {
		index(&doc)
	}
	return entries
}

// path makes a path that the file holds absolute.
func (f *file) path(p string) (string, error) {
	switch {
	case p == "":
		return "", errors.New("the path is empty")
	case strings.ContainsRune(p, 0):
		return "", errors.New("the path holds a NUL character")
	case p == "~" || strings.HasPrefix(p, "~/"):
		home, err := homeDir()
		return filepath.Join(home, p[1:]), err
	case p[0] == '~':
		return "", fmt.Errorf("only ~ and ~/ stand for a home folder; write the whole path, or ./%s", p)
	case filepath.IsAbs(p):
		return filepath.Clean(p), nil
	}
	return filepath.Join(f.dir, p), nil
}

// readPath reads a whole input that is within the limits.
func readPath(path string) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(context.Background(), maxPipeWait, errPipeOpen)
	defer cancel()
	data, err := regular.ReadOrDrain(ctx, path, maxFileBytes)
	if err == nil {
		return data, nil
	}
	cause, wrapped := errors.AsType[*fs.PathError](err)
	if wrapped {
		err = cause.Err
	}
	if errors.Is(err, regular.ErrTooLarge) {
		err = errFileTooLarge
	}
	return nil, fmt.Errorf("cannot read %s: %w", path, err)
}

func readStdin(stdin io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(stdin, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, errFileTooLarge
	}
	return data, err
}

// parseFile parses every document of a file and checks the limits.
func parseFile(name, dir string, data []byte) (*file, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, &Problem{Position: Position{name, 1, 1}, Message: err.Error()}
	}
	f := &file{name: name, dir: dir, text: text}
	f.lines = sync.OnceValue(func() [][]byte { return bytes.Split(text, []byte("\n")) })
	f.entries = sync.OnceValue(f.indexEntries)
	top := &yaml.Node{Line: 1, Column: 1}
	if reason := encrypted(text); reason != "" {
		return nil, &Problem{Position: f.position(top), Message: reason}
	}
	if len(text) > 4*maxResources && countBlockResources(text) > maxResources {
		return nil, f.problem(top, "%v", errTooManyResources)
	}
	guard := &heapGuard{Reader: bytes.NewReader(jsonAsYAML(text))}
	decoder := yaml.NewDecoder(guard)
	anchors := map[*yaml.Node]extent{}
	for {
		var doc yaml.Node
		switch err := decoder.Decode(&doc); {
		case errors.Is(err, io.EOF):
			return f, nil
		case guard.tripped:
			return nil, f.problem(top, "%v", errTooDense)
		case err != nil:
			return nil, f.syntaxProblem(err)
		}
		root := doc.Content[0]
		if _, err := f.measure(root, anchors); err != nil {
			return nil, err
		}
		if bytes.Contains(text, []byte("! ")) {
			if err := f.checkBareTags(root); err != nil {
				return nil, err
			}
		}
		if root.Kind == yaml.MappingNode && root.Style == yaml.FlowStyle && len(root.Content) > 0 && root.Content[0].Style == yaml.DoubleQuotedStyle {
			if err := f.checkComments(root); err != nil {
				return nil, err
			}
		}
		if bytes.Contains(text, []byte(unsafeTag)) {
			spreadUnsafe(root, false)
		}
		if !isNull(root) {
			f.docs = append(f.docs, root)
		}
	}
}

// isNull reports whether n is missing, empty or a written null.
func isNull(n *yaml.Node) bool {
	return n == nil || n.Kind == yaml.ScalarNode && n.Tag == "!!null"
}

func deref(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}
