package syntax

import (
	"strings"

	"github.com/trueup-dev/trueup/schema/python"
)

// The functions of this file go from the loosest operators to the tightest.

// tuple reads one part, or several with commas and no brackets.
func (p *parser) tuple(part func() Expr) Expr {
	first := part()
	if !p.at.is(",") {
		return first
	}
	n := &Tuple{Items: []Expr{first}}
	for p.accept(",") && p.at.kind != tagEnd && !p.at.is(")", "in", "=", "recursive") {
		n.Items = append(n.Items, part())
	}
	return n
}

// separated reads parts with commas, up to a closing bracket.
func (p *parser) separated(closing string, part func()) {
	for !p.accept(closing) {
		part()
		if !p.at.is(closing) {
			p.expect(",")
		}
	}
}

func (p *parser) expression() Expr {
	p.descend()
	defer p.ascend()
	n := p.or()
	for p.accept("if") {
		conditional := &Conditional{Then: n, Test: p.or()}
		if p.accept("else") {
			conditional.Else = p.expression()
		}
		n = conditional
	}
	return n
}

// chain reads operands with any of some operators between them, from the left.
func (p *parser) chain(operand func() Expr, operators ...string) Expr {
	n := operand()
	for p.at.is(operators...) {
		n = &Binary{Left: n, Operator: p.advance().text, Right: operand()}
	}
	return n
}

func (p *parser) or() Expr { return p.chain(p.and, "or") }

func (p *parser) and() Expr { return p.chain(p.not, "and") }

func (p *parser) not() Expr {
	if p.accept("not") {
		return &Unary{Operator: "not", Operand: p.not()}
	}
	return p.comparison()
}

func (p *parser) comparison() Expr {
	first := p.sum()
	var n *Comparison
	for {
		var operator string
		switch {
		case p.at.is("==", "!=", "<", "<=", ">", ">=", "in"):
			operator = p.advance().text
		case p.at.is("not") && p.peek().is("in"):
			operator = p.advance().text + " " + p.advance().text
		case n == nil:
			return first
		default:
			return n
		}
		if n == nil {
			n = &Comparison{Operands: []Expr{first}}
		}
		n.Operators = append(n.Operators, operator)
		n.Operands = append(n.Operands, p.sum())
	}
}

func (p *parser) sum() Expr { return p.chain(p.concatenation, "+", "-") }

func (p *parser) concatenation() Expr { return p.chain(p.product, "~") }

func (p *parser) product() Expr { return p.chain(p.power, "*", "/", "//", "%") }

func (p *parser) power() Expr { return p.chain(p.filtered, "**") }

func (p *parser) filtered() Expr {
	n := p.signed()
	for {
		switch {
		case p.accept("|"):
			n = p.filter(n)
		case p.accept("is"):
			n = p.test(n)
		case p.at.is("("):
			n = p.call(n)
		default:
			return n
		}
	}
}

// filters reads any number of them, and nothing else.
func (p *parser) filters(input Expr) Expr {
	for p.accept("|") {
		input = p.filter(input)
	}
	return input
}

func (p *parser) dottedName() string {
	parts := []string{p.expectName()}
	for p.accept(".") {
		parts = append(parts, p.expectName())
	}
	return strings.Join(parts, ".")
}

func (p *parser) filter(input Expr) Expr {
	n := &Filter{Input: input, Name: p.dottedName()}
	if p.at.is("(") {
		n.Arguments = p.arguments()
	}
	return n
}

func (p *parser) test(input Expr) Expr {
	negated := p.accept("not")
	n := &Filter{Input: input, Name: p.dottedName(), IsTest: true}
	startsValue := p.at.kind == word || p.at.kind == quoted || p.at.kind == number || p.at.is("[", "{")
	if p.at.is("(") {
		n.Arguments = p.arguments()
	} else if startsValue && !p.at.is("else", "or", "and") {
		n.Positional = []Expr{p.postfix(p.primary())}
	}
	if negated {
		return &Unary{Operator: "not", Operand: n}
	}
	return n
}

func (p *parser) signed() Expr {
	if p.at.is("-", "+") {
		return &Unary{Operator: p.advance().text, Operand: p.signed()}
	}
	return p.postfix(p.primary())
}

