package source

import (
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"
)

const (
	opener = "${{"
	closer = "}}"
)

// Segment is literal text, or the source of one expression.
type Segment struct {
	Text       string
	Expression bool
}

// Escape spells text so that loading gives it back unchanged.
func Escape(text string) string { return strings.ReplaceAll(text, opener, "$"+opener) }

// NeedsScan reports whether a text has an expression, or the escaped start of one.
func NeedsScan(text string) bool { return strings.Contains(text, opener) }

// IsLiteral reports whether nothing at or below a node needs a scan, or is in a vault.
func IsLiteral(n *yaml.Node) bool {
	n = Deref(n)
	notLiteral := func(child *yaml.Node) bool { return !IsLiteral(child) }
	return !NeedsScan(n.Value) && n.Tag != VaultTag && !slices.ContainsFunc(n.Content, notLiteral)
}

// Scan splits a scalar at its ${{ … }} expressions.
func Scan(s string) ([]Segment, error) {
	var segments []Segment
	for s != "" {
		before, rest, found := strings.Cut(s, opener)
		escaped := found && strings.HasSuffix(before, "$")
		if escaped {
			before += "{{"
		}
		if before != "" {
			segments = append(segments, Segment{Text: before})
		}
		s = rest
		if !found || escaped {
			continue
		}
		end := findCloser(rest)
		if end < 0 {
			return nil, errors.New("${{ has no closing }}; write $${{ for the characters themselves")
		}
		expression := strings.TrimSpace(rest[:end])
		if expression == "" {
			return nil, errors.New("the expression ${{ }} is empty")
		}
		segments = append(segments, Segment{Text: expression, Expression: true})
		s = rest[end+len(closer):]
	}
	return segments, nil
}

// Segments is Scan for a text whose faults are reported where it is evaluated.
func Segments(s string) []Segment {
	segments, _ := Scan(s)
	return segments
}

// findCloser finds the }} that ends an expression: not one in a string, nor the end of a map.
func findCloser(s string) int {
	depth := 0
	var quote byte
	for i := 0; i < len(s); i++ {
		c := s[i]
		switch {
		case quote != 0 && c == '\\' && quote != '`':
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"' || c == '\'' || c == '`':
			quote = c
		case c == '{':
			depth++
		case c == '}' && depth > 0:
			depth--
		case strings.HasPrefix(s[i:], closer):
			return i
		}
	}
	return -1
}

// FindExpression gives the place of an expression in a block of text, or else that of the scalar.
func (f *File) FindExpression(scalar *yaml.Node, expression string) *yaml.Node {
	if !IsBlock(scalar) {
		return scalar
	}
	for line := scalar.Line + 1; line <= len(f.lines()); line++ {
		before, _, found := strings.Cut(f.line(line), expression)
		if found && strings.HasSuffix(strings.TrimRight(before, " "), opener) {
			return &yaml.Node{Line: line, Column: utf8.RuneCountInString(before) + 1}
		}
	}
	return scalar
}

// IsBlock reports whether a scalar is written after | or >.
func IsBlock(n *yaml.Node) bool { return n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 }
