// Package schema loads a state: it turns files into validated resources with positions.
//
// It and the packages below it are the YAML and JSON edge of the program. Dynamic values
// exist here, and leave as JSON that matches the schema of their kind.
package schema

import (
	"encoding/json/jsontext"
	"fmt"
	"unicode/utf8"

	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/modules/lib/privacy"
	"github.com/trueup-dev/trueup/schema/eval"
	"github.com/trueup-dev/trueup/schema/facts"
	"github.com/trueup-dev/trueup/schema/shape"
	"github.com/trueup-dev/trueup/schema/source"
	"github.com/trueup-dev/trueup/schema/template"
	"github.com/trueup-dev/trueup/schema/vault"
)

// Document is a loaded state. The zero Document is an empty one. Its methods are not safe for concurrent use.
type Document struct {
	// Name is the state's identity in the journal. Named is set if that was given, and is not just the path.
	Name  string
	Named bool
	// Resources are in written order, without those that `when` leaves out.
	Resources []*Resource
	// Plugins are the declared ones, by name.
	Plugins map[string]*Plugin
	// Partial is set if `when` or an empty for_each kept an include from being read.
	Partial bool
	// Machines are those that its includes name, if it is loaded as a whole. It is then not run, but its Parts are.
	// Hosts holds the name that each such include gives, which may be another for one of them or for this machine.
	Machines, Hosts []string
	// HasSerial is set if any of them is to be taken only a few at a time.
	HasSerial bool
	// Part is set if it is loaded for one machine of several.
	Part *Part
	// ConnectionsRead is set if every file could be read and every connection declared, whatever other problems there are.
	ConnectionsRead bool
	Sources

	// machine is the one that it is loaded for.
	machine  string
	spread   spread
	imported map[Ref]*Resource

	secrets     map[string]*Secret
	connections map[string]*connection
	ids         index
	// idle are left out by `when`, or have an empty for_each.
	idle []*Resource

	evaluator eval.Evaluator
	facts     facts.Set
	keyring   *vault.Keyring
	fleet     *fleet
	// public is Options.Public.
	public    bool
	closed    privacy.Files
	marks     map[*eval.Origin]privacy.Mark
	schemas   map[string]*shape.Schema
	templates map[string]*template.Template
	texts     map[string]string
}

// Sources is what a state was loaded from.
type Sources struct {
	// Paths are those of Options. Top are the state files that they name, and Dir is the folder of the first.
	Paths []string
	Top   []*source.File
	Dir   string
	// Files holds the absolute path of everything that was read.
	Files []string
	// Folders hold the state's files. A private folder that holds one of them makes no file private.
	Folders []string
	// Anchored holds the names by which files were read that would mean other files on another machine.
	Anchored []string
	// VarFiles are absolute. Vars are the NAME=VALUE of each --var.
	VarFiles, Vars []string
	// Vaults holds the outlines of the var-files that are vaults.
	Vaults vault.Outlines
	// LayerNames are those of the files that Options.Layers came from.
	LayerNames []string
	// Env holds the variables of the environment that were read.
	Env map[string]string
}

// Several reports whether the state is more than one file at the top.
func (s *Sources) Several() bool { return len(s.Top) > 1 }

func (s *Sources) noteAnchored(given string) {
	if source.IsAnchored(given) {
		s.Anchored = lists.AppendNew(s.Anchored, given)
	}
}

// Catalog gives the JSON Schema of each kind and of each type of connection.
type Catalog struct {
	Kinds       shape.Lazy
	Connections shape.Lazy
	// Aliases gives a kind for each name that another tool has for it.
	Aliases map[string]string
	// Load, if set, adds a declared plugin's kinds to Kinds. It is called when a file first names one, as PLUGIN.KIND.
	Load func(doc *Document, p *Plugin, kind string) error
}

// KindSchema compiles the schema of a kind that the catalog has.
func (d *Document) KindSchema(kind string, catalog Catalog) (*shape.Schema, error) {
	return d.compile(kind, catalog.Kinds[kind])
}

// ConnectionSchema compiles the schema of a type of connection that the catalog has.
func (d *Document) ConnectionSchema(kind string, catalog Catalog) (*shape.Schema, error) {
	return d.compile("connection."+kind, catalog.Connections[kind])
}

func (d *Document) compile(name string, raw func() jsontext.Value) (*shape.Schema, error) {
	if s, ok := d.schemas[name]; ok {
		return s, nil
	}
	s, err := shape.Compile(name, raw())
	if err != nil {
		return nil, err
	}
	if d.schemas == nil {
		d.schemas = map[string]*shape.Schema{}
	}
	d.schemas[name] = s
	return s, nil
}

// readText reads a template or the file of a readFile, once.
func (d *Document) readText(path string) (string, error) {
	if text, ok := d.texts[path]; ok {
		return text, nil
	}
	data, err := source.Read(path)
	if err != nil {
		return "", err
	}
	if !utf8.Valid(data) {
		return "", fmt.Errorf("%s is not UTF-8 text; to copy it as it is, use `source`", path)
	}
	d.texts[path] = string(data)
	d.Files = append(d.Files, path)
	return d.texts[path], nil
}

// template parses a Go template. It is kept from its second use on, since most have only one.
func (d *Document) template(path, text string) (*template.Template, error) {
	kept, wasUsed := d.templates[path]
	if kept != nil {
		return kept, nil
	}
	t, err := template.Parse(path, text)
	if err != nil {
		return nil, err
	}
	d.templates[path] = nil
	if wasUsed {
		d.templates[path] = t
	}
	return t, nil
}

// IsSpread reports whether the state has includes with `host`, and so runs as the Part of each machine.
func (d *Document) IsSpread() bool { return d.Hosts != nil }

// Cache holds what several loads of one state share: its parsed files and its compiled schemas. The loads must not overlap.
type Cache struct {
	files   source.Parsed
	schemas map[string]*shape.Schema
}

// NewCache makes an empty one.
func NewCache() *Cache { return &Cache{files: source.Parsed{}, schemas: map[string]*shape.Schema{}} }
