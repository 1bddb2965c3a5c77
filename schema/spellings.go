package schema

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"
	"gopkg.in/yaml.v3"
)

// This file works out, without evaluating, which texts a path may come to on any host.

// anyText stands for a part that only a host knows. No path holds this character.
const anyText = "\x00"

// maxHops is how far variables that name each other are followed, and maxSpellings how many texts are told apart.
const maxHops, maxSpellings = 6, 4096

// isOpen reports whether a spelling has no text of its own, and so would match every file.
func isOpen(spelling string) bool {
	return spelling == "" || strings.Contains(spelling, anyText) && strings.Trim(spelling, anyText+"./") == ""
}

// isLitter reports whether a file is an editor's or another tool's, which no wildcard means.
func isLitter(path string) bool {
	name := filepath.Base(path)
	return name[0] == '.' || name[0] == '#' || strings.HasSuffix(name, "~") || slices.Contains([]string{".bak", ".orig", ".rej", ".swp"}, filepath.Ext(name))
}

// matches lists what exists of a spelling.
func matches(from *file, spelling string) []string {
	quote := strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, anyText, "*").Replace
	pattern, err := (&file{dir: quote(from.dir)}).path(quote(spelling))
	if err != nil {
		return nil
	}
	paths, _ := filepath.Glob(pattern) // all but the stars is quoted
	parts := strings.Split(pattern, "/")
	return slices.DeleteFunc(paths, func(path string) bool {
		for i, name := range strings.Split(path, "/") {
			if strings.Contains(parts[i], "*") && parts[i][0] != '.' && isLitter(name) {
				return true
			}
		}
		return false
	})
}

// spellings gives the texts that a scalar may have.
func (s *surveyor) spellings(at site, scalar string, hops int) []string {
	segments, _ := scan(scalar) // its faults are reported where it is loaded
	all := []string{""}
	for _, seg := range segments {
		if seg.expression {
			all = product(all, s.outcomes(at, parseTree(seg.text), hops))
		} else {
			all = product(all, []string{seg.text})
		}
	}
	return all
}

func parseTree(source string) ast.Node {
	tree, err := parser.Parse(source)
	if err != nil {
		return &ast.NilNode{}
	}
	return tree.Node
}

func product(heads, tails []string) (all []string) {
	if len(heads) > 1 && len(heads)*len(tails) > maxSpellings {
		tails = []string{anyText}
	}
	for _, head := range heads {
		for _, tail := range tails {
			all = append(all, head+tail)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// outcomes gives the texts that an expression may have.
func (s *surveyor) outcomes(at site, node ast.Node, hops int) (all []string) {
	either := func(nodes ...ast.Node) (all []string) {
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
	for _, n := range s.definitions(at, node, hops) {
		if n.Kind == yaml.ScalarNode && !isNull(n) {
			all = append(all, s.spellings(at, n.Value, hops+1)...)
		}
	}
	// A host may give a variable any value, but it cannot add to a for_each that is written out.
	if all == nil || !strings.HasPrefix(node.String(), "each.") || at.forEach == nil || !isLiteral(at.forEach) {
		all = append(all, anyText)
	}
	return all
}

// definitions gives what the files write for a reference to a variable or to `each`.
func (s *surveyor) definitions(at site, node ast.Node, hops int) (all []*yaml.Node) {
	if chain, ok := node.(*ast.ChainNode); ok {
		node = chain.Node
	}
	member, ok := node.(*ast.MemberNode)
	if !ok || hops > maxHops {
		return nil
	}
	key, fixed := member.Property.(*ast.StringNode)
	var parents []*yaml.Node
	switch root := member.Node.String(); {
	case root == "vars" && fixed:
		return s.vars[key.Value]
	case root == "each" && fixed && at.forEach != nil:
		for _, n := range s.nodesOf(site{file: at.file}, at.forEach, hops+1) {
			all = append(all, children(at, n, key.Value == "key")...)
		}
		return all
	default:
		for _, n := range s.definitions(at, member.Node, hops) {
			parents = append(parents, s.nodesOf(at, n, hops+1)...)
		}
	}
	for _, parent := range parents {
		if !fixed {
			all = append(all, children(at, parent, false)...)
		} else if value := find(at.entries(parent), key.Value).value; value != nil {
			all = append(all, value)
		}
	}
	return all
}

// nodesOf looks through a scalar that is just a reference.
func (s *surveyor) nodesOf(at site, n *yaml.Node, hops int) (all []*yaml.Node) {
	segments, _ := scan(n.Value) // its faults are reported where it is loaded
	if len(segments) != 1 || !segments[0].expression {
		return []*yaml.Node{n}
	}
	for _, definition := range s.definitions(at, parseTree(segments[0].text), hops) {
		all = append(all, s.nodesOf(at, definition, hops+1)...)
	}
	return all
}

// children lists the items of a list, or else the values or the keys of a mapping.
func children(at site, n *yaml.Node, keys bool) (all []*yaml.Node) {
	if n.Kind == yaml.SequenceNode {
		return items(n)
	}
	for _, p := range at.entries(n) {
		all = append(all, map[bool]*yaml.Node{false: p.value, true: p.key}[keys])
	}
	return all
}

// reads takes the files of every readFile at or below a node.
func (s *surveyor) reads(at site, n *yaml.Node) {
	if n == nil {
		return
	}
	n = deref(n)
	for _, child := range n.Content {
		s.reads(at, child)
	}
	if !strings.Contains(n.Value, "readFile") {
		return
	}
	segments, _ := scan(n.Value) // its faults are reported where it is loaded
	for _, seg := range slices.DeleteFunc(segments, func(seg segment) bool { return !seg.expression }) {
		ast.Walk(new(parseTree(seg.text)), visitor(func(node *ast.Node) {
			if call, ok := (*node).(*ast.CallNode); ok && call.Callee.String() == "readFile" && len(call.Arguments) == 1 {
				s.takeAll(at, n, s.outcomes(at, call.Arguments[0], 0))
			}
		}))
	}
}
