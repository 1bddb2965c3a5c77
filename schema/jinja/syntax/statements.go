package syntax

import (
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/schema/python"
)

// statement reads a tag from its name on, and all that belongs to it, up to the end of its last tag.
func (p *parser) statement() Node {
	name := p.expectName()
	switch name {
	case "if":
		return p.ifStatement()
	case "for":
		return p.forStatement()
	case "break", "continue":
		if p.loops == 0 {
			python.Raise("the tag %s is outside a loop", name)
		}
		return &Jump{Breaks: name == "break"}
	case "set":
		return p.setStatement()
	case "do":
		return &Set{Value: p.tuple(p.expression)}
	case "print":
		return &Output{Value: p.expression()}
	case "with":
		return p.withStatement()
	case "filter":
		captured := &Capture{}
		filtered := p.filters(p.filter(captured))
		captured.Body = p.separateBody("endfilter")
		return &Output{Value: filtered}
	case "macro":
		macro := &Macro{Name: p.expectName()}
		macro.Parameters = p.parameters()
		p.macroBody(macro, "endmacro")
		return &Set{Target: &Name{Name: macro.Name}, Value: macro}
	case "call":
		return p.callStatement()
	case "autoescape":
		return p.autoescapeStatement()
	}
	return p.loadingStatement(name)
}

func (p *parser) ifStatement() Node {
	n := &If{}
	for more := true; more; more = p.accept("elif") {
		branch := Branch{Line: p.at.line, Test: p.tuple(p.or)}
		branch.Body = p.body("elif", "else", "endif")
		n.Branches = append(n.Branches, branch)
	}
	if p.accept("else") {
		n.Branches = append(n.Branches, Branch{Body: p.body("endif")})
	}
	p.advance()
	return n
}

func (p *parser) forStatement() Node {
	n := &For{Target: p.tuple(p.target)}
	p.expect("in")
	n.Items = p.tuple(p.or)
	if p.accept("if") {
		n.Filter = p.expression()
	}
	n.Recursive = p.accept("recursive")
	p.loops++
	n.Body = p.body("else", "endfor")
	p.loops--
	if p.accept("else") {
		n.Else = p.body("endfor")
	}
	p.advance()
	return n
}

// target reads a name to assign to, or several in brackets.
func (p *parser) target() Expr {
	if p.accept("(") {
		p.descend()
		defer p.ascend()
		targets := p.tuple(p.target)
		p.expect(")")
		return targets
	}
	var target Expr = &Name{Name: p.expectName()}
	if p.accept(".") {
		return &Attribute{Object: target, Name: p.expectName()}
	}
	return target
}

func (p *parser) setStatement() Node {
	n := &Set{Target: p.tuple(p.target)}
	if p.accept("=") {
		n.Value = p.tuple(p.expression)
		return n
	}
	captured := &Capture{}
	n.Value = p.filters(captured)
	captured.Body = p.separateBody("endset")
	return n
}

func (p *parser) withStatement() Node {
	n := &With{}
	for p.at.kind != tagEnd {
		if n.Assignments != nil {
			p.expect(",")
		}
		target := p.target()
		p.expect("=")
		n.Assignments = append(n.Assignments, &Set{Target: target, Value: p.expression()})
	}
	n.Body = p.closedBody("endwith")
	return n
}

func (p *parser) autoescapeStatement() Node {
	setting, isConstant := p.expression().(*Constant)
	if !isConstant || python.Truth(setting.Value) {
		python.Raise("autoescape is not supported; use the filter e on each value")
	}
	return &With{Body: p.closedBody("endautoescape")}
}

func (p *parser) parameters() []Keyword {
	var parameters []Keyword
	p.expect("(")
	p.separated(")", func() {
		parameter := Keyword{Name: p.expectName()}
		if p.accept("=") {
			parameter.Value = p.expression()
		}
		parameters = append(parameters, parameter)
	})
	return parameters
}

func (p *parser) macroBody(macro *Macro, ender string) {
	before := len(p.Names)
	macro.Body = p.separateBody(ender)
	macro.TakesMore = slices.Contains(p.Names[before:], "varargs")
	macro.TakesMoreNamed = slices.Contains(p.Names[before:], "kwargs")
}

func (p *parser) callStatement() Node {
	caller := &Macro{Name: "caller"}
	if p.at.is("(") {
		caller.Parameters = p.parameters()
	}
	call, isCall := p.expression().(*Call)
	if !isCall {
		python.Raise("the tag call needs the call of a macro")
	}
	p.macroBody(caller, "endcall")
	call.Keywords = append(call.Keywords, Keyword{Name: "caller", Value: caller})
	return &Output{Value: call}
}

// loadingStatement reads a tag that has to do with other templates.
func (p *parser) loadingStatement(name string) Node {
	switch name {
	case "block":
		return p.blockStatement()
	case "extends":
		return &Extends{Template: p.otherTemplate()}
	case "include":
		n := &Include{Template: p.otherTemplate(), IgnoreMissing: p.accept("ignore")}
		if n.IgnoreMissing {
			p.expect("missing")
		}
		n.WithContext = p.withContext(true)
		return n
	case "import":
		n := &Import{Template: p.otherTemplate()}
		p.expect("as")
		n.As = p.expectName()
		n.WithContext = p.withContext(false)
		return n
	case "from":
		return p.fromStatement()
	}
	if name == "else" || name == "elif" || strings.HasPrefix(name, "end") {
		python.Raise("the tag %s does not belong here", name)
	}
	python.Raise("the tag %s is not supported", name)
	return nil
}

func (p *parser) otherTemplate() Expr {
	name := p.expression()
	p.Loads = append(p.Loads, name)
	return name
}

func (p *parser) atContext() bool { return p.at.is("with", "without") && p.peek().is("context") }

func (p *parser) withContext(byDefault bool) bool {
	if !p.atContext() {
		return byDefault
	}
	with := p.advance().is("with")
	p.advance()
	return with
}

func (p *parser) fromStatement() Node {
	n := &Import{Template: p.otherTemplate()}
	p.expect("import")
	for more := true; more && !p.atContext(); more = p.accept(",") {
		alias := Alias{Name: p.expectName()}
		alias.As = alias.Name
		if p.accept("as") {
			alias.As = p.expectName()
		}
		n.Names = append(n.Names, alias)
	}
	n.WithContext = p.withContext(false)
	return n
}

func (p *parser) blockStatement() Node {
	n := &Block{Name: p.expectName(), Scoped: p.accept("scoped"), Required: p.accept("required")}
	if p.Blocks[n.Name] != nil {
		python.Raise("the block %s is defined twice", n.Name)
	}
	if p.Blocks == nil {
		p.Blocks = map[string]*Block{}
	}
	p.Blocks[n.Name] = n
	n.Body = p.separateBody("endblock")
	p.accept(n.Name)
	return n
}