func (p *parser) postfix(n Expr) Expr {
	for {
		switch {
		case p.accept("."):
			n = p.attribute(n)
		case p.accept("["):
			n = p.subscript(n)
		case p.at.is("("):
			n = p.call(n)
		default:
			return n
		}
	}
}

func (p *parser) attribute(object Expr) Expr {
	if p.at.kind != number {
		name := p.expectName()
		p.noteMember(object, name)
		return &Attribute{Object: object, Name: name}
	}
	// a.0.1 has been cut as if 0.1 were a number.
	for index := range strings.SplitSeq(p.advance().text, ".") {
		object = &Item{Object: object, Key: &Constant{Value: python.IndexOrName(index)}}
	}
	return object
}

func (p *parser) noteMember(object Expr, key string) {
	name, isName := object.(*Name)
	if !isName {
		return
	}
	if p.Members == nil {
		p.Members = map[string][]string{}
	}
	p.Members[name.Name] = append(p.Members[name.Name], key)
}

func (p *parser) subscript(object Expr) Expr {
	bound := func() Expr {
		if p.at.is(":", "]") {
			return &Constant{}
		}
		return p.expression()
	}
	key := bound()
	if !p.accept(":") {
		p.expect("]")
		if constant, ok := key.(*Constant); ok {
			p.noteMember(object, python.Str(constant.Value))
		}
		return &Item{Object: object, Key: key}
	}
	n := &Slice{Object: object, Start: key, Stop: bound(), Step: &Constant{}}
	if p.accept(":") {
		n.Step = bound()
	}
	p.expect("]")
	return n
}

func (p *parser) call(callee Expr) Expr {
	n := &Call{Callee: callee, Arguments: p.arguments()}
	if _, byName := callee.(*Name); byName {
		p.Calls = append(p.Calls, n)
	}
	return n
}

func (p *parser) arguments() Arguments {
	var a Arguments
	p.expect("(")
	p.separated(")", func() {
		switch {
		case p.accept("*"):
			a.Star = p.expression()
		case p.accept("**"):
			a.StarStar = p.expression()
		case p.at.kind == word && p.peek().is("="):
			name := p.advance().text
			p.advance()
			a.Keywords = append(a.Keywords, Keyword{Name: name, Value: p.expression()})
		case a.Keywords != nil || a.Star != nil:
			python.Raise("an argument without a name must come before those with one")
		default:
			a.Positional = append(a.Positional, p.expression())
		}
	})
	return a
}

func (p *parser) primary() Expr {
	switch {
	case p.at.kind == word:
		return p.name(p.advance().text)
	case p.at.kind == quoted:
		var text strings.Builder
		for p.at.kind == quoted {
			text.WriteString(p.advance().text)
		}
		return &Constant{Value: text.String()}
	case p.at.kind == number:
		v, ok := python.ParseNumber(p.at.text)
		if !ok {
			python.Raise("%s is no number; an octal one starts with 0o", p.at.text)
		}
		p.advance()
		return &Constant{Value: v}
	case p.at.is("(", "[", "{"):
		return p.bracketed(p.advance().text)
	case p.at.is("."):
		python.Raise("this is Go's syntax, and a template whose name ends in .j2 is Jinja; rename the file, or write {{ NAME }}")
	}
	p.unexpected("a value")
	return nil
}

func (p *parser) name(written string) Expr {
	switch written {
	case "true", "True":
		return &Constant{Value: true}
	case "false", "False":
		return &Constant{Value: false}
	case "none", "None":
		return &Constant{}
	}
	p.Names = append(p.Names, written)
	return &Name{Name: written}
}

func (p *parser) bracketed(opening string) Expr {
	switch {
	case opening == "[":
		n := &List{}
		p.separated("]", func() { n.Items = append(n.Items, p.expression()) })
		return n
	case opening == "{":
		n := &Dict{}
		p.separated("}", func() {
			key := p.expression()
			p.expect(":")
			n.Entries = append(n.Entries, key, p.expression())
		})
		return n
	case p.accept(")"):
		return &Tuple{}
	}
	n := p.tuple(p.expression)
	p.expect(")")
	return n
}
