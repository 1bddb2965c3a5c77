package schema

import (
	"errors"
	"strings"
)

const opener = "${{"

// segment is literal text, or the source of one expression.
type segment struct {
	text       string
	expression bool
}

// Escape spells text so that loading gives it back unchanged.
func Escape(text string) string { return strings.ReplaceAll(text, opener, "$"+opener) }

// scan splits a scalar at its ${{ … }} expressions.
func scan(s string) ([]segment, error) {
	var segments []segment
	for s != "" {
		before, rest, found := strings.Cut(s, opener)
		escaped := found && strings.HasSuffix(before, "$")
		if escaped {
			before += "{{"
		}
		if before != "" {
			segments = append(segments, segment{text: before})
		}
		if s = rest; !found || escaped {
			continue
		}
		end := closer(rest)
		if end < 0 {
			return nil, errors.New("${{ has no closing }}; write $${{ for the characters themselves")
		}
		source := strings.TrimSpace(rest[:end])
		if source == "" {
			return nil, errors.New("the expression ${{ }} is empty")
		}
		segments = append(segments, segment{text: source, expression: true})
		s = rest[end+len("}}"):]
	}
	return segments, nil
}

// closer finds the }} that ends an expression: not one in a string, nor the end of a map.
func closer(s string) int {
	depth := 0
	var quote byte
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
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
		case strings.HasPrefix(s[i:], "}}"):
			return i
		}
	}
	return -1
}
