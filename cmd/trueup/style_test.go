package main

import (
	"go/ast"
	"go/token"
	"strings"
	"testing"
)

// TestOneThingALine has the rules of style for which the linter has no check.
func TestOneThingALine(t *testing.T) {
	for _, file := range sourceFiles(t) {
		ast.Inspect(file.File, func(node ast.Node) bool {
			fault := styleFault(node)
			if fault != "" {
				t.Errorf("%s: %s", file.fset.Position(node.Pos()), fault)
			}
			return true
		})
	}
}

func styleFault(node ast.Node) string {
	switch n := node.(type) {
	case *ast.IfStmt:
		if n.Init != nil && !onlyTests(n.Init, n.Cond) {
			return "do the work on a line of its own, above the `if`"
		}
	case *ast.SwitchStmt:
		if n.Init != nil {
			return "do the work on a line of its own, above the `switch`"
		}
	case *ast.BinaryExpr:
		if n.Op == token.LOR && (isAnd(n.X) || isAnd(n.Y)) {
			return "name the parts of a condition that mixes && and ||"
		}
	}
	return ""
}

func isAnd(e ast.Expr) bool {
	binary, ok := e.(*ast.BinaryExpr)
	return ok && binary.Op == token.LAND
}

// onlyTests reports whether the header of an `if` gets no more than an error, or is a lookup that tells whether it has found something.
func onlyTests(init ast.Stmt, condition ast.Expr) bool {
	assignment, ok := init.(*ast.AssignStmt)
	if !ok || len(assignment.Rhs) != 1 {
		return false
	}
	switch assignment.Rhs[0].(type) {
	case *ast.IndexExpr, *ast.TypeAssertExpr:
		return assignment.Tok == token.DEFINE && len(assignment.Lhs) == 2
	}
	var names []string
	for _, target := range assignment.Lhs {
		name, isName := target.(*ast.Ident)
		if !isName {
			return false
		}
		if name.Name != "_" {
			names = append(names, name.Name)
		}
	}
	last := names[len(names)-1]
	if strings.HasSuffix(strings.ToLower(last), "err") {
		return len(names) == 1
	}
	if not, ok := condition.(*ast.UnaryExpr); ok {
		condition = not.X
	}
	tested, isName := condition.(*ast.Ident)
	return assignment.Tok == token.DEFINE && len(assignment.Lhs) > 1 && isName && tested.Name == last
}
