package engine

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/trueup-dev/trueup/engine/journal"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/schema"
)

// Export describes live objects as a state file.
type Export struct {
	Env     modules.Env
	Request modules.ExportRequest
	// Doc declares the connections, and Secrets reads what those need.
	Doc     *schema.Document
	Secrets *Secrets
	// Sensitive includes what is private, or has held a secret.
	Sensitive bool
}

var errPrivate = errors.New("may hold a secret, so it is left out; --sensitive exports it all the same")

// Write prints the objects of the kinds, whose plan is then empty.
func (e Export) Write(ctx context.Context, w io.Writer, kinds []modules.Kind) error {
	j, err := journal.Open(e.Env.StateDir)
	if err != nil {
		return err
	}
	resources := &yaml.Node{Kind: yaml.MappingNode}
	taken := map[string]bool{}
	var omitted []string
	needed := preamble{secrets: map[string]*yaml.Node{}, connections: map[string]*yaml.Node{}}
	for _, kind := range kinds {
		shape, err := schema.ParseShape(kind.Info().Schema())
		if err == nil && shape.Connection != "" {
			e.Request.Connections, err = e.connections(shape.Connection)
		}
		if err != nil {
			return err
		}
		all, err := kind.Export(ctx, e.Env, e.Request)
		if (errors.Is(err, modules.ErrNoExport) || errors.Is(err, modules.ErrNoNames)) && len(kinds) > 1 {
			continue
		} else if err != nil {
			return err
		}
		if shape.Connection != "" && len(all) > 0 {
			if err := e.declareConnections(ctx, needed, shape); err != nil {
				return err
			}
		}
		for _, object := range all {
			if object.Spec == nil {
				omitted = append(omitted, strings.ReplaceAll(object.Note, "\n", " "))
				continue
			}
			if taken[kind.Info().Name+" "+object.ID] {
				continue
			}
			id := text(object.ID)
			if taken[object.ID] {
				id = text(kind.Info().Name + " " + object.ID)
			}
			taken[object.ID], taken[kind.Info().Name+" "+object.ID] = true, true
			spec, err := e.spec(&object, shape, j)
			if errors.Is(err, errPrivate) && len(e.Request.Names) == 0 {
				omitted = append(omitted, err.Error())
				continue
			} else if err != nil {
				return err
			}
			id.Value, id.HeadComment = strings.ReplaceAll(id.Value, "\n", " "), strings.TrimSpace(object.Note)
			resources.Content = append(resources.Content, id, mapping(text(kind.Info().Name), spec))
		}
	}
	encoder := yaml.NewEncoder(w)
	encoder.SetIndent(2)
	top := text("resources")
	top.HeadComment = strings.Join(omitted, "\n")
	return encoder.Encode(mapping(append(needed.nodes(), top, resources)...))
}

// spec converts a spec to YAML, in the order of the schema's fields, less what may not be shown.
func (e Export) spec(object *modules.Exported, shape *schema.Shape, j *journal.Journal) (*yaml.Node, error) {
	var fields map[string]any
	if err := json.Unmarshal(object.Spec, &fields); err != nil {
		return nil, err
	}
	out := mapping()
	for _, field := range shape.Fields {
		value, given := fields[field.Name]
		entries, _ := value.(map[string]any)
		for _, path := range object.Private {
			if key, ok := strings.CutPrefix(path, field.Name+"."); ok && !e.Sensitive {
				delete(entries, key)
				object.Note += leftOut(path)
			}
		}
		hidden := slices.Contains(object.Private, field.Name) || field.Private && j.HeldSecret(object.Object)
		switch {
		case !given:
		case hidden && !e.Sensitive && object.Whole:
			return nil, fmt.Errorf("%s %w", nameOf(object.Object), errPrivate)
		case hidden && !e.Sensitive:
			object.Note += leftOut(field.Name)
		default:
			out.Content = append(out.Content, text(field.Name), toYAML(value))
		}
	}
	return out, nil
}

func leftOut(field string) string {
	return fmt.Sprintf("\n`%s` may hold a secret, so it is left out; --sensitive includes it.", field)
}

func mapping(content ...*yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.MappingNode, Content: content}
}

// text is a scalar that loads as exactly s.
func text(s string) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: schema.Escape(s)}
	// The library writes some texts as blocks that it then reads differently.
	if strings.TrimLeft(s, " \t\r\n") != s || strings.ContainsAny(s, "\u0085\u2028\u2029\uFEFF") || s == "<<" {
		n.Style = yaml.DoubleQuotedStyle
	}
	return n
}

func toYAML(value any) *yaml.Node {
	switch value := value.(type) {
	case string:
		return text(value)
	case []any:
		list := &yaml.Node{Kind: yaml.SequenceNode}
		for _, item := range value {
			list.Content = append(list.Content, toYAML(item))
		}
		return list
	case map[string]any:
		m := mapping()
		for _, key := range slices.Sorted(maps.Keys(value)) {
			m.Content = append(m.Content, text(key), toYAML(value[key]))
		}
		return m
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: string(modules.JSON(value))}
}
