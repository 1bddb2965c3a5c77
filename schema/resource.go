package schema

import (
	"cmp"
	"encoding/json/jsontext"
	"strings"

	"github.com/trueup-dev/trueup/modules/lib/privacy"
	"github.com/trueup-dev/trueup/schema/eval"
	"github.com/trueup-dev/trueup/schema/shape"
	"github.com/trueup-dev/trueup/schema/source"
	"gopkg.in/yaml.v3"
)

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
	Settings

	Edges []Edge
	// Watches is set if the files give it a trigger, even from a resource that `when` leaves out.
	Watches bool
	// Wanted names the outputs that other resources read; "" stands for any.
	Wanted []string

	// Crossing is set for one that is of no kind, and only carries news between machines.
	Crossing *Crossing

	// schema is nil if its kind is unknown.
	schema *shape.Schema
	declaration
}

// declaration is where a resource is written.
type declaration struct {
	at *eval.Frame
	id source.Mark
	// entries are kept only while loading, and spec after that only if it is Late. specKey finds it again.
	entries source.Pairs
	spec    source.Pair
	specKey source.Mark
	// when is kept only if a run has to judge it.
	when *yaml.Node
	// literal is set if Values were worked out ahead, which takes a spec that refers to nothing.
	literal   bool
	synthetic bool
}

// Values are the evaluated fields of a resource.
type Values struct {
	// Spec matches the kind's schema, except that the Unknown fields are missing.
	Spec    jsontext.Value
	Unknown []string
	// Inputs are the files and folders beside the state that it reads.
	Inputs []string
	// Blank lists the paths and names that an expression left null, or short of a whole part.
	Blank []string
	// Connections holds the connections that the resource may use, by name. The default is also under "".
	Connections map[string]jsontext.Value
	// Privacy is that of the most private thing that went into Spec.
	Privacy privacy.Mark
	// NameUnknown is set while it is unknown which object the resource means.
	NameUnknown bool
	// Unreachable is set while its `when` or a connection is unknown.
	Unreachable bool
	// LeftOut is set if its `when` turned out false during the run.
	LeftOut bool
	// mayVary is set if more than the spec's text and its file's folder has gone into them, even if it has no expression.
	mayVary bool

	// template is the path of the one that was rendered, and templates are that and those that it has loaded.
	template  string
	templates []string
}

// Conditional reports whether only the run can judge the resource's `when`.
func (r *Resource) Conditional() bool { return r.when != nil }

// Fields are those of its kind. There are none if the kind is unknown.
func (r *Resource) Fields() shape.Fields {
	if r.schema == nil {
		return nil
	}
	return r.schema.Fields
}

// Private reports whether a field's value is kept out of a list of what is declared.
func (r *Resource) Private(field string) bool {
	s := r.Fields().Get(field)
	return r.synthetic || (s != nil && s.Private)
}

// Identifies reports whether a field says which object is meant, and so can hold no secret.
func (r *Resource) Identifies(field string) bool { return r.Fields().Get(field).IsIdentity() }

// Included reports whether the resource comes from an include, and not from a file on the command line.
func (r *Resource) Included() bool { return r.at.File.Role != source.Top }

// IsPlaced reports whether the resource comes from an include with `host`.
func (r *Resource) IsPlaced() bool { return scopeOf(r.at).isPlaced }

// Path is the absolute path of the file that declares the resource.
func (r *Resource) Path() string { return r.at.File.Path() }

// Dir is the folder of the file that declares the resource.
func (r *Resource) Dir() string { return r.at.File.Dir }

// Position is the place of the resource's id.
func (r *Resource) Position() source.Position { return r.at.File.Position(r.id.Node()) }

// Problem makes a problem at a dotted field of the resource, or at its id if field is empty.
func (r *Resource) Problem(field, message string) *source.Problem {
	f := r.at.File
	node := r.id.Node()
	if field != "" {
		spec := cmp.Or(f.EntryAt(r.specKey), source.Pair{Key: node, Value: node})
		node = f.Locate(spec, strings.Split(field, ".")).Value
	}
	return f.Problem(node, "%s: %s", r.ID, message)
}
