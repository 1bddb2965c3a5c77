package template

import (
	gotemplate "text/template"
	"text/template/parse"

	"github.com/trueup-dev/trueup/schema/eval"
	"github.com/trueup-dev/trueup/schema/value"
)

// Most templates only fill in values. This file calls field and print for those directly, which the library would do by
// reflection at five times the cost.

// substitutionsOf gives the texts and the fields of a template, or nil if it has anything else.
func substitutionsOf(t *gotemplate.Template) []parse.Node {
	if t.Tree == nil || len(t.Templates()) > 1 {
		return nil
	}
	parts := make([]parse.Node, len(t.Root.Nodes))
	for i, node := range t.Root.Nodes {
		parts[i] = node
		if node.Type() == parse.NodeText {
			continue
		}
		field := printedField(node)
		if field == nil {
			return nil
		}
		parts[i] = field
	}
	return parts
}

// printedField gives the field of a node such as {{ .a.b }}, or nil.
func printedField(node parse.Node) *parse.FieldNode {
	action, isAction := node.(*parse.ActionNode)
	if !isAction || action.Pipe.Decl != nil || len(action.Pipe.Cmds) != 1 || len(action.Pipe.Cmds[0].Args) != 1 {
		return nil
	}
	field, _ := action.Pipe.Cmds[0].Args[0].(*parse.FieldNode)
	return field
}

// substitute renders a template of substitutions. It reports false for any other, and if a value is unknown or at fault.
func (t *Template) substitute() (text string, isDone bool) {
	if t.substitutions == nil {
		return "", false
	}
	var out eval.Buffer
	for _, part := range t.substitutions {
		var err error
		switch part := part.(type) {
		case *parse.TextNode:
			_, err = out.Write(part.Text)
		case *parse.FieldNode:
			err = t.printField(&out, part.Ident)
		}
		if err != nil {
			return "", false
		}
	}
	return out.String(), true
}

func (t *Template) printField(out *eval.Buffer, keys []string) error {
	var v any = dot{}
	for _, key := range keys {
		var err error
		v, err = t.running.Member(v, key, false, "")
		if err != nil {
			return err
		}
	}
	if value.IsUnknown(v) {
		return value.ErrUnknown
	}
	text, err := t.print(v)
	if err != nil {
		return err
	}
	_, err = out.Write([]byte(text))
	return err
}
