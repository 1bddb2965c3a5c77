package shape

import (
	_ "embed"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/schema/value"
	"gopkg.in/yaml.v3"
)

//go:embed document.yaml
var documentSchema []byte

// Lazy gives JSON Schemas by name. Each is asked for only when it is needed.
type Lazy map[string]func() jsontext.Value

// ForEditors is one JSON Schema for whole state files. It describes what may
// be typed, so it accepts an expression anywhere and any scalar for text.
func ForEditors(kinds, connections Lazy) (jsontext.Value, error) {
	var root map[string]any
	if err := yaml.Unmarshal(documentSchema, &root); err != nil {
		return nil, err
	}
	if err := addProperties(root, "resource", kinds); err != nil {
		return nil, err
	}
	if err := addProperties(root, "connection", connections); err != nil {
		return nil, err
	}
	return json.Marshal(root, json.Deterministic(true), jsontext.WithIndent("  "))
}

// addProperties makes schemas the properties of one of the document's definitions.
func addProperties(root map[string]any, definition string, schemas Lazy) error {
	holder := root["$defs"].(map[string]any)[definition].(map[string]any)
	properties := holder["properties"].(map[string]any)
	for name, raw := range schemas {
		// A schema's own definitions move with it.
		defs := "#/$defs/" + definition + "/properties/" + name + "/anyOf/0/$defs/"
		moved := strings.ReplaceAll(string(raw()), "#/$defs/", defs)
		var s map[string]any
		if err := json.Unmarshal([]byte(moved), &s); err != nil {
			return err
		}
		properties[name] = loosen(s)
	}
	return nil
}

// loosen widens a schema from what a kind receives to what a user may type.
func loosen(v any) any {
	s, ok := v.(map[string]any)
	if !ok {
		return v
	}
	for _, keyword := range []string{"properties", "$defs"} {
		children, _ := s[keyword].(map[string]any)
		for name, child := range children {
			children[name] = loosen(child)
		}
	}
	for _, keyword := range []string{"items", "additionalProperties"} {
		if child, ok := s[keyword]; ok {
			s[keyword] = loosen(child)
		}
	}
	delete(s, "format")
	options := []any{s, map[string]any{"$ref": "#/$defs/expression"}, map[string]any{"type": "null"}}
	types := value.Items(s["type"])
	if slices.Contains(types, "string") && s["enum"] == nil {
		options = append(options, map[string]any{"type": []any{"number", "boolean"}})
	}
	if slices.Contains(types, "boolean") {
		options = append(options, map[string]any{"$ref": "#/$defs/boolean"})
	}
	if slices.Contains(types, "integer") {
		options = append(options, map[string]any{"type": "string", "pattern": "^[0-9]+$"})
	}
	if item, ok := s["items"]; ok {
		options = append(options, item)
	}
	loose := map[string]any{"anyOf": options}
	if description, ok := s["description"]; ok {
		loose["description"] = description
	}
	return loose
}
