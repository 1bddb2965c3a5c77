package schema

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/template"
	"text/template/parse"
)

// parsedTemplate is a template file whose fields, conditions and output go
// through the same helpers as expressions do.
type parsedTemplate struct {
	template *template.Template
	mentions []string
	// running is the evaluation that the template's functions serve.
	running *evaluation
}

// templateData is the dot of a template.
type templateData struct{}

func (templateData) keys() []string { return rootNames }

func (templateData) get(e *evaluation, name string) (any, bool, error) {
	value, err := e.name(name, false)
	return value, true, err
}

// render runs a template file, with extra variables above those of the place that names it.
func (e *evaluation) render(path string, extra map[string]any) (any, error) {
	t, err := e.doc.template(path)
	if err != nil {
		return nil, err
	}
	inner := &scope{parent: e.at.scope, prefix: e.at.scope.prefix, layers: []source{{value: extra}}}
	inner.rebuild(e.doc, nil)
	defer e.enter(&frame{file: e.at.file, scope: inner, each: e.at.each})()
	t.running = e
	var out renderBuffer
	switch err := t.template.Execute(&out, templateData{}); {
	case errors.Is(err, errUnknown), err == nil && strings.Contains(out.String(), unknownMark):
		e.doc.mentionSecrets(e.doc.texts[path])
		e.mention(t.mentions)
		return unknown{}, nil
	case err != nil:
		return nil, templateError(err)
	}
	return out.String(), nil
}

// unknownMark is what an unknown value prints, so that the rest of the template
// is still checked. It is not UTF-8, so no real output holds it.
const unknownMark = "\xff?"

type renderBuffer struct{ strings.Builder }

func (b *renderBuffer) Write(p []byte) (int, error) {
	if b.Len()+len(p) > maxFileBytes {
		return 0, errValueTooLarge
	}
	return b.Builder.Write(p)
}

// templateError keeps the template's line and the cause, and drops the rewritten source.
func templateError(err error) error {
	message := strings.TrimPrefix(err.Error(), "template: ")
	place, rest, ok := strings.Cut(message, ": executing ")
	if !ok {
		return errors.New(message)
	}
	_, cause, _ := strings.Cut(rest, ">: ")
	if call, reason, ok := strings.Cut(cause, ": "); ok && strings.HasPrefix(call, "error calling _") {
		cause = reason
	}
	return fmt.Errorf("%s: %s", place, cause)
}

const syntaxHint = "a template has Go's syntax, as in {{ .vars.NAME }} and {{ if .vars.NAME }}…{{ end }}"

func (d *Document) template(path string) (*parsedTemplate, error) {
	if t := d.templates[path]; t != nil {
		return t, nil
	}
	source, err := d.readText(path)
	if err != nil {
		return nil, err
	}
	if err := checkTemplateSyntax(path, source); err != nil {
		return nil, err
	}
	t := &parsedTemplate{}
	if t.template, err = template.New(path).Funcs(t.functions()).Parse(source); err != nil {
		return nil, fmt.Errorf("%w; %s", templateError(err), syntaxHint)
	}
	for _, part := range t.template.Templates() {
		t.rewriteList(part.Root)
		// Templates that call each other loop without a range.
		turn := &parse.ActionNode{NodeType: parse.NodeAction, Pipe: templateCall(0, "_turn")}
		part.Root.Nodes = slices.Insert(part.Root.Nodes, 0, parse.Node(turn))
	}
	d.templates[path] = t
	return t, nil
}

func (t *parsedTemplate) rewriteList(list *parse.ListNode) {
	if list == nil {
		return
	}
	branch := func(b *parse.BranchNode, last string) {
		t.rewritePipe(b.Pipe, last, false)
		t.rewriteList(b.List)
		t.rewriteList(b.ElseList)
	}
	for _, node := range list.Nodes {
		switch n := node.(type) {
		case *parse.ActionNode:
			if len(n.Pipe.Decl) > 0 {
				t.rewritePipe(n.Pipe, "", false)
			} else {
				t.rewritePipe(n.Pipe, "_print", false)
			}
		case *parse.IfNode:
			branch(&n.BranchNode, "_condition")
		case *parse.WithNode:
			branch(&n.BranchNode, "_condition")
		case *parse.RangeNode:
			branch(&n.BranchNode, "_range")
		case *parse.TemplateNode:
			t.rewritePipe(n.Pipe, "", false)
		}
	}
}

// rewritePipe rewrites a pipeline, and ends it with the function last, if one is named.
func (t *parsedTemplate) rewritePipe(pipe *parse.PipeNode, last string, lenient bool) {
	if pipe == nil {
		return
	}
	function := func(i int) string {
		if i < len(pipe.Cmds) {
			if name, ok := pipe.Cmds[i].Args[0].(*parse.IdentifierNode); ok {
				return name.Ident
			}
		}
		return ""
	}
	supplies := func(i int) bool { return function(i) == "default" || function(i) == "required" }
	for i, cmd := range pipe.Cmds {
		if len(cmd.Args) > 2 && strings.TrimPrefix(cmd.Args[1].String(), "$") == ".resources" {
			if id, ok := cmd.Args[2].(*parse.StringNode); ok {
				t.mentions = append(t.mentions, id.Text)
			}
		}
		logical := slices.Contains([]string{"and", "or", "not"}, function(i))
		for j, arg := range cmd.Args {
			cmd.Args[j] = t.rewriteArg(arg, lenient || supplies(i) || supplies(i+1))
			if logical && j > 0 && (j < len(cmd.Args)-1 || function(i) == "not") {
				cmd.Args[j] = templateCall(arg.Position(), "_condition", cmd.Args[j])
			}
		}
	}
	if last != "" {
		pipe.Cmds = append(pipe.Cmds, templateCall(pipe.Pos, last).Cmds[0])
	}
}

// rewriteArg turns .a.b into (_field . lenient "a" "b").
func (t *parsedTemplate) rewriteArg(arg parse.Node, lenient bool) parse.Node {
	var object parse.Node
	var fields []string
	switch n := arg.(type) {
	case *parse.PipeNode:
		t.rewritePipe(n, "", lenient)
	case *parse.FieldNode:
		object, fields = &parse.DotNode{NodeType: parse.NodeDot, Pos: n.Pos}, n.Ident
	case *parse.ChainNode:
		object, fields = t.rewriteArg(n.Node, lenient), n.Field
	case *parse.VariableNode:
		object, fields, n.Ident = n, n.Ident[1:], n.Ident[:1]
	}
	if len(fields) == 0 {
		return arg
	}
	if len(fields) > 1 && fields[0] == "resources" {
		t.mentions = append(t.mentions, fields[1])
	}
	args := []parse.Node{object, &parse.BoolNode{NodeType: parse.NodeBool, True: lenient}}
	for _, field := range fields {
		args = append(args, &parse.StringNode{NodeType: parse.NodeString, Quoted: strconv.Quote(field), Text: field})
	}
	return templateCall(arg.Position(), "_field", args...)
}

func templateCall(pos parse.Pos, function string, args ...parse.Node) *parse.PipeNode {
	args = append([]parse.Node{parse.NewIdentifier(function).SetPos(pos)}, args...)
	return &parse.PipeNode{NodeType: parse.NodePipe, Pos: pos, Cmds: []*parse.CommandNode{{NodeType: parse.NodeCommand, Pos: pos, Args: args}}}
}
