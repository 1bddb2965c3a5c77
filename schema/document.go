package schema

import (
	"cmp"
	"fmt"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/trueup-dev/trueup/modules/lib/privacy"
	"gopkg.in/yaml.v3"
)

// Document is a loaded state. Its methods are not safe for concurrent use.
type Document struct {
	// Name is the state's identity in the journal.
	Name string
	// Resources are in written order, without those that `when` leaves out.
	Resources []*Resource
	// Files holds the absolute path of everything that was read.
	Files []string
	// Dir is the folder of the first state file. VarFiles are absolute.
	Dir      string
	VarFiles []string
	// Vars are the NAME=VALUE of each --var.
	Vars []string
	// Folders hold the state's files. A private folder that holds one of them makes no file private.
	Folders []string
	// LayerNames are those of the files that Options.Layers came from. Several is set if more than one file is at the top.
	LayerNames []string
	Several    bool
	// Named is set if Name was given, and is not just the path.
	Named bool
	// Plugins are the declared ones, by name.
	Plugins map[string]*Plugin
	// Anchored holds the absolute names by which files were read, and Env the variables of the environment that were.
	Anchored []string
	Env      map[string]string
	// Partial is set if `when` or an empty for_each kept an include from being read.
	Partial bool

	secrets     map[string]*Secret
	connections map[string]*connection
	targets     map[string]*target
	public      bool // see Options.Public
	enumerated  bool // every id is in targets

	idle      []*Resource          // left out by `when`, or with an empty for_each
	shapes    map[string]*compiled // of synthetic resources
	top       []*file
	origins   map[origin]*origin
	marks     map[*origin]privacy.Mark
	env       environment
	facts     factSet
	programs  map[string]*program
	templates map[string]*parsedTemplate
	texts     map[string]string
	spent     atomic.Int64
	effort    effort
	hints     int
}

// Resource is one resource, or one member of a for_each.
type Resource struct {
	ID   string
	Kind string
	// Index is its place in Document.Resources.
	Index int
	// Values are final unless Late is set: then they wait for Document.Resolve.
	Values
	Late bool
	// Broken is set if it has problems, and so no usable Values.
	Broken bool

	Edges []Edge
	// Watches is set if the files give it a trigger, even from a resource that `when` leaves out.
	Watches bool
	// Wanted names the outputs that other resources read; "" stands for any.
	Wanted []string

	Tags      []string
	Timeout   time.Duration
	Attempts  int
	Delay     time.Duration
	Sensitive *bool
	// Protect and Unprotect are `protect` written as true and as false.
	Protect, Unprotect bool

	kind *compiled
	at   *frame
	id   *yaml.Node
	// settings are kept only while loading, and spec after that only if it is Late.
	settings []pair
	spec     pair
	specAt   [2]int
	// literal is set if Values were worked out ahead, which takes a spec that refers to nothing.
	literal   bool
	synthetic bool
	when      *yaml.Node // kept only if a run has to judge it
}

// Edge says that a resource comes after another. It is kept on the later one.
type Edge struct {
	After *Resource
	// Relation is "requires", "before", "watch", "notify" or "output".
	Relation string
	// Action is what a watch or notify entry asks for, if it names one.
	Action string
	// Broad is set if the entry named a for_each or an include, not this one resource.
	Broad bool

	file *file
	node *yaml.Node
}

// Triggers reports whether a change to After triggers the later resource.
func (e Edge) Triggers() bool { return e.Relation == "watch" || e.Relation == "notify" }

// Problem makes a problem at the entry that declared the edge.
func (e Edge) Problem(message string) *Problem {
	if e.file == nil {
		return &Problem{Message: message}
	}
	return e.file.problem(e.node, "%s", message)
}

// Conditional reports whether only the run can judge the resource's `when`.
func (r *Resource) Conditional() bool { return r.when != nil }

// Private reports whether a field's value is kept out of a list of what is declared.
func (r *Resource) Private(field string) bool {
	if r.synthetic {
		return true
	}
	shape := r.kind.Shape.Fields.get(field)
	return shape != nil && shape.Private
}

