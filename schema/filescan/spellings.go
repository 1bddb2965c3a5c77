package filescan

import (
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"
	"github.com/trueup-dev/trueup/schema/source"
	"gopkg.in/yaml.v3"
)

// This file works out, without evaluating, which texts a path may come to on any host. Each is a spelling.

const (
	// anyText stands for a part that only a host knows. No path holds this character.
	anyText = "\x00"
	// maxHops is how far variables that name each other are followed.
	maxHops = 6
	// maxSpellings is how many texts are told apart.
	maxSpellings = 4096
)

func hasWildcard(spelling string) bool { return strings.Contains(spelling, anyText) }

func asGlob(spelling string) string { return strings.ReplaceAll(spelling, anyText, "*") }

// isOpen reports whether a spelling has no text of its own, and so would match every file.
func isOpen(spelling string) bool {
	onlyWildcards := hasWildcard(spelling) && strings.Trim(spelling, anyText+"./") == ""
	return spelling == "" || onlyWildcards
}

// spellings gives the texts that a scalar may have.
func (s *scanner) spellings(at place, scalar string, hops int) []string {
	all := []string{""}
	for _, segment := range source.Segments(scalar) {
		tails := []string{segment.Text}
		if segment.Expression {
			tails = s.outcomes(at, parseExpression(segment.Text), hops)
		}
		all = product(all, tails)
	}
	return all
}

// parseExpression gives nil's node for a faulty one, which is reported where it is loaded.
func parseExpression(text string) ast.Node {
	tree, err := parser.Parse(text)
	if err != nil {
		return &ast.NilNode{}
	}
	return tree.Node
}

func product(heads, tails []string) []string {
	if len(heads) > 1 && len(heads)*len(tails) > maxSpellings {
		tails = []string{anyText}
	}
	var all []string
	for _, head := range heads {
		for _, tail := range tails {
			all = append(all, head+tail)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// outcomes gives the texts that an expression may have.
func (s *scanner) outcomes(at place, node ast.Node, hops int) []string {
	either := func(nodes ...ast.Node) []string {
		var all []string
		for _, n := range nodes {
			all = append(all, s.outcomes(at, n, hops)...)
		}
		return all
	}
	switch n := node.(type) {
	case *ast.StringNode:
		return []string{n.Value}
	case *ast.ConditionalNode:
		return either(n.Exp1, n.Exp2)
	case *ast.BinaryNode:
		if n.Operator == "+" {
			return product(either(n.Left), either(n.Right))
		}
		return either(n.Left, n.Right)
	case *ast.CallNode:
		if n.Callee.String() == "default" {
			return either(n.Arguments...)
		}
	case *ast.MemberNode:
		if table, ok := n.Node.(*ast.MapNode); ok {
			return either(table.Pairs...)
		}
	case *ast.PairNode:
		return either(n.Value)
	}
	return s.outcomesOfReference(at, node, hops)
}

func (s *scanner) outcomesOfReference(at place, node ast.Node, hops int) []string {
	var all []string
	for _, n := range s.definitions(at, node, hops) {
		if n.Kind == yaml.ScalarNode && !source.IsNull(n) {
			all = append(all, s.spellings(at, n.Value, hops+1)...)
		}
	}
	// A host may give a variable any value, but it cannot add to a for_each that is written out.
	ofWrittenForEach := strings.HasPrefix(node.String(), "each.") && at.forEach != nil && source.IsLiteral(at.forEach)
	if all == nil || !ofWrittenForEach {
		all = append(all, anyText)
	}
	return all
}

// definitions gives what the files write for a reference to a variable or to `each`.
func (s *scanner) definitions(at place, node ast.Node, hops int) []*yaml.Node {
	if chain, ok := node.(*ast.ChainNode); ok {
		node = chain.Node
	}
	member, isMember := node.(*ast.MemberNode)
	if !isMember || hops > maxHops {
		return nil
	}
	key, isConstant := member.Property.(*ast.StringNode)
	object := member.Node.String()
	switch {
	case object == "vars" && isConstant:
		return s.vars[key.Value]
	case object == "each" && isConstant && at.forEach != nil:
		return s.eachDefinitions(at, key.Value, hops)
	}
	var all []*yaml.Node
	for _, definition := range s.definitions(at, member.Node, hops) {
		for _, parent := range s.nodesOf(at, definition, hops+1) {
			if !isConstant {
				all = append(all, valuesOf(at, parent)...)
				continue
			}
			entry := at.entries(parent).Get(key.Value)
			if entry != nil {
				all = append(all, entry)
			}
		}
	}
	return all
}

// eachDefinitions gives what the files write for each.key or each.value.
func (s *scanner) eachDefinitions(at place, part string, hops int) []*yaml.Node {
	var all []*yaml.Node
	for _, n := range s.nodesOf(place{file: at.file}, at.forEach, hops+1) {
		if part != "key" || n.Kind == yaml.SequenceNode {
			all = append(all, valuesOf(at, n)...)
			continue
		}
		for _, p := range at.entries(n) {
			all = append(all, p.Key)
		}
	}
	return all
}

// nodesOf looks through a scalar that is just a reference.
func (s *scanner) nodesOf(at place, n *yaml.Node, hops int) []*yaml.Node {
	segments := source.Segments(n.Value)
	if len(segments) != 1 || !segments[0].Expression {
		return []*yaml.Node{n}
	}
	var all []*yaml.Node
	for _, definition := range s.definitions(at, parseExpression(segments[0].Text), hops) {
		all = append(all, s.nodesOf(at, definition, hops+1)...)
	}
	return all
}

// valuesOf lists the items of a list, or the values of a mapping.
func valuesOf(at place, n *yaml.Node) []*yaml.Node {
	if n.Kind == yaml.SequenceNode {
		return source.Items(n)
	}
	var all []*yaml.Node
	for _, p := range at.entries(n) {
		all = append(all, p.Value)
	}
	return all
}
