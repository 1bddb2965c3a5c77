package syntax

import (
	"fmt"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/schema/python"
	"github.com/trueup-dev/trueup/schema/source"
)

// Error is a fault at a line of a template.
type Error struct {
	// Name is empty for the text of a variable.
	Name string
	Line int
	Err  error
}

func (e *Error) Error() string {
	if e.Name == "" {
		return e.Err.Error()
	}
	return fmt.Sprintf("%s:%d: %v", e.Name, e.Line, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// Parse reads a text. With mayHaveHeader, a first line that starts with "#jinja2:" sets options.
func Parse(name, text string, options Options, mayHaveHeader bool) (*Template, error) {
	t := &Template{Name: name, Options: options, FinalNewlines: len(text) - len(strings.TrimRight(text, "\n"))}
	p := &parser{Template: t, lexer: &lexer{line: 1}}
	err := python.Try(func() {
		header, hasHeader := strings.CutPrefix(text, headerMark)
		firstLine := 1
		if hasHeader && mayHaveHeader {
			header, text, _ = strings.Cut(header, "\n")
			t.Options.readHeader(header)
			firstLine++
		}
		p.lexer = newLexer(text, t.Options, firstLine)
		p.advance()
		t.Body = p.statements()
	})
	if err != nil {
		return nil, &Error{Name: name, Line: p.line(), Err: err}
	}
	return t, nil
}

type parser struct {
	*Template
	lexer *lexer
	// at is the token at hand. ahead is the next, if that has been looked at.
	at    token
	ahead *token
	// lexing is set while the lexer works, so that a fault of its own is placed at its line.
	lexing bool
	// depth is that of tags and brackets, loops that of the loops at hand, and tagLength counts the tokens of the tag at hand.
	depth, loops, tagLength int
}

func (p *parser) line() int {
	if p.lexing || p.at.line == 0 {
		return p.lexer.line
	}
	return p.at.line
}

// advance gives the token at hand, and goes on to the next.
func (p *parser) advance() token {
	// A chain of operators is a tree as deep as it is long.
	const longestTag = 100_000
	p.tagLength++
	if p.tagLength > longestTag {
		python.Raise("the tag has more than 100,000 words and signs, which is the limit")
	}
	passed := p.at
	if p.ahead != nil {
		p.at, p.ahead = *p.ahead, nil
	} else {
		p.at = p.read()
	}
	return passed
}

func (p *parser) read() token {
	p.lexing = true
	t := p.lexer.token()
	p.lexing = false
	return t
}

func (p *parser) peek() token {
	if p.ahead == nil {
		p.ahead = new(p.read())
	}
	return *p.ahead
}

// is reports whether a token is one of some words or operators.
func (t token) is(texts ...string) bool {
	return (t.kind == word || t.kind == operator) && slices.Contains(texts, t.text)
}

func (p *parser) accept(text string) bool {
	found := p.at.is(text)
	if found {
		p.advance()
	}
	return found
}

func (p *parser) expect(text string) {
	if !p.accept(text) {
		p.unexpected(fmt.Sprintf("%q", text))
	}
}

func (p *parser) expectName() string {
	if p.at.kind != word {
		p.unexpected("a name")
	}
	return p.advance().text
}

func (p *parser) endTag() {
	if p.at.kind != tagEnd {
		p.unexpected("the end of the tag")
	}
	p.advance()
}

func (p *parser) unexpected(wanted string) {
	found := fmt.Sprintf("%q", p.at.text)
	switch p.at.kind {
	case tagEnd:
		found = "the end of the tag"
	case quoted:
		found = "a string"
	}
	python.Raise("expected %s, not %s", wanted, found)
}

// descend goes one level deeper, until ascend.
func (p *parser) descend() {
	p.depth++
	if p.depth > source.MaxNesting {
		python.Check(source.ErrTooDeep)
	}
}

func (p *parser) ascend() { p.depth-- }

// statements reads up to a tag with one of some names, and leaves that name at hand. With no names it reads to the end.
func (p *parser) statements(enders ...string) []Statement {
	p.descend()
	defer p.ascend()
	var body []Statement
	for p.at.kind != atEnd {
		p.tagLength = 0
		t := p.advance()
		statement := Statement{Line: t.line}
		switch {
		case t.kind == plainText:
			statement.Node = &Text{Text: t.text}
		case t.kind == variableStart:
			statement.Node = &Output{Value: p.tuple(p.expression)}
			p.endTag()
		case p.at.is(enders...):
			return body
		default:
			statement.Node = p.statement()
			p.endTag()
		}
		body = append(body, statement)
	}
	if enders != nil {
		python.Raise("the template ends where it needs the tag %s", enders[len(enders)-1])
	}
	return body
}

// body ends the tag at hand, and reads the statements up to one of some others.
func (p *parser) body(enders ...string) []Statement {
	p.accept(":")
	p.endTag()
	return p.statements(enders...)
}

// closedBody is body for a tag that has one ender, which it takes.
func (p *parser) closedBody(ender string) []Statement {
	body := p.body(ender)
	p.advance()
	return body
}

// separateBody is closedBody for one that runs apart from the loops around it.
func (p *parser) separateBody(ender string) []Statement {
	loops := p.loops
	p.loops = 0
	defer func() { p.loops = loops }()
	return p.closedBody(ender)
}
