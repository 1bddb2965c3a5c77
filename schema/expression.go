package schema

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/compiler"
	"github.com/expr-lang/expr/conf"
	exprfile "github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm"
)

// program is a compiled expression.
type program struct {
	code *vm.Program
	// mentions are the ids that it looks up in `resources` by a constant, on any branch.
	mentions []string
}

// expression evaluates the source of one ${{ … }}.
func (e *evaluation) expression(source string) (any, error) {
	p := e.doc.programs[source]
	if p == nil {
		var err error
		if p, err = compile(source); err != nil {
			return nil, fmt.Errorf("in ${{ %s }}: %w", source, withoutSnippet(err))
		}
		e.doc.programs[source] = p
	}
	outer := e.usage
	e.usage = usage{}
	defer func() { e.add(outer) }()
	v, err := vm.Run(p.code, e)
	if err != nil {
		return e.failed(withoutSnippet(err), source, p)
	}
	if v = native(v); v == (unknown{}) {
		e.doc.mentionSecrets(source)
		e.mention(p.mentions)
	}
	if s, ok := v.(string); ok && e.secret && e.inputs != nil {
		e.inputs.Conceal(s)
	}
	return v, nil
}

func (e *evaluation) failed(err error, source string, p *program) (any, error) {
	if errors.Is(err, errUnknown) {
		e.doc.mentionSecrets(source)
		e.mention(p.mentions)
		return unknown{}, nil
	}
	if err.Error() == "memory budget exceeded" {
		err = errors.New("it makes more than 1,000,000 items or characters, which is the limit")
	}
	if problem, ok := errors.AsType[*Problem](err); ok {
		return nil, problem
	}
	_, unread := errors.AsType[*inputError](err)
	switch {
	case unread:
	case e.secret && e.inputs != nil:
		return nil, fmt.Errorf("${{ %s }} failed; the reason is hidden because it may hold a secret", source)
	case !e.secret && e.doc.hides(e.origins):
		return nil, fmt.Errorf("${{ %s }} failed; the reason is hidden, since %s", source, e.doc.privacyOf(e.origins).Reason)
	}
	return nil, fmt.Errorf("in ${{ %s }}: %w", source, err)
}

func withoutSnippet(err error) error {
	if located, ok := errors.AsType[*exprfile.Error](err); ok {
		if located.Prev != nil {
			return located.Prev
		}
		return errors.New(located.Message)
	}
	return err
}

// compile rewrites an expression so that names, members and operators go
// through the helpers, which know about typed, unknown and lazy values.
func compile(source string) (*program, error) {
	tree, err := parser.Parse(source)
	if err != nil {
		return nil, err
	}
	r := &rewriter{lenient: map[ast.Node]bool{}, names: map[ast.Node]string{}, locals: map[string]bool{"$env": true}}
	ast.Walk(&tree.Node, visitor(r.survey))
	ast.Walk(&tree.Node, visitor(r.rewrite))
	if r.err != nil {
		return nil, r.err
	}
	code, err := compiler.Compile(tree, &conf.Config{Functions: helperTable()})
	return &program{code: code, mentions: r.mentions}, err
}

type visitor func(*ast.Node)

func (v visitor) Visit(n *ast.Node) { v(n) }

type rewriter struct {
	lenient  map[ast.Node]bool
	names    map[ast.Node]string // of the object of a member, as written
	locals   map[string]bool
	callees  []ast.Node
	mentions []string
	err      error
}

// survey notes what rewrite needs to know from above a node.
func (r *rewriter) survey(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.VariableDeclaratorNode:
		r.locals[n.Name] = true
	case *ast.CallNode:
		r.callees = append(r.callees, n.Callee)
	case *ast.ChainNode:
		r.relax(n.Node)
	case *ast.MemberNode:
		r.names[n] = n.Node.String()
		if id, ok := n.Property.(*ast.StringNode); ok && r.names[n] == "resources" {
			r.mentions = append(r.mentions, id.Value)
		}
	case *ast.BinaryNode:
		if n.Operator == "??" || n.Operator == "in" {
			r.relax(n.Left)
		}
		if n.Operator == "in" {
			r.relax(n.Right)
		}
	}
}

// relax lets every step of a chain of members be undefined.
func (r *rewriter) relax(node ast.Node) {
	r.lenient[node] = true
	switch n := node.(type) {
	case *ast.MemberNode:
		r.relax(n.Node)
	case *ast.BinaryNode:
		if n.Operator == "??" {
			r.relax(n.Right)
		}
	}
}

