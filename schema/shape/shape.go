// Package shape reads the JSON Schemas of kinds and connections: to validate a value, to document it, and for editors.
package shape

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"slices"
	"strings"
)

// Shape is the part of a JSON Schema that decides how a value is read and documented.
type Shape struct {
	Description string            `json:"description"`
	Types       Types             `json:"type"`
	Format      Format            `json:"format"`
	Enum        []jsontext.Value  `json:"enum"`
	Default     jsontext.Value    `json:"default"`
	Required    []string          `json:"required"`
	Fields      Fields            `json:"properties"`
	Others      *Shape            `json:"additionalProperties"`
	Items       *Shape            `json:"items"`
	Ref         string            `json:"$ref"`
	Defs        map[string]*Shape `json:"$defs"`
	Extensions

	forbidden bool // the schema `false`
}

// Extensions are trueup's own keywords.
type Extensions struct {
	// Identity marks a field that says which object is meant. It cannot hold a
	// secret, and the resource cannot be read while it is unknown.
	Identity bool `json:"x-identity"`
	// Stays marks a path that is not read from beside the state, so does not travel with it. An Identity never does.
	Stays bool `json:"x-stays"`
	// Bundled marks an Identity that a bundle holds all the same.
	Bundled *Bundled `json:"x-bundled"`
	// Private marks a field whose value a deferred resource does not show, since only reading the object can tell
	// whether that is safe. Of a connection, an export leaves it out; if it is a path, a bundle leaves out the file.
	Private bool `json:"x-private"`
	// Shell marks what the kind's commands run with on this host: their "dir" or their "env".
	Shell string `json:"x-shell"`
	// Exclusive lists sets of fields, of each of which at most one may be given.
	Exclusive [][]string `json:"x-exclusive"`
	// Outputs describes each output by name; "*" stands for any name.
	Outputs map[string]string `json:"x-outputs"`
	// Connection is the type of connection that the kind uses. A kind with no
	// field of the format Connection is given all of that type.
	Connection string `json:"x-connection"`
	// StandsFor is set on a type of connection that is short for another.
	StandsFor *Shorthand `json:"x-stands-for"`
	// Example is the YAML of one or more resources.
	Example string `json:"x-example"`
}

// Bundled says what a bundle holds of a folder.
type Bundled struct {
	// Without are patterns of the names that it leaves out.
	Without []string `json:"without"`
}

// Format says what a text is.
type Format string

// The formats that the loader knows.
const (
	// Path is made absolute.
	Path Format = "path"
	// Source is a Path or a URL.
	Source Format = "source"
	// Mode is octal permissions, and Chmod may also be symbolic.
	Mode     Format = "mode"
	Chmod    Format = "chmod"
	Duration Format = "duration"
	Regex    Format = "regex"
	// Shell is text that a shell reads, in which expressions are refused.
	Shell Format = "shell"
	// Template is a file. It is rendered with the sibling TemplateVars, and both give way to the sibling TemplateResult.
	Template Format = "template"
	// Connection is the name of one.
	Connection Format = "connection"
	// Data is a field of any structure. In it, an unquoted word that JSON has no type for, such as yes or 0644,
	// arrives as a mapping of PlainKey to its characters.
	Data Format = "data"
)

// PlainKey is the one key of a mapping that stands for an unquoted word, in a field of the format Data.
const PlainKey = "="

// The fields that go with one of the format Template.
const (
	TemplateVars   = "vars"
	TemplateResult = "content"
)

// Parse reads a JSON Schema.
func Parse(raw jsontext.Value) (*Shape, error) {
	s := &Shape{}
	err := json.Unmarshal(raw, s)
	return s, err
}

// UnmarshalJSON also reads the schemas true and false.
func (s *Shape) UnmarshalJSON(data []byte) error {
	switch jsontext.Value(data).Kind() {
	case 't':
		return nil
	case 'f':
		s.forbidden = true
		return nil
	}
	type plain Shape
	return json.Unmarshal(data, (*plain)(s))
}

// Resolve follows the references of a part of this schema to its $defs.
func (s *Shape) Resolve(part *Shape) *Shape {
	const mostHops = 100 // references may go in a circle
	for range mostHops {
		if part == nil || part.Ref == "" {
			break
		}
		name := strings.TrimPrefix(part.Ref, "#/$defs/")
		part = cmp.Or(s.Defs[name], part)
	}
	return part
}

// IsClosed reports whether a mapping may have no keys but those of Fields.
func (s *Shape) IsClosed() bool { return s.Others != nil && s.Others.forbidden }

// Has reports whether s is of a format. A nil Shape has none.
func (s *Shape) Has(format Format) bool { return s != nil && s.Format == format }

// IsPath reports whether s is of the format Path or Source.
func (s *Shape) IsPath() bool { return s.Has(Path) || s.Has(Source) }

// Shorthand is the type of connection that another stands for, and the fields that it has unless they are written.
type Shorthand struct {
	Type string            `json:"type"`
	With map[string]string `json:"with"`
}

// IsIdentity reports whether s is marked x-identity. A nil Shape is not.
func (s *Shape) IsIdentity() bool { return s != nil && s.Identity }

// HasOutput reports whether a kind gives an output of some name.
func (s *Shape) HasOutput(name string) bool { return s.Outputs[name] != "" || s.Outputs["*"] != "" }

// Options lists Enum without its quotes.
func (s *Shape) Options() []string {
	options := make([]string, len(s.Enum))
	for i, option := range s.Enum {
		options[i] = strings.Trim(string(option), `"`)
	}
	return options
}

// Field is a named property.
type Field struct {
	Name string
	*Shape
}

// Fields keeps properties in the order that their author gave them.
type Fields []Field

// UnmarshalJSONFrom reads a mapping of schemas.
func (fields *Fields) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if _, err := decoder.ReadToken(); err != nil {
		return err
	}
	for decoder.PeekKind() == '"' {
		f := Field{Shape: &Shape{}}
		if err := json.UnmarshalDecode(decoder, &f.Name); err != nil {
			return err
		}
		if err := json.UnmarshalDecode(decoder, f.Shape); err != nil {
			return err
		}
		*fields = append(*fields, f)
	}
	_, err := decoder.ReadToken()
	return err
}

// Get gives the shape of a field, or nil.
func (fields Fields) Get(name string) *Shape {
	for _, f := range fields {
		if f.Name == name {
			return f.Shape
		}
	}
	return nil
}

// WithFormat names the first field of a format. It is empty if there is none.
func (fields Fields) WithFormat(format Format) string {
	for _, f := range fields {
		if f.Format == format {
			return f.Name
		}
	}
	return ""
}

// Names lists the fields' names.
func (fields Fields) Names() []string {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.Name
	}
	return names
}

// Types are the JSON types that a value may have. None means any.
type Types []string

// UnmarshalJSON reads one name or a list.
func (types *Types) UnmarshalJSON(data []byte) error {
	if jsontext.Value(data).Kind() == '"' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]string)(types))
}

// Allows reports whether a value may have a type.
func (types Types) Allows(name string) bool { return len(types) == 0 || slices.Contains(types, name) }

var typeWords = map[string]string{
	"string":  "text",
	"boolean": "true or false",
	"integer": "a whole number",
	"number":  "a number",
	"array":   "a list",
	"object":  "a mapping",
	"null":    "null",
}

// String words the types for a person: "text or a list".
func (types Types) String() string {
	words := make([]string, len(types))
	for i, name := range types {
		words[i] = typeWords[name]
	}
	return strings.Join(words, " or ")
}
