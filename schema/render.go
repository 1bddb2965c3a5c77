package schema

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/trueup-dev/trueup/schema/eval"
	"github.com/trueup-dev/trueup/schema/shape"
	"github.com/trueup-dev/trueup/schema/source"
	"github.com/trueup-dev/trueup/schema/value"
)

// takeTemplateVars removes a template's variables from the fields. They keep their characters, so they bypass the schema.
func takeTemplateVars(fields map[string]any) map[string]any {
	vars, isMapping := fields[shape.TemplateVars].(map[string]any)
	if isMapping {
		delete(fields, shape.TemplateVars)
	}
	return vars
}

// render replaces the field that names a template with the text that it gives.
func (b *specBuilder) render(fields map[string]any, field string, vars map[string]any) {
	path, given := fields[field].(string)
	delete(fields, field)
	defer func() { b.path = nil }()
	feedsTemplate := func(name string) bool { return name == field || name == shape.TemplateVars }
	switch {
	case slices.ContainsFunc(b.values.Unknown, feedsTemplate):
		b.values.Unknown = slices.DeleteFunc(b.values.Unknown, feedsTemplate)
		b.values.Unknown = append(b.values.Unknown, shape.TemplateResult)
	case given:
		b.path = []string{field}
		b.renderFile(fields, path, vars)
	case vars != nil:
		b.path = []string{shape.TemplateVars}
		b.fault("only a template takes vars")
	}
}

func (b *specBuilder) renderFile(fields map[string]any, path string, vars map[string]any) {
	b.Node = b.written().Value
	b.values.template = path
	b.NoteOrigin(eval.ByTemplate, path)
	text, err := b.renderText(path, vars)
	b.values.templates = b.Used.Paths(eval.ByTemplate)
	switch {
	case err != nil:
		b.fault("%v", err)
	case value.IsUnknown(text):
		b.values.Unknown = append(b.values.Unknown, shape.TemplateResult)
	default:
		fields[shape.TemplateResult] = text
	}
}

// IsJinja reports whether the name of a template says that it is Jinja. Any other is Go's.
func IsJinja(path string) bool {
	return slices.Contains([]string{".j2", ".jinja", ".jinja2"}, filepath.Ext(path))
}

func (b *specBuilder) renderText(path string, vars map[string]any) (any, error) {
	text, err := b.doc.readText(path)
	if err != nil {
		return nil, err
	}
	if source.IsVault([]byte(text)) {
		return nil, fmt.Errorf("%s: %w", path, source.ErrVault)
	}
	if vars != nil {
		defer b.Enter(b.WithVars(b.templateLayer(path, vars)))()
	}
	if IsJinja(path) {
		return b.RenderJinja(path, text)
	}
	t, err := b.doc.template(path, text)
	if err != nil {
		return nil, err
	}
	return t.Render(b.Evaluation)
}

// templateLayer is a template's own variables. Jinja goes through a mapping in written order, which only their nodes still have.
func (b *specBuilder) templateLayer(path string, vars map[string]any) eval.Definition {
	written := b.At.File.Locate(b.root, []string{shape.TemplateVars})
	if !IsJinja(path) || written.Key.Value != shape.TemplateVars {
		return eval.Definition{Value: vars}
	}
	ordered, err := b.Value(written.Value, eval.Lazy)
	if err != nil {
		return eval.Definition{Value: vars}
	}
	return eval.Definition{Value: ordered}
}