func (r *rewriter) rewrite(node *ast.Node) {
	lenient := &ast.BoolNode{Value: r.lenient[*node]}
	switch n := (*node).(type) {
	case *ast.IdentifierNode:
		if !r.locals[n.Value] && !slices.Contains(r.callees, *node) {
			*node = helperCall("_name", literal(n.Value), lenient)
		}
	case *ast.MemberNode:
		*node = helperCall("_member", n.Node, n.Property, lenient, literal(r.names[n]))
	case *ast.ChainNode:
		*node = n.Node
	case *ast.ConditionalNode:
		n.Cond = helperCall("_truth", n.Cond)
	case *ast.PairNode:
		n.Key = helperCall("_text", n.Key)
	case *ast.SliceNode:
		n.Node = helperCall("_plain", n.Node)
	case *ast.UnaryNode:
		if n.Operator == "!" || n.Operator == "not" {
			n.Node = helperCall("_truth", n.Node)
		} else {
			n.Node = helperCall("_numbers", n.Node)
		}
	case *ast.BinaryNode:
		*node = rewriteOperator(n)
	case *ast.BuiltinNode:
		*node = rewriteBuiltin(n)
	case *ast.CallNode:
		*node = r.rewriteCall(n)
	}
}

func rewriteOperator(n *ast.BinaryNode) ast.Node {
	var operand string
	switch n.Operator {
	case "??":
		return n
	case "==", "!=", "+", "<", ">", "<=", ">=", "in":
		return helperCall("_operator", literal(n.Operator), n.Left, n.Right)
	case "&&", "||", "and", "or":
		operand = "_truth"
	case "matches", "contains", "startsWith", "endsWith":
		operand = "_text"
	default:
		operand = "_numbers"
	}
	n.Left, n.Right = helperCall(operand, n.Left), helperCall(operand, n.Right)
	return n
}

// rewriteBuiltin hands each of expr's functions its arguments in the form that it expects.
func rewriteBuiltin(n *ast.BuiltinNode) ast.Node {
	if _, ours := helpers()[n.Name]; ours {
		return helperCall(n.Name, n.Arguments...)
	}
	if n.Name == "replace" && len(n.Arguments) > 2 {
		n.Arguments[2] = asPart(n.Arguments[2])
	}
	first, others := "_plain", "_plain"
	switch n.Name {
	case "all", "none", "any", "one", "filter", "find", "findIndex", "findLast", "findLastIndex", "count":
		first, others = "_list", "_truth"
	case "map", "reduce", "first", "last", "take", "reverse":
		first, others = "_list", "_keep"
	case "concat":
		first, others = "_list", "_list"
	case "sum", "abs", "ceil", "floor", "round", "log2", "int", "float", "max", "min", "mean", "median", "bitnot":
		first, others = "_numbers", "_numbers"
	case "string", "trim", "trimPrefix", "trimSuffix", "upper", "lower", "split", "splitAfter", "replace", "repeat",
		"indexOf", "lastIndexOf", "hasPrefix", "hasSuffix", "toBase64", "fromBase64", "fromJSON":
		first = "_text"
	case "toJSON":
		first = "_json"
	}
	for i, arg := range n.Arguments {
		if predicate, ok := arg.(*ast.PredicateNode); ok {
			predicate.Node = helperCall("_turn", helperCall(others, predicate.Node))
		} else if i == 0 {
			n.Arguments[i] = helperCall(first, arg)
		} else {
			n.Arguments[i] = helperCall(others, arg)
		}
	}
	if n.Name == "uniq" && len(n.Arguments) > 0 {
		n.Arguments[0] = helperCall("_pairwise", n.Arguments[0])
	}
	return helperCall("_made", n)
}

// asPart marks a value that goes into a longer text. One that is written out is meant as it is, even if empty.
func asPart(n ast.Node) ast.Node {
	if is[*ast.StringNode](n) {
		return n
	}
	return helperCall("_part", n)
}

func (r *rewriter) rewriteCall(n *ast.CallNode) ast.Node {
	callee, ok := n.Callee.(*ast.IdentifierNode)
	if !ok {
		r.err = errors.New("values have no methods; call a function, as in upper(x)")
		return n
	}
	if callee.Value == "version" && slices.ContainsFunc(n.Arguments, func(arg ast.Node) bool { return is[*ast.FloatNode](arg) }) {
		r.err = errors.New("put the version in quotes, since the number 22.10 is 22.1")
	}
	if _, ok := helpers()[callee.Value]; !ok || strings.HasPrefix(callee.Value, "_") {
		names := append(slices.Collect(maps.Keys(helpers())), builtin.Names...)
		r.err = fmt.Errorf("there is no function %q%s", callee.Value, DidYouMean(callee.Value, names))
	}
	return helperCall(callee.Value, n.Arguments...)
}

func helperCall(name string, args ...ast.Node) ast.Node {
	return &ast.CallNode{
		Callee:    &ast.IdentifierNode{Value: name},
		Arguments: append([]ast.Node{&ast.IdentifierNode{Value: "$env"}}, args...),
	}
}

func literal(s string) ast.Node { return &ast.StringNode{Value: s} }
