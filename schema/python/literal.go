package python

import (
	"cmp"
	"errors"
	"strconv"
	"strings"
	"unicode"
)

var escape = pattern(`(?s)\\(?:[0-7]{1,3}|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)`)

var simpleEscapes = map[string]string{
	"\n": "", `\`: `\`, `'`: `'`, `"`: `"`, "a": "\a", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v",
}

// Unescape reads what is between the quotes of a string. A backslash that starts no escape stays.
func Unescape(written string) string {
	if !strings.Contains(written, `\`) {
		return written
	}
	return escape().ReplaceAllStringFunc(written, func(sequence string) string {
		if text, ok := simpleEscapes[sequence[1:]]; ok {
			return text
		}
		digits, base := sequence[1:], 8
		if strings.ContainsRune("xuU", rune(sequence[1])) {
			digits, base = sequence[2:], 16
		}
		code, err := strconv.ParseInt(digits, base, 32)
		if err != nil {
			return sequence
		}
		return string(rune(code))
	})
}

// QuotedLength is that of the string in quotes with which a text starts, or 0 if it has no end.
func QuotedLength(text string) int {
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case text[0]:
			return i + 1
		}
	}
	return 0
}

// ParseNumber reads a number as it is written in Python. It raises for one that is too large.
func ParseNumber(written string) (number any, ok bool) {
	plain := strings.ReplaceAll(written, "_", "")
	looksOctal := len(plain) > 1 && plain[0] == '0' && strings.Trim(plain, "0") != "" && strings.Trim(plain, "0123456789") == ""
	if looksOctal || !strings.ContainsAny(written[:1], ".0123456789") {
		return nil, false
	}
	whole, err := strconv.ParseInt(written, 0, 64)
	if errors.Is(err, strconv.ErrRange) {
		Check(errOverflow)
	}
	if err == nil {
		return int(whole), true
	}
	fraction, err := strconv.ParseFloat(plain, 64)
	return fraction, err == nil && strings.ContainsAny(plain, ".eE") && !strings.ContainsAny(plain, "xX")
}

// Literal reads a text that is one of Python's literals, but for sets and bytes. With asJSON, it may hold true, false and null too.
func Literal(text string, asJSON bool) (v any, ok bool) {
	p := literalParser{rest: text, asJSON: asJSON}
	err := Try(func() {
		items, isTuple := p.items("")
		switch {
		case isTuple:
			v = Tuple(items)
		case len(items) == 1:
			v = items[0]
		default:
			Check(errNoLiteral)
		}
	})
	return v, err == nil
}

var errNoLiteral = errors.New("it is no literal")

type literalParser struct {
	rest   string
	asJSON bool
	depth  int
}

func (p *literalParser) skipSpace() {
	p.rest = strings.TrimLeftFunc(p.rest, unicode.IsSpace)
	if strings.HasPrefix(p.rest, "#") {
		_, p.rest, _ = strings.Cut(p.rest, "\n")
		p.skipSpace()
	}
}

// accept takes a mark if it comes next. The empty one is the end.
func (p *literalParser) accept(mark string) (found bool) {
	p.skipSpace()
	if mark == "" {
		return p.rest == ""
	}
	p.rest, found = strings.CutPrefix(p.rest, mark)
	return found
}

func (p *literalParser) expect(mark string) {
	if !p.accept(mark) {
		Check(errNoLiteral)
	}
}

// items reads values up to a closing mark, and tells whether there was a comma.
func (p *literalParser) items(closing string) (items []any, hasComma bool) {
	for !p.accept(closing) {
		items = append(items, p.value())
		if closing == "}" {
			p.expect(":")
			items = append(items, p.value())
		}
		if !p.accept(",") {
			p.expect(closing)
			break
		}
		hasComma = true
	}
	return items, hasComma
}

var (
	stringStart = pattern(`^([uUrR]?)["']`)
	word        = pattern(`^(?:[\d_.]+[eE][-+]\d+|[\w.]+)`)
)

func (p *literalParser) value() any {
	p.depth++
	defer func() { p.depth-- }()
	checkDepth(p.depth)
	switch {
	case p.accept("["):
		items, _ := p.items("]")
		return NewList(items...)
	case p.accept("{"):
		entries, _ := p.items("}")
		return NewDict(entries...)
	case p.accept("("):
		items, isTuple := p.items(")")
		if len(items) == 1 && !isTuple {
			return items[0]
		}
		return Tuple(items)
	case p.accept("-"):
		return Arithmetic(-1, "*", p.word())
	case p.accept("+"):
		return Arithmetic(0, "+", p.word())
	case stringStart().MatchString(p.rest):
		return p.text()
	}
	return p.word()
}

// text reads strings that stand side by side.
func (p *literalParser) text() string {
	var joined strings.Builder
	for stringStart().MatchString(p.rest) {
		prefix := stringStart().FindStringSubmatch(p.rest)[1]
		quoted := p.rest[len(prefix):]
		length := QuotedLength(quoted)
		if length == 0 || strings.Contains(quoted[:length], "\n") {
			Check(errNoLiteral)
		}
		text := quoted[1 : length-1]
		if !strings.EqualFold(prefix, "r") {
			text = Unescape(text)
		}
		joined.WriteString(text)
		p.rest = quoted[length:]
		p.skipSpace()
	}
	return joined.String()
}

func (p *literalParser) word() any {
	written := word().FindString(p.rest)
	p.rest = p.rest[len(written):]
	if v, ok := map[string]any{"True": true, "False": false, "None": nil}[written]; ok {
		return v
	}
	v, isJSON := map[string]any{"true": true, "false": false, "null": nil}[written]
	if isJSON && p.asJSON {
		return v
	}
	number, ok := ParseNumber(cmp.Or(written, "?"))
	if !ok {
		Check(errNoLiteral)
	}
	return number
}
