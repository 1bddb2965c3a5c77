package schema

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v5"
)

// Catalog gives the JSON Schema of each kind and of each type of connection.
// A schema is asked for only when a file uses it.
type Catalog struct {
	Kinds       map[string]func() jsontext.Value
	Connections map[string]func() jsontext.Value
	// Aliases gives a kind for each name that another tool has for it.
	Aliases map[string]string
	// Load, if set, adds a declared plugin's kinds to Kinds. It is called when a file first names one, as PLUGIN.KIND.
	Load func(doc *Document, p *Plugin, kind string) error
}

// Shape is the part of a JSON Schema that decides how a value is read and documented.
//
// Beside the standard keywords it knows these formats: "path" (made absolute),
// "source" (a path or a URL), "mode", "duration", "regex", "shell" (text in
// which expressions are refused), "template" (a file, rendered with the sibling
// `vars` into the sibling `content`) and "connection" (the name of one).
type Shape struct {
	Description string            `json:"description"`
	Types       typeList          `json:"type"`
	Format      string            `json:"format"`
	Enum        []jsontext.Value  `json:"enum"`
	Default     jsontext.Value    `json:"default"`
	Required    []string          `json:"required"`
	Fields      fieldList         `json:"properties"`
	Others      *Shape            `json:"additionalProperties"`
	Items       *Shape            `json:"items"`
	Ref         string            `json:"$ref"`
	Defs        map[string]*Shape `json:"$defs"`

	// Identity marks a field that says which object is meant. It cannot hold a
	// secret, and the resource cannot be read while it is unknown.
	Identity bool `json:"x-identity"`
	// Stays marks a path that is not read from beside the state, so does not travel with it. An Identity never does.
	Stays bool `json:"x-stays"`
	// Bundled marks an Identity that a bundle holds all the same, without the names that match some patterns.
	Bundled *struct {
		Without []string `json:"without"`
	} `json:"x-bundled"`
	// Private marks a field whose value a deferred resource does not show, since
	// only reading the object can tell whether that is safe. The file that such a path of a connection names is never bundled.
	Private bool `json:"x-private"`
	// Exclusive lists sets of fields, of each of which at most one may be given.
	Exclusive [][]string `json:"x-exclusive"`
	// Outputs describes each output by name; "*" stands for any name.
	Outputs map[string]string `json:"x-outputs"`
	// Connection is the type of connection that the kind uses. A kind with no
	// field of the format "connection" is given all of that type.
	Connection string `json:"x-connection"`
	// Example is the YAML of one or more resources.
	Example string `json:"x-example"`

	forbidden bool // the schema `false`
}

// UnmarshalJSON also reads the schemas true and false.
func (s *Shape) UnmarshalJSON(data []byte) error {
	if kind := jsontext.Value(data).Kind(); kind == 't' || kind == 'f' {
		s.forbidden = kind == 'f'
		return nil
	}
	type plain Shape
	return json.Unmarshal(data, (*plain)(s))
}

// resolve follows the references of a part of this schema to its $defs.
func (s *Shape) resolve(part *Shape) *Shape {
	for hops := 0; part != nil && part.Ref != "" && hops < maxNesting; hops++ {
		part = cmp.Or(s.Defs[strings.TrimPrefix(part.Ref, "#/$defs/")], part)
	}
	return part
}

// Field is a named property.
type Field struct {
	Name string
	*Shape
}

// fieldList keeps properties in the order that their author gave them.
type fieldList []Field

func (l *fieldList) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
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
		*l = append(*l, f)
	}
	_, err := decoder.ReadToken()
	return err
}

func (l fieldList) get(name string) *Shape {
	for _, f := range l {
		if f.Name == name {
			return f.Shape
		}
	}
	return nil
}

func (l fieldList) names() []string {
	names := make([]string, len(l))
	for i, f := range l {
		names[i] = f.Name
	}
	return names
}

type typeList []string

func (l *typeList) UnmarshalJSON(data []byte) error {
	if jsontext.Value(data).Kind() == '"' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]string)(l))
}

func (l typeList) allows(name string) bool { return len(l) == 0 || slices.Contains(l, name) }

// String words the types for a person: "text or a list".
func (l typeList) String() string {
	words := map[string]string{
		"string": "text", "boolean": "true or false", "integer": "a whole number",
		"number": "a number", "array": "a list", "object": "a mapping", "null": "null",
	}
	var out []string
	for _, name := range l {
		out = append(out, words[name])
	}
	return strings.Join(out, " or ")
}

// ParseShape reads a JSON Schema.
func ParseShape(raw jsontext.Value) (*Shape, error) {
	shape := &Shape{}
	return shape, json.Unmarshal(raw, shape)
}

// CheckSchema reports whether a kind's JSON Schema can be used.
func CheckSchema(name string, raw jsontext.Value) error {
	c, err := compileSchema(name, raw)
	if err == nil {
		_, err = c.validator()
	}
	return err
}

// compiled is a schema ready for use.
type compiled struct {
	Shape     *Shape
	validator func() (*jsonschema.Schema, error)
}

func compileSchema(name string, raw jsontext.Value) (*compiled, error) {
	shape, err := ParseShape(raw)
	if err != nil {
		return nil, fmt.Errorf("the schema of %s is invalid: %w", name, err)
	}
	result := &compiled{Shape: shape, validator: sync.OnceValues(func() (*jsonschema.Schema, error) {
		c := jsonschema.NewCompiler()
		c.Formats["duration"] = func(any) bool { return true } // ours are Go's, not ISO 8601's, and coercion has checked them
		c.LoadURL = func(url string) (io.ReadCloser, error) { return nil, fmt.Errorf("a schema may not refer to %s", url) }
		url := "trueup:///" + name
		if err := c.AddResource(url, bytes.NewReader(raw)); err != nil {
			return nil, err
		}
		return c.Compile(url)
	})}
	// It is compiled while the loader goes on. Whoever uses it gets the result, or the error.
	go func() { _, _ = result.validator() }()
	return result, nil
}
