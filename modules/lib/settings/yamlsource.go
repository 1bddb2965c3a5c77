package settings

import (
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"
)

// yamlSource finds the bytes of a node. The parser tells only the line and the column where one starts.
type yamlSource struct {
	source
	// starts holds the offset of each line, and ends that of each node that has been measured.
	starts []int
	ends   map[*yaml.Node]int
	// last is the position that was asked for last. The next is usually further along its line.
	last *yamlPosition

	hasIndentedComments bool
}

type yamlPosition struct{ line, column, offset int }

func newYAMLSource(text string) yamlSource {
	s := yamlSource{source: source(text), starts: []int{0}, ends: map[*yaml.Node]int{}, last: &yamlPosition{}}
	for i, r := range text {
		isBreak := strings.ContainsRune("\n\r\u0085\u2028\u2029", r) && !s.hasAt(i, "\r\n")
		if isBreak {
			s.starts = append(s.starts, i+utf8.RuneLen(r))
		}
		if r == '#' && i > 0 && text[i-1] == ' ' && s.startsLine(i) {
			s.hasIndentedComments = true
		}
	}
	return s
}

// start gives the offset of a node, with its anchor and its tag.
func (s yamlSource) start(n *yaml.Node) int {
	at := s.last
	if at.line != n.Line || at.column > n.Column {
		*at = yamlPosition{line: n.Line, column: 1, offset: s.starts[min(n.Line, len(s.starts))-1]}
	}
	for ; at.column < n.Column; at.column++ {
		_, size := utf8.DecodeRuneInString(string(s.source[at.offset:]))
		at.offset += size
	}
	return at.offset
}

// skipProperties passes over an anchor and a tag on the same line, if they follow an offset.
func (s yamlSource) skipProperties(at int) int {
	for {
		next := s.skip(at, blanks)
		if !s.hasAt(next, "&") && !s.hasAt(next, "!") {
			return at
		}
		at = len(s.source)
		length := strings.IndexAny(string(s.source[next:]), " \t\r\n,]}")
		if length >= 0 {
			at = next + length
		}
	}
}

// contentStart is start, less the anchor and the tag.
func (s yamlSource) contentStart(n *yaml.Node) int {
	return s.skipComments(s.skipProperties(s.start(n)))
}

// placeOf gives the place of an entry. Its value starts right after the colon.
func (s yamlSource) placeOf(key, value *yaml.Node) place {
	start := s.start(key)
	colon := s.end(key, 0)
	next := s.skipComments(colon)
	if s.hasAt(next, ":") {
		colon = next + 1
	}
	if isEmptyScalar(value) {
		return place{span{start, s.skipProperties(colon)}, colon}
	}
	return place{span{start, s.end(value, key.Column-1)}, colon}
}

func isEmptyScalar(n *yaml.Node) bool {
	return n.Kind == yaml.ScalarNode && n.Value == "" && n.Style&^yaml.TaggedStyle == 0
}

// end gives the offset after a node. column is that of the key or the dash whose value it is.
func (s yamlSource) end(n *yaml.Node, column int) int {
	end, isKnown := s.ends[n]
	if !isKnown {
		end = s.measure(n, column)
		s.ends[n] = end
	}
	return end
}

func (s yamlSource) measure(n *yaml.Node, column int) int {
	switch {
	case n.Kind == yaml.AliasNode:
		return s.start(n) + len("*") + len(n.Value)
	case isEmptyScalar(n):
		return s.skipProperties(s.start(n))
	case n.Kind == yaml.ScalarNode:
		return s.scalarEnd(n, column)
	case n.Style&yaml.FlowStyle == 0:
		return s.contentEnd(n)
	}
	at := s.skipComments(s.contentEnd(n))
	if s.hasAt(at, ",") {
		at = s.skipComments(at + 1)
	}
	isBarePair := n.Kind == yaml.MappingNode && !s.hasAt(s.contentStart(n), "{")
	if isBarePair {
		// It is one in a list, as in [a: 1].
		return s.contentEnd(n)
	}
	return min(at+1, len(s.source))
}

// contentEnd gives the offset after the last entry or item of a collection, or after its opening bracket.
func (s yamlSource) contentEnd(n *yaml.Node) int {
	count := len(n.Content)
	switch {
	case count == 0:
		return s.contentStart(n) + 1
	case n.Kind == yaml.MappingNode:
		return s.placeOf(n.Content[count-2], n.Content[count-1]).end
	}
	dash := s.contentStart(n)
	return s.end(n.Content[count-1], len(s.indentation(dash)))
}

func (s yamlSource) scalarEnd(n *yaml.Node, column int) int {
	at := s.skip(s.skipProperties(s.start(n)), blanks+"\r\n")
	switch {
	case n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
		return s.blockScalarEnd(at, column)
	case n.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0:
		return s.quotedEnd(at)
	}
	// A plain scalar has the words of its value, with any white space between them.
	for part := range strings.FieldsFuncSeq(n.Value, func(r rune) bool { return strings.ContainsRune(blanks+"\n", r) }) {
		at = min(s.skip(at, blanks+"\r\n")+len(part), len(s.source))
	}
	return at
}

func (s yamlSource) quotedEnd(start int) int {
	quote := s.source[start]
	for at := start + 1; at < len(s.source); at++ {
		isEscape := s.hasAt(at, `\`) && quote == '"'
		isDoubled := s.hasAt(at, "''") && quote == '\''
		if isEscape || isDoubled {
			at++
		} else if s.source[at] == quote {
			return at + 1
		}
	}
	return len(s.source)
}

// blockScalarEnd gives the end of the last line that belongs to a scalar which starts with | or >.
func (s yamlSource) blockScalarEnd(start, column int) int {
	end := s.skip(start, "|>+-123456789")
	header := s.of(span{start, end})
	// depth is the indentation of its lines: what the header says, or else that of the first.
	depth := 0
	digit := strings.IndexAny(header, "123456789")
	if digit >= 0 {
		depth = column + int(header[digit]-'0')
	}
	for at := s.nextLine(start); at < len(s.source); at = s.nextLine(at) {
		indentation := s.skip(at, " ") - at
		isEmpty := at+indentation == s.lineEnd(at)
		if depth == 0 && !isEmpty {
			depth = max(indentation, column+1)
		}
		if !isEmpty && indentation < depth {
			break
		}
		if !isEmpty || strings.Contains(header, "+") {
			end = s.lineEnd(at)
		}
	}
	return end
}
