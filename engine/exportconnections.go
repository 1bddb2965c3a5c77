package engine

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/trueup-dev/trueup/schema"
)

// preamble is what an export declares ahead of its resources, so that the file plans on its own and against the same server.
type preamble struct {
	secrets, connections map[string]*yaml.Node
}

// nodes gives the top-level keys and their values.
func (p preamble) nodes() []*yaml.Node {
	var nodes []*yaml.Node
	add := func(key string, entries map[string]*yaml.Node) {
		if len(entries) == 0 {
			return
		}
		section := mapping()
		for _, name := range slices.Sorted(maps.Keys(entries)) {
			section.Content = append(section.Content, text(name), entries[name])
		}
		nodes = append(nodes, text(key), section)
	}
	add("secrets", p.secrets)
	add("connections", p.connections)
	return nodes
}

// connections evaluates the declared connections of a type, and requires the one that the request names.
func (e Export) connections(kind string) (map[string]jsontext.Value, error) {
	all, err := e.Doc.Connections(kind, e.Secrets)
	if err != nil {
		return nil, err
	}
	name := e.Request.Connection
	if name != "" && all[name] == nil {
		return nil, fmt.Errorf("no %s connection is named %q", kind, name)
	}
	return all, nil
}

// usedConnections names the connections through which the objects of a kind were read, and says whether that was as the default.
func (e Export) usedConnections(shape *schema.Shape) (names []string, asDefault bool) {
	all := e.Request.Connections
	names = slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(name string) bool { return name == "" })
	chooses := slices.ContainsFunc(shape.Fields, func(field schema.Field) bool { return field.Format == "connection" })
	if !chooses {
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
func (e Export) declareConnections(ctx context.Context, p preamble, shape *schema.Shape) error {
	// Evaluated without secrets, a connection lacks each field that one went into.
	public, err := e.Doc.Connections(shape.Connection, NewSecrets(ctx, e.Doc, Options{NoSecrets: true}))
	if err != nil {
		return err
	}
	names, asDefault := e.usedConnections(shape)
	for _, name := range names {
		var fields, publicFields map[string]any
		if err := json.Unmarshal(e.Request.Connections[name], &fields); err != nil {
			return err
		}
		if err := json.Unmarshal(public[name], &publicFields); err != nil {
			return err
		}
		spec := mapping()
		for _, field := range slices.Sorted(maps.Keys(fields)) {
			value := toYAML(fields[field])
			if publicFields[field] == nil || isCredential(field) {
				value = e.concealed(p, name+"_"+field, fields[field])
			}
			spec.Content = append(spec.Content, text(field), value)
		}
		declaration := mapping(text(shape.Connection), spec)
		if asDefault {
			declaration.Content = append(declaration.Content, text("default"), toYAML(true))
		}
		p.connections[name] = declaration
	}
	return nil
}

// isCredential reports whether a field of a connection is private even where it is written out.
func isCredential(field string) bool { return field == "password" || field == "token" }

// concealed gives a reference to a secret in place of a value. Leaving the field out could change whom the connection reaches, or as whom.
func (e Export) concealed(p preamble, field string, value any) *yaml.Node {
	name, declaration := e.secretHolding(value)
	if declaration == nil && e.Sensitive {
		return toYAML(value)
	}
	if declaration == nil {
		name = regexp.MustCompile(`^[^A-Za-z]|\W`).ReplaceAllString(field, "_")
		variable := text(strings.ToUpper(name))
		variable.LineComment = "set this variable, or name another source; --sensitive writes the value out"
		declaration = mapping(text("env"), variable)
	}
	p.secrets[name] = declaration
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: "${{ secrets." + name + " }}"}
}

// secretHolding gives the declared secret that a value was read from, if another file can read it the same way.
// A command cannot be carried over: it runs in the folder of the file that declares it.
func (e Export) secretHolding(value any) (name string, declaration *yaml.Node) {
	for _, secret := range e.Doc.Secrets() {
		if !secret.Used || secret.Command != nil {
			continue
		}
		held, _, err := e.Secrets.Secret(secret)
		if err != nil || held != value {
			continue
		}
		if secret.Env != "" {
			return secret.Name, mapping(text("env"), text(secret.Env))
		}
		return secret.Name, mapping(text("file"), text(secret.File))
	}
	return "", nil
}
