package settings

import "strings"

// source is the text of a document.
type source string

const (
	blanks         = " \t"
	wordCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
)

// lineEnding is that of a text's first line.
func lineEnding(text string) string {
	first, _, _ := strings.Cut(text, "\n")
	if strings.HasSuffix(first, "\r") {
		return "\r\n"
	}
	return "\n"
}

func (s source) of(part span) string { return string(s[part.start:part.end]) }

// lineStart gives the start of the line that holds an offset.
func (s source) lineStart(at int) int { return strings.LastIndexByte(string(s[:at]), '\n') + 1 }

// nextLine gives the start of the line after the one that holds an offset.
func (s source) nextLine(at int) int {
	rest, _, ended := strings.Cut(string(s[at:]), "\n")
	if ended {
		return at + len(rest) + 1
	}
	return len(s)
}

// lineEnd gives the end of the line that holds an offset, before its ending.
func (s source) lineEnd(at int) int {
	return at + len(strings.TrimRight(string(s[at:s.nextLine(at)]), "\r\n"))
}

// line is the one that starts at an offset, without its ending.
func (s source) line(start int) string { return string(s[start:s.lineEnd(start)]) }

// lines widens a span to the whole lines that it lies on.
func (s source) lines(part span) span { return span{s.lineStart(part.start), s.nextLine(part.end)} }

// skip passes over any of some characters.
func (s source) skip(at int, characters string) int {
	return len(s) - len(strings.TrimLeft(string(s[at:]), characters))
}

// skipBlanksBack passes over blanks, towards the start.
func (s source) skipBlanksBack(at int) int {
	return len(strings.TrimRight(string(s[:at]), blanks))
}

// startsLine reports whether only blanks precede an offset on its line.
func (s source) startsLine(at int) bool {
	before := s.skipBlanksBack(at)
	return before == 0 || s[before-1] == '\n'
}

// indentation is that of the line which holds an offset.
func (s source) indentation(at int) string {
	start := s.lineStart(at)
	return string(s[start:s.skip(start, blanks)])
}

func (s source) hasAt(at int, prefix string) bool { return strings.HasPrefix(string(s[at:]), prefix) }

// skipComments passes over white space and comments: those of YAML and TOML, and those that JSON files may have.
func (s source) skipComments(at int) int {
	for {
		at = s.skip(at, blanks+"\r\n")
		switch {
		case s.hasAt(at, "#") || s.hasAt(at, "//"):
			at = s.nextLine(at)
		case s.hasAt(at, "/*"):
			inside, _, _ := strings.Cut(string(s[at:]), "*/")
			at = min(at+len(inside)+len("*/"), len(s))
		default:
			return at
		}
	}
}

// restIsComment reports whether nothing but a comment to the end of the line follows an offset.
func (s source) restIsComment(at int) bool {
	at = s.skip(at, blanks+"\r")
	return at == len(s) || s.hasAt(at, "\n") || s.hasAt(at, "#") || s.hasAt(at, "//")
}

// paragraph gives text that is to go at the end, after an empty line if something precedes it.
func (s source) paragraph(text string, follows bool) splice {
	isSpaced := strings.HasSuffix(string(s), "\n\n") || strings.HasSuffix(string(s), "\n\r\n")
	if follows || (s != "" && !isSpaced) {
		text = "\n" + text
	}
	return splice{span: span{len(s), len(s)}, text: text, last: true}
}

// indented puts indentation before each line of a text but the first, and but the empty ones.
func indented(text, indentation string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		if i > 0 && line != "" {
			lines[i] = indentation + line
		}
	}
	return strings.Join(lines, "\n")
}

// aboveComments goes up from the start of a line, past the comments that stand right above it and so belong to it.
func (s source) aboveComments(start int, markers string) int {
	for start > 0 {
		above := s.lineStart(start - 1)
		if strings.IndexAny(strings.TrimLeft(s.line(above), blanks), markers) != 0 {
			break
		}
		start = above
	}
	return start
}

// removeLines takes out the lines on which entries, and those below them, are written.
func (s source) removeLines(entries []*entry) []splice {
	var splices []splice
	for _, e := range entries {
		for _, p := range e.allPlaces() {
			splices = append(splices, splice{span: s.lines(p.span)})
		}
	}
	return splices
}