// Identifies reports whether a field says which object is meant, and so can hold no secret.
func (r *Resource) Identifies(field string) bool {
	return r.kind != nil && r.kind.Shape.Fields.get(field) != nil && r.kind.Shape.Fields.get(field).Identity
}

// Included reports whether the resource comes from an include, and not from a file on the command line.
func (r *Resource) Included() bool { return !r.at.file.isTop }

// Path is the absolute path of the file that declares the resource.
func (r *Resource) Path() string { return r.at.file.absolute() }

// Dir is the folder of the file that declares the resource.
func (r *Resource) Dir() string { return r.at.file.dir }

// Position is the place of the resource's id.
func (r *Resource) Position() Position { return r.at.file.position(r.id) }

// Problem makes a problem at a dotted field of the resource, or at its id if field is empty.
func (r *Resource) Problem(field, message string) *Problem {
	node := r.id
	if field != "" {
		spec := r.at.file.entries()[r.specAt]
		node = r.at.file.locate(cmp.Or(spec, pair{node, node}), strings.Split(field, ".")).value
	}
	return r.at.file.problem(node, "%s: %s", r.ID, message)
}

// target is what an id names: one resource, the members of a for_each or an include, or
// nothing if `when` left it out.
type target struct {
	members []*Resource
	byKey   map[string]*Resource // of a for_each resource
	order   []string
	broad   bool
	// read is set for an include that no `when` has left out.
	read bool
	file *file
	node *yaml.Node
}

// lookup finds an id among the siblings of a scope, then outward.
func (d *Document) lookup(s *scope, id string) *target {
	for ; s != nil; s = s.parent {
		if t := d.targets[s.prefix+id]; t != nil {
			return t
		}
		// What a left-out include or for_each would have held is unknown, so anything in it is left out too.
		for i := range len(id) {
			if id[i] != '/' && id[i] != '[' {
				continue
			}
			if t := d.targets[s.prefix+id[:i]]; t != nil && t.broad && t.byKey == nil && len(t.members) == 0 {
				return t
			}
		}
	}
	return nil
}

// Members lists the resources that a full id names, and reports whether the files have that id.
func (d *Document) Members(id string) ([]*Resource, bool) {
	t := d.lookup(&scope{}, id)
	if t == nil {
		return nil, false
	}
	return t.members, true
}

// LeavesOut reports whether a `when` or an empty for_each may be all that keeps a full id from naming a resource.
func (d *Document) LeavesOut(id string) bool {
	own := d.targets[id]
	if own != nil {
		return len(own.members) == 0
	}
	for i := range len(id) {
		above := d.targets[id[:i]]
		startsPart := id[i] == '/' || id[i] == '['
		if startsPart && above != nil && above.broad && above.byKey == nil && !above.read {
			return true
		}
	}
	return false
}

// Idle lists the resources that `when` leaves out, where it can still be told which object they mean.
func (d *Document) Idle() []*Resource {
	var known []*Resource
	for _, r := range d.idle {
		if r.kind != nil {
			if r.Values = (&evaluation{doc: d, at: r.at}).resource(r); r.Spec != nil && !r.Unlocated {
				known = append(known, r)
			}
		}
	}
	return known
}

// spend counts expanded text against the limit.
func (d *Document) spend(bytes int) error {
	if d.spent.Add(int64(bytes)) > maxExpanded {
		return errTooLarge
	}
	return nil
}

// readText reads a template or the file of a readFile, once.
func (d *Document) readText(path string) (string, error) {
	if text, ok := d.texts[path]; ok {
		return text, nil
	}
	data, err := readPath(path)
	if err != nil {
		return "", err
	}
	if !utf8.Valid(data) {
		return "", fmt.Errorf("%s is not UTF-8 text; to copy it as it is, use `source`", path)
	}
	d.texts[path], d.Files = string(data), append(d.Files, path)
	return d.texts[path], nil
}
