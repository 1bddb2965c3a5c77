package schema

import (
	_ "embed"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

//go:embed document.yaml
var documentSchema []byte

// EditorSchema is one JSON Schema for whole state files. It describes what may
// be typed, so it accepts an expression anywhere and any scalar for text.
func EditorSchema(catalog Catalog) (jsontext.Value, error) {
	var root map[string]any
	if err := yaml.Unmarshal(documentSchema, &root); err != nil {
		return nil, err
	}
	defs := root["$defs"].(map[string]any)
	for holder, schemas := range map[string]map[string]func() jsontext.Value{"resource": catalog.Kinds, "connection": catalog.Connections} {
		properties := defs[holder].(map[string]any)["properties"].(map[string]any)
		for name, raw := range schemas {
			var s map[string]any
			at := "#/$defs/" + holder + "/properties/" + name + "/anyOf/0/$defs/"
			if err := json.Unmarshal([]byte(strings.ReplaceAll(string(raw()), "#/$defs/", at)), &s); err != nil {
				return nil, err
			}
			properties[name] = loosen(s)
		}
	}
	return json.Marshal(root, json.Deterministic(true), jsontext.WithIndent("  "))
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
	types := listOf(s["type"])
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
