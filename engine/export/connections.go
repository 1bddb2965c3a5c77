package export

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/engine/secrets"
	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/schema/shape"
	"gopkg.in/yaml.v3"
)

// connect gives the request the declared connections of a type, and requires the one that it names.
func (e *exporter) connect(kind string) error {
	all, err := e.Doc.Connections(kind, e.secrets)
	if err != nil {
		return err
	}
	name := e.Request.Connection
	if name != "" && all[name] == nil {
		return fmt.Errorf("no %s connection is named %q", kind, name)
	}
	e.Request.Connections = all
	return nil
}

// usedConnections names the connections through which the objects of a kind were read, and says whether that was as the default.
func (e *exporter) usedConnections(kind *shape.Shape) (names []string, asDefault bool) {
	all := e.Request.Connections
	names = slices.DeleteFunc(lists.SortedKeys(all), func(name string) bool { return name == "" })
	if kind.Fields.WithFormat(shape.Connection) == "" {
		return names, false
	}
	if e.Request.Connection != "" {
		return []string{e.Request.Connection}, false
	}
	for _, name := range names {
		if bytes.Equal(all[name], all[""]) {
			return []string{name}, true
		}
	}
	return nil, false
}

// declareConnections adds the connections that the exported resources of a kind need.
func (e *exporter) declareConnections(ctx context.Context, kind *shape.Shape) error {
	// Evaluated without secrets, a connection lacks each field that one went into.
	public, err := e.Doc.Connections(kind.Connection, secrets.New(ctx, e.Doc, secrets.Options{NoSecrets: true}))
	if err != nil {
		return err
	}
	names, asDefault := e.usedConnections(kind)
	for _, name := range names {
		spec, err := e.connectionSpec(kind.Connection, name, public[name])
		if err != nil {
			return err
		}
		declaration := mapping(text(kind.Connection), spec)
		if asDefault {
			declaration.Content = append(declaration.Content, text("default"), toYAML(true))
		}
		e.declared.connections[name] = declaration
	}
	return nil
}

func (e *exporter) connectionSpec(kind, name string, public jsontext.Value) (*yaml.Node, error) {
	s, err := e.Doc.ConnectionSchema(kind, e.Catalog)
	if err != nil {
		return nil, err
	}
	var fields, publicFields map[string]any
	if err := json.Unmarshal(e.Request.Connections[name], &fields); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(public, &publicFields); err != nil {
		return nil, err
	}
	spec := mapping()
	for _, field := range lists.SortedKeys(fields) {
		node := toYAML(fields[field])
		if publicFields[field] == nil || isCredential(s.Fields.Get(field)) {
			node = e.concealed(name+"_"+field, fields[field])
		}
		spec.Content = append(spec.Content, text(field), node)
	}
	return spec, nil
}

// isCredential reports whether a field of a connection is private even where it is written out. Of a path, only the file is.
func isCredential(field *shape.Shape) bool { return field != nil && field.Private && !field.IsPath() }

// concealed gives a reference to a secret in place of a value. Leaving the field out could change whom the connection reaches, or as whom.
func (e *exporter) concealed(field string, v any) *yaml.Node {
	name, declaration := e.secretHolding(v)
	if declaration == nil && e.Sensitive {
		return toYAML(v)
	}
	if declaration == nil {
		name = regexp.MustCompile(`^[^A-Za-z]|\W`).ReplaceAllString(field, "_")
		variable := text(strings.ToUpper(name))
		variable.LineComment = "set this variable, or name another source; --sensitive writes the value out"
		declaration = mapping(text("env"), variable)
	}
	e.declared.secrets[name] = declaration
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: "${{ secrets." + name + " }}"}
}

// secretHolding gives the declared secret that a value was read from, if another file can read it the same way.
// A command cannot be carried over: it runs in the folder of the file that declares it.
func (e *exporter) secretHolding(v any) (name string, declaration *yaml.Node) {
	for _, secret := range e.Doc.Secrets() {
		if !secret.Used || secret.Command != nil {
			continue
		}
		held, _, err := e.secrets.Secret(secret.Name)
		if err != nil || held != v {
			continue
		}
		if secret.Env != "" {
			return secret.Name, mapping(text("env"), text(secret.Env))
		}
		return secret.Name, mapping(text("file"), text(secret.File))
	}
	return "", nil
}
