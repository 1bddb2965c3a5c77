package filters

import (
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/schema/python"
)

// wrapper breaks lines as Python's textwrap does.
type wrapper struct {
	width                          int
	breaksLongWords, breaksHyphens bool
}

func wordWrap(v any, args *python.Args) any {
	w := wrapper{width: python.Int(args.Next("width", 79)), breaksLongWords: python.Truth(args.Next("break_long_words", true))}
	newline, isGiven := args.Next("wrapstring", nil).(string)
	if !isGiven {
		newline = "\n"
	}
	w.breaksHyphens = python.Truth(args.Next("break_on_hyphens", true))
	if w.width < 1 {
		python.Raise("the width must be at least 1")
	}
	var paragraphs []any
	for _, paragraph := range python.SplitLines(python.Text(v), false) {
		paragraphs = append(paragraphs, python.Join(w.wrap(paragraph), newline))
	}
	return python.Join(paragraphs, newline)
}

// pieces cuts a text into runs of white space and words. A hyphen between letters may end a word.
func (w wrapper) pieces(text string) []string {
	const letter = `[^\d\W]`
	pattern := `\s+|\S+`
	if w.breaksHyphens {
		hyphen := `-(?<=` + letter + `{2}-|` + letter + `-` + letter + `-)(?=` + letter + `-?` + letter + `)`
		pattern = `\s+|\S+?(?:` + hyphen + `|(?=\s|$))`
	}
	var pieces []string
	for m := range python.Compile(pattern, python.RegexFlags{}).Matches(text) {
		pieces = append(pieces, m.GroupText("0"))
	}
	return pieces
}

func isSpace(piece string) bool { return strings.TrimSpace(piece) == "" }

func (w wrapper) wrap(text string) (lines []any) {
	pieces := w.pieces(text)
	for len(pieces) > 0 {
		if lines != nil && isSpace(pieces[0]) {
			pieces = pieces[1:]
		}
		var line []string
		line, pieces = w.fill(pieces)
		if len(line) > 0 && isSpace(line[len(line)-1]) {
			line = line[:len(line)-1]
		}
		if len(line) > 0 {
			lines = append(lines, strings.Join(line, ""))
		}
	}
	return lines
}

// fill takes the pieces of one line.
func (w wrapper) fill(pieces []string) (line, rest []string) {
	room := w.width
	for len(pieces) > 0 && prefixOf(pieces[0], room) == pieces[0] {
		room -= python.Len(pieces[0])
		line, pieces = append(line, pieces[0]), pieces[1:]
	}
	if len(pieces) == 0 || prefixOf(pieces[0], w.width) == pieces[0] {
		return line, pieces
	}
	if !w.breaksLongWords && line == nil {
		return slices.Clone(pieces[:1]), pieces[1:]
	}
	if !w.breaksLongWords {
		return line, pieces
	}
	head := prefixOf(pieces[0], room)
	hyphen := strings.LastIndexByte(head, '-')
	if w.breaksHyphens && hyphen > 0 && strings.Trim(head[:hyphen], "-") != "" {
		head = head[:hyphen+1]
	}
	pieces[0] = pieces[0][len(head):]
	return append(line, head), pieces
}

// prefixOf is the first characters of a text.
func prefixOf(text string, count int) string {
	for offset := range text {
		if count == 0 {
			return text[:offset]
		}
		count--
	}
	return text
}
