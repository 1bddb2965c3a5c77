package schema

import (
	"slices"

	"github.com/trueup-dev/trueup/schema/eval"
	"github.com/trueup-dev/trueup/schema/shape"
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
	t, err := b.doc.template(path)
	var text any
	if err == nil {
		text, err = t.Render(b.Evaluation, vars)
	}
	switch {
	case err != nil:
		b.fault("%v", err)
	case value.IsUnknown(text):
		b.values.Unknown = append(b.values.Unknown, shape.TemplateResult)
	default:
		fields[shape.TemplateResult] = text
	}
}
