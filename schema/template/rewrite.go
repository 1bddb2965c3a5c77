package template

import (
	"slices"
	"strconv"
	"strings"
	gotemplate "text/template"
	"text/template/parse"

	"github.com/trueup-dev/trueup/schema/eval"
)

// rewrite changes a template so that its fields, conditions and output go through functions that know
// about typed, unknown and lazy values. It gives the ids that the template looks up in `resources`.
func rewrite(t *gotemplate.Template) (mentions []string) {
	r := &rewriter{functions: table()}
	for _, part := range t.Templates() {
		r.list(part.Root)
		// Templates that call each other loop without a range.
		turn := &parse.ActionNode{NodeType: parse.NodeAction, Pipe: call(0, "_turn")}
		part.Root.Nodes = slices.Insert(part.Root.Nodes, 0, parse.Node(turn))
	}
	return r.mentions
}

type rewriter struct {
	functions map[string]eval.Function
	mentions  []string
}

func (r *rewriter) list(list *parse.ListNode) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		switch n := node.(type) {
		case *parse.ActionNode:
			r.pipe(n.Pipe, false)
			if len(n.Pipe.Decl) == 0 {
				endWith(n.Pipe, "_print")
			}
		case *parse.IfNode:
			r.branch(&n.BranchNode, "_condition")
		case *parse.WithNode:
			r.branch(&n.BranchNode, "_condition")
		case *parse.RangeNode:
			r.branch(&n.BranchNode, "_range")
		case *parse.TemplateNode:
			r.pipe(n.Pipe, false)
		}
	}
}

func (r *rewriter) branch(b *parse.BranchNode, last string) {
	r.pipe(b.Pipe, false)
	endWith(b.Pipe, last)
	r.list(b.List)
	r.list(b.ElseList)
}

// pipe rewrites a pipeline. With lenient, its fields may be undefined.
func (r *rewriter) pipe(pipe *parse.PipeNode, lenient bool) {
	if pipe == nil {
		return
	}
	for i, command := range pipe.Cmds {
		r.noteIndexedResource(command)
		function := functionAt(pipe, i)
		getsDefault := r.functions[function].Lenient || r.functions[functionAt(pipe, i+1)].Lenient
		for j, arg := range command.Args {
			command.Args[j] = r.argument(arg, lenient || getsDefault)
			if isCondition(function, j, len(command.Args)) {
				command.Args[j] = call(arg.Position(), "_condition", command.Args[j])
			}
		}
	}
}

// functionAt names the function that a command of a pipeline calls, if it calls one.
func functionAt(pipe *parse.PipeNode, i int) string {
	if i >= len(pipe.Cmds) {
		return ""
	}
	if name, ok := pipe.Cmds[i].Args[0].(*parse.IdentifierNode); ok {
		return name.Ident
	}
	return ""
}

// isCondition reports whether a function judges the truth of one of a command's words. `and` and `or` only pass their last on.
func isCondition(function string, word, words int) bool {
	switch function {
	case "not":
		return word > 0
	case "and", "or":
		return word > 0 && word < words-1
	}
	return false
}

// noteIndexedResource notes the id in a command such as `index .resources "id"`.
func (r *rewriter) noteIndexedResource(command *parse.CommandNode) {
	if len(command.Args) < 3 || strings.TrimPrefix(command.Args[1].String(), "$") != ".resources" {
		return
	}
	if id, ok := command.Args[2].(*parse.StringNode); ok {
		r.mentions = append(r.mentions, id.Text)
	}
}

// argument turns .a.b into (_field . lenient "a" "b").
func (r *rewriter) argument(arg parse.Node, lenient bool) parse.Node {
	var object parse.Node
	var fields []string
	switch n := arg.(type) {
	case *parse.PipeNode:
		r.pipe(n, lenient)
	case *parse.FieldNode:
		object = &parse.DotNode{NodeType: parse.NodeDot, Pos: n.Pos}
		fields = n.Ident
	case *parse.ChainNode:
		object = r.argument(n.Node, lenient)
		fields = n.Field
	case *parse.VariableNode:
		object = n
		fields = n.Ident[1:]
		n.Ident = n.Ident[:1]
	}
	if len(fields) == 0 {
		return arg
	}
	if len(fields) > 1 && fields[0] == "resources" {
		r.mentions = append(r.mentions, fields[1])
	}
	args := []parse.Node{object, &parse.BoolNode{NodeType: parse.NodeBool, True: lenient}}
	for _, field := range fields {
		args = append(args, &parse.StringNode{NodeType: parse.NodeString, Quoted: strconv.Quote(field), Text: field})
	}
	return call(arg.Position(), "_field", args...)
}

func endWith(pipe *parse.PipeNode, function string) {
	pipe.Cmds = append(pipe.Cmds, call(pipe.Pos, function).Cmds[0])
}

func call(pos parse.Pos, function string, args ...parse.Node) *parse.PipeNode {
	words := append([]parse.Node{parse.NewIdentifier(function).SetPos(pos)}, args...)
	command := &parse.CommandNode{NodeType: parse.NodeCommand, Pos: pos, Args: words}
	return &parse.PipeNode{NodeType: parse.NodePipe, Pos: pos, Cmds: []*parse.CommandNode{command}}
}
