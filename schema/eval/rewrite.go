package eval

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"
	"github.com/trueup-dev/trueup/schema/source"
	"github.com/trueup-dev/trueup/schema/value"
)

// rewrite changes an expression so that its names, members and operators go through the primitives, which
// know about typed, unknown and lazy values. It gives the ids that the expression looks up in `resources`.
func rewrite(root *ast.Node, functions map[string]Function) (mentions []string, err error) {
	r := &rewriter{
		functions: functions,
		lenient:   map[ast.Node]bool{},
		names:     map[ast.Node]string{},
		locals:    map[string]bool{evaluationName: true},
	}
	ast.Walk(root, Visitor(r.inspect))
	ast.Walk(root, Visitor(r.rewrite))
	return r.mentions, r.err
}

// evaluationName is what the library calls the value that a program is run with.
const evaluationName = "$env"

// Visitor lets a function visit the nodes of an expression.
type Visitor func(*ast.Node)

// Visit calls the function.
func (v Visitor) Visit(n *ast.Node) { v(n) }

type rewriter struct {
	functions map[string]Function
	// lenient holds the names and members that may be undefined.
	lenient map[ast.Node]bool
	// names holds the object of each member, as it is written.
	names    map[ast.Node]string
	locals   map[string]bool
	callees  []ast.Node
	mentions []string
	err      error
}

// inspect notes what rewrite needs to know from above a node.
func (r *rewriter) inspect(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.VariableDeclaratorNode:
		r.locals[n.Name] = true
	case *ast.CallNode:
		r.callees = append(r.callees, n.Callee)
		if r.functions[n.Callee.String()].Lenient && len(n.Arguments) > 0 {
			r.relax(n.Arguments[0])
		}
	case *ast.ChainNode:
		r.relax(n.Node)
	case *ast.MemberNode:
		r.names[n] = n.Node.String()
		id, isConstant := n.Property.(*ast.StringNode)
		if isConstant && r.names[n] == "resources" {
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
			*node = call("_name", constant(n.Value), lenient)
		}
	case *ast.MemberNode:
		*node = call("_member", n.Node, n.Property, lenient, constant(r.names[n]))
	case *ast.ChainNode:
		*node = n.Node
	case *ast.ConditionalNode:
		n.Cond = call("_truth", n.Cond)
	case *ast.PairNode:
		n.Key = call("_text", n.Key)
	case *ast.SliceNode:
		n.Node = call("_plain", n.Node)
	case *ast.UnaryNode:
		n.Node = call(operandOf(n.Operator), n.Node)
	case *ast.BinaryNode:
		*node = rewriteOperator(n)
	case *ast.BuiltinNode:
		*node = r.rewriteBuiltin(n)
	case *ast.CallNode:
		*node = r.rewriteCall(n)
	}
}

func rewriteOperator(n *ast.BinaryNode) ast.Node {
	switch n.Operator {
	case "??":
		return n
	case "==", "!=", "+", "<", ">", "<=", ">=", "in":
		return call("_operator", constant(n.Operator), n.Left, n.Right)
	}
	n.Left = call(operandOf(n.Operator), n.Left)
	n.Right = call(operandOf(n.Operator), n.Right)
	return n
}

// operandOf names the primitive that gives one of the library's operators what it expects.
func operandOf(operator string) string {
	switch operator {
	case "!", "not", "&&", "||", "and", "or":
		return "_truth"
	case "matches", "contains", "startsWith", "endsWith":
		return "_text"
	}
	return "_numbers"
}

// argumentsOf names the primitives that give one of the library's functions its first argument, and its others.
func argumentsOf(function string) (first, others string) {
	switch function {
	case "all", "none", "any", "one", "filter", "find", "findIndex", "findLast", "findLastIndex", "count":
		return "_list", "_truth"
	case "map", "reduce", "first", "last", "take", "reverse":
		return "_list", "_keep"
	case "concat":
		return "_list", "_list"
	case "sum", "abs", "ceil", "floor", "round", "log2", "int", "float", "max", "min", "mean", "median", "bitnot":
		return "_numbers", "_numbers"
	case "string", "splitAfter", "repeat", "indexOf", "lastIndexOf", "toBase64", "fromBase64", "fromJSON":
		return "_text", "_plain"
	case "toJSON":
		return "_json", "_plain"
	}
	return "_plain", "_plain"
}

// rewriteBuiltin calls ours in place of one of the library's functions, or hands that its arguments as it expects them.
func (r *rewriter) rewriteBuiltin(n *ast.BuiltinNode) ast.Node {
	if n.Name == "replace" && len(n.Arguments) > 2 {
		n.Arguments[2] = asPart(n.Arguments[2])
	}
	if _, ours := r.functions[n.Name]; ours {
		return call(n.Name, n.Arguments...)
	}
	first, others := argumentsOf(n.Name)
	for i, argument := range n.Arguments {
		predicate, isPredicate := argument.(*ast.PredicateNode)
		switch {
		case isPredicate:
			predicate.Node = call("_turn", call(others, predicate.Node))
		case i == 0:
			n.Arguments[i] = call(first, argument)
		default:
			n.Arguments[i] = call(others, argument)
		}
	}
	if n.Name == "uniq" && len(n.Arguments) > 0 {
		n.Arguments[0] = call("_pairwise", n.Arguments[0])
	}
	return call("_made", n)
}

// asPart marks a value that goes into a longer text. One that is written out is meant as it is, even if empty.
func asPart(n ast.Node) ast.Node {
	if value.Is[*ast.StringNode](n) {
		return n
	}
	return call("_part", n)
}

func (r *rewriter) rewriteCall(n *ast.CallNode) ast.Node {
	callee, ok := n.Callee.(*ast.IdentifierNode)
	if !ok {
		r.err = errors.New("values have no methods; call a function, as in upper(x)")
		return n
	}
	name := callee.Value
	isFraction := func(argument ast.Node) bool { return value.Is[*ast.FloatNode](argument) }
	if name == "version" && slices.ContainsFunc(n.Arguments, isFraction) {
		r.err = errors.New("put the version in quotes, since the number 22.10 is 22.1")
	}
	if _, known := r.functions[name]; !known {
		names := slices.AppendSeq(slices.Clone(builtin.Names), maps.Keys(r.functions))
		r.err = fmt.Errorf("there is no function %q%s", name, source.DidYouMean(name, names))
	}
	return call(name, n.Arguments...)
}

func call(name string, arguments ...ast.Node) ast.Node {
	return &ast.CallNode{
		Callee:    &ast.IdentifierNode{Value: name},
		Arguments: append([]ast.Node{&ast.IdentifierNode{Value: evaluationName}}, arguments...),
	}
}

func constant(s string) ast.Node { return &ast.StringNode{Value: s} }
