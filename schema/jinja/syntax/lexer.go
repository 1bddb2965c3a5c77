package syntax

import (
	"strings"
	"unicode"

	"github.com/trueup-dev/trueup/schema/python"
)

type tokenKind int

const (
	atEnd tokenKind = iota
	plainText
	variableStart
	blockStart
	// tagEnd closes either.
	tagEnd
	word
	quoted
	number
	operator
)

type token struct {
	kind tokenKind
	// text is as it is written, but that of a string is its value.
	text string
	line int
}

// lexer cuts a text into tokens, one at a time.
type lexer struct {
	Options
	rest string
	line int
	// closer ends the tag that it is in, and is empty between tags. brackets counts those that are open there.
	closer   string
	brackets int
	// atLineStart is set if the last tag has ended with its line.
	atLineStart bool
	// next is where each of the three openers is found next, counted from the end. That keeps the search linear.
	next [3]int
}

func newLexer(text string, options Options, firstLine int) *lexer {
	text = strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
	if !options.KeepTrailingNewline {
		text = strings.TrimSuffix(text, "\n")
	}
	unsought := len(text) + 1
	return &lexer{Options: options, rest: text, line: firstLine, atLineStart: true, next: [3]int{unsought, unsought, unsought}}
}

func (l *lexer) take(length int) string {
	taken := l.rest[:length]
	l.rest = l.rest[length:]
	l.line += strings.Count(taken, "\n")
	return taken
}

func (l *lexer) accept(mark string) bool {
	found := strings.HasPrefix(l.rest, mark)
	if found {
		l.take(len(mark))
	}
	return found
}

func (l *lexer) skipSpace() {
	l.take(len(l.rest) - len(strings.TrimLeftFunc(l.rest, unicode.IsSpace)))
}

func (l *lexer) token() token {
	if l.closer != "" {
		return l.inTag()
	}
	for l.rest != "" {
		line := l.line
		offset, opener := l.nextOpener()
		if offset > 0 {
			return token{kind: plainText, text: l.textBefore(offset, opener), line: line}
		}
		l.take(len(opener))
		_ = l.accept("-") || l.accept("+")
		switch {
		case opener == l.CommentStart:
			l.skipComment()
		case opener == l.VariableStart:
			l.closer = l.VariableEnd
			return token{kind: variableStart, line: line}
		case l.acceptRawTag("raw", false):
			return token{kind: plainText, text: l.rawText(), line: line}
		default:
			l.closer = l.BlockEnd
			return token{kind: blockStart, line: line}
		}
	}
	return token{line: l.line}
}

// nextOpener finds the start of the next tag. If there is none, it gives the end of the text.
func (l *lexer) nextOpener() (offset int, opener string) {
	offset = len(l.rest)
	for i, candidate := range [...]string{l.VariableStart, l.BlockStart, l.CommentStart} {
		if l.next[i] > len(l.rest) {
			before, _, _ := strings.Cut(l.rest, candidate)
			l.next[i] = len(l.rest) - len(before)
		}
		at := len(l.rest) - l.next[i]
		isLonger := at == offset && opener != "" && len(candidate) > len(opener)
		if at < offset || isLonger {
			offset, opener = at, candidate
		}
	}
	return offset, opener
}

// textBefore takes the text up to a tag, without the white space that the tag takes away.
func (l *lexer) textBefore(offset int, opener string) string {
	text := l.take(offset)
	lineStart := strings.LastIndexByte(text, '\n') + 1
	isIndent := (lineStart > 0 || l.atLineStart) && strings.TrimSpace(text[lineStart:]) == ""
	switch {
	case opener == "", strings.HasPrefix(l.rest, opener+"+"):
	case strings.HasPrefix(l.rest, opener+"-"):
		text = strings.TrimRightFunc(text, unicode.IsSpace)
	case l.LStripBlocks && opener != l.VariableStart && isIndent:
		text = text[:lineStart]
	}
	return strings.ReplaceAll(text, "\n", l.Newline)
}

// acceptCloser takes the end of a tag if that comes next, with the white space that it takes away.
func (l *lexer) acceptCloser(closer string, trims bool) bool {
	before := l.rest
	switch {
	case l.rest == "" || !strings.ContainsAny(l.rest[:1], "-+"+closer[:1]):
		return false
	case l.accept("-" + closer):
		l.skipSpace()
	case closer != l.VariableEnd && l.accept("+"+closer):
	case !l.accept(closer):
		return false
	case trims:
		l.accept("\n")
	}
	l.atLineStart = before[len(before)-len(l.rest)-1] == '\n'
	return true
}

