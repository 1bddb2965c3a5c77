package shape

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path"
	"strconv"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v5"
)

// Schema is a JSON Schema that is ready for use.
type Schema struct {
	*Shape
	validator func() (*jsonschema.Schema, error)
}

// Compile reads a schema. The validator is built in the background, and Validate reports its fault.
func Compile(name string, raw jsontext.Value) (*Schema, error) {
	s, err := Parse(raw)
	if err != nil {
		return nil, fmt.Errorf("the schema of %s is invalid: %w", name, err)
	}
	validator := sync.OnceValues(func() (*jsonschema.Schema, error) { return compileValidator(jsonschema.NewCompiler(), name, raw) })
	go func() { _, _ = validator() }()
	return &Schema{Shape: s, validator: validator}, nil
}

// CompileInput is Compile for a schema that a user has written. It is checked at once, and formats such as ipv4 count.
func CompileInput(raw jsontext.Value) (*Schema, error) {
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat = true
	validator, err := compileValidator(compiler, "input", raw)
	if failure, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		for len(failure.Causes) > 0 {
			failure = failure.Causes[0]
		}
		return nil, fmt.Errorf("%s: %s", path.Base(failure.InstanceLocation), failure.Message)
	}
	if err != nil {
		return nil, err
	}
	s, err := Parse(raw)
	return &Schema{Shape: s, validator: func() (*jsonschema.Schema, error) { return validator, nil }}, err
}

func compileValidator(compiler *jsonschema.Compiler, name string, raw jsontext.Value) (*jsonschema.Schema, error) {
	// Our durations are Go's, not ISO 8601's, and the loader has checked them.
	compiler.Formats[string(Duration)] = func(any) bool { return true }
	compiler.LoadURL = func(address string) (io.ReadCloser, error) {
		return nil, fmt.Errorf("a schema may not refer to %s", address)
	}
	address := "trueup:///" + name
	if err := compiler.AddResource(address, bytes.NewReader(raw)); err != nil {
		return nil, err
	}
	return compiler.Compile(address)
}

// Check reports whether a JSON Schema can be used.
func Check(name string, raw jsontext.Value) error {
	s, err := Compile(name, raw)
	if err != nil {
		return err
	}
	_, err = s.validator()
	return err
}

// Violation is a part of a value that its schema does not allow.
type Violation struct {
	// Path holds the keys and indexes that lead to the part.
	Path    []string
	Message string
}

// Validate lists what is wrong with a value. The error is a fault of the schema.
func (s *Schema) Validate(v any) ([]Violation, error) {
	validator, err := s.validator()
	if err != nil {
		return nil, err
	}
	err = validator.Validate(v)
	if failure, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		return violations(failure, v), nil
	}
	return nil, err
}

// violations lists the root causes of a failure. The alternatives of a choice are not: only one was meant.
func violations(failure *jsonschema.ValidationError, root any) []Violation {
	keyword := path.Base(failure.KeywordLocation)
	isChoice := keyword == "anyOf" || keyword == "oneOf"
	if len(failure.Causes) == 0 || isChoice {
		at := splitPointer(failure.InstanceLocation)
		return []Violation{{Path: at, Message: word(keyword, partAt(root, at), failure.Message)}}
	}
	var all []Violation
	for _, cause := range failure.Causes {
		all = append(all, violations(cause, root)...)
	}
	return all
}

// word says in plain terms how a part has failed a keyword. Otherwise the library's message stands.
func word(keyword string, part any, message string) string {
	switch keyword {
	case "pattern":
		_, pattern, _ := strings.Cut(message, "'") // the library gives it only there, in quotes
		return "it is not of the form '" + pattern
	case "minLength":
		if part == "" {
			return "it is empty"
		}
	case "minItems":
		list, _ := part.([]any)
		if len(list) == 0 {
			return "the list is empty"
		}
	}
	return message
}

var unescapePointer = strings.NewReplacer("~1", "/", "~0", "~").Replace

func splitPointer(pointer string) []string {
	steps := strings.Split(pointer, "/")[1:]
	for i, step := range steps {
		plain, _ := url.PathUnescape(step) // the library has escaped it
		steps[i] = unescapePointer(plain)
	}
	return steps
}

// partAt follows a path that the validator has given.
func partAt(v any, steps []string) any {
	for _, step := range steps {
		switch parent := v.(type) {
		case map[string]any:
			v = parent[step]
		case []any:
			i, _ := strconv.Atoi(step) // a step in a list is an index
			v = parent[i]
		}
	}
	return v
}