func (l *lexer) skipComment() {
	end := strings.Index(l.rest, l.CommentEnd)
	if end < 0 {
		python.Raise("the comment has no %s", l.CommentEnd)
	}
	if end > 0 && strings.ContainsAny(l.rest[end-1:end], "-+") {
		end--
	}
	l.take(end)
	l.acceptCloser(l.CommentEnd, l.TrimBlocks)
}

// acceptRawTag takes the rest of a tag if that is just some name.
func (l *lexer) acceptRawTag(name string, trims bool) bool {
	rest, line := l.rest, l.line
	l.skipSpace()
	found := l.accept(name)
	l.skipSpace()
	if found && l.acceptCloser(l.BlockEnd, trims) {
		return true
	}
	l.rest, l.line = rest, line
	return false
}

// rawText takes all up to `endraw`, and that.
func (l *lexer) rawText() string {
	for offset := 0; ; offset++ {
		found := strings.Index(l.rest[offset:], l.BlockStart)
		if found < 0 {
			python.Raise("the tag raw has no endraw")
		}
		offset += found
		ahead := lexer{Options: l.Options, rest: l.rest[offset+len(l.BlockStart):]}
		_ = ahead.accept("-") || ahead.accept("+")
		if ahead.acceptRawTag("endraw", l.TrimBlocks) {
			text := l.textBefore(offset, l.BlockStart)
			l.take(len(l.rest) - len(ahead.rest))
			l.atLineStart = ahead.atLineStart
			return text
		}
	}
}

func (l *lexer) inTag() token {
	l.skipSpace()
	t := token{line: l.line}
	inVariable := l.closer == l.VariableEnd
	switch {
	case l.rest == "":
		python.Raise("the tag has no %s", l.closer)
	case l.brackets == 0 && l.acceptCloser(l.closer, l.TrimBlocks && !inVariable):
		l.closer = ""
		t.kind = tagEnd
	case l.rest[0] == '"' || l.rest[0] == '\'':
		t.kind, t.text = quoted, l.quoted(inVariable && l.RawStrings)
	case isDigit(l.rest[0]):
		t.kind, t.text = number, l.take(numberLength(l.rest))
	case wordLength(l.rest) > 0:
		t.kind, t.text = word, l.take(wordLength(l.rest))
	default:
		t.kind, t.text = operator, l.operator()
	}
	return t
}

func (l *lexer) quoted(raw bool) string {
	length := python.QuotedLength(l.rest)
	if length == 0 {
		python.Raise("the string has no closing quote")
	}
	text := strings.ReplaceAll(l.take(length)[1:length-1], "\n", l.Newline)
	if raw {
		return text
	}
	return python.Unescape(text)
}

func (l *lexer) operator() string {
	for _, pair := range [...]string{"//", "**", "==", "!=", "<=", ">="} {
		if l.accept(pair) {
			return pair
		}
	}
	switch {
	case strings.ContainsAny(l.rest[:1], "([{"):
		l.brackets++
	case strings.ContainsAny(l.rest[:1], ")]}"):
		l.brackets = max(l.brackets-1, 0)
	case !strings.ContainsAny(l.rest[:1], "+-*/%~<>=.:|,"):
		python.Raise("the character %.1q has no meaning here", l.rest)
	}
	return l.take(1)
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func wordLength(text string) int {
	return len(text) - len(strings.TrimLeftFunc(text, func(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }))
}

// numberLength is that of the number with which a text starts.
func numberLength(text string) int {
	if len(text) > 2 && text[0] == '0' && strings.ContainsAny(text[1:2], "xXoObB") {
		return wordLength(text)
	}
	digitsFrom := func(i int) int { return len(text) - len(strings.TrimLeft(text[i:], "0123456789_")) }
	end := digitsFrom(0)
	for _, marks := range [][]string{{"."}, {"e", "E", "e-", "E-", "e+", "E+"}} {
		for _, mark := range marks {
			after := end + len(mark)
			if strings.HasPrefix(text[end:], mark) && after < len(text) && isDigit(text[after]) {
				end = digitsFrom(after)
				break
			}
		}
	}
	return end
}
