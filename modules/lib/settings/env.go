package settings

import (
	"fmt"
	"slices"
	"strings"
)

// envSyntax is KEY=value as a shell reads it, and as systemd and dotenv do. Lines that are no assignment stay as they are.
type envSyntax struct{}

type envDocument struct {
	source
	top *table
	// exports is set if the last assignment starts with "export".
	exports bool
	// shared holds the keys that are on a line with more than their assignment.
	shared map[*entry]bool
}

func isVariableName(name string) bool {
	return name != "" && strings.Trim(name, wordCharacters) == "" && strings.IndexAny(name, "0123456789") != 0
}

func (envSyntax) normalise(wanted Value) (Value, error) {
	for _, m := range wanted.members {
		switch {
		case !isVariableName(m.key):
			return Value{}, fmt.Errorf("%q cannot name a variable; use letters, digits and _", m.key)
		case m.value.kind == list || m.value.kind == mapping:
			return Value{}, fmt.Errorf("%s must be text: this format has no lists and no mappings", m.key)
		case strings.ContainsAny(m.value.text, "\r\x00"):
			return Value{}, fmt.Errorf("the value of %s holds a carriage return or a NUL", m.key)
		}
	}
	return wanted, nil
}

func (envSyntax) parse(text string) (document, error) {
	d := &envDocument{source: source(text), top: &table{}, shared: map[*entry]bool{}}
	for at := 0; at < len(text); at = d.nextLine(at) {
		start := d.skip(at, blanks)
		exports := d.hasAt(start, "export ")
		if exports {
			start = d.skip(start+len("export"), blanks)
		}
		name := d.of(span{start, d.skip(start, wordCharacters)})
		equals := d.skip(start+len(name), blanks)
		if !isVariableName(name) || !d.hasAt(equals, "=") {
			continue
		}
		p := place{span: span{start: start}, valueStart: equals + 1}
		if equals > start+len(name) {
			// Only dotenv and systemd take blanks around the sign.
			p.valueStart = d.skip(p.valueStart, blanks)
		}
		word := scanShellWord(d.source, p.valueStart)
		if word.unclosed {
			return nil, fmt.Errorf("the quote in %s is never closed", name)
		}
		p.end = word.end
		d.readAssignment(name, p, word)
		d.exports = exports
		at = p.end
	}
	return d, nil
}

func (d *envDocument) readAssignment(name string, p place, word shellWord) {
	e, _ := d.top.entry(name)
	e.places = append(e.places, p)
	e.value = textValue(word.literal)
	if word.expands {
		// Its value is for a shell to find out, so it cannot be declared.
		e.value = Value{}
	}
	e.matches = func(wanted Value) bool {
		return !slices.ContainsFunc(e.places, func(p place) bool { return !d.holds(p, wanted) })
	}
	d.shared[e] = d.shared[e] || word.isFollowed
}

func (d *envDocument) holds(p place, wanted Value) bool {
	word := scanShellWord(d.source, p.valueStart)
	return !word.expands && word.literal == wanted.text
}

// shellWord is the value of an assignment.
type shellWord struct {
	literal string
	end     int
	// expands is set if a shell would put a variable or a command's output in it.
	expands  bool
	unclosed bool
	// isFollowed is set if another command or assignment follows it on its line.
	isFollowed bool
}

// scanShellWord reads up to the end of a line or a comment. Unquoted blanks belong to the value, as they do for systemd.
func scanShellWord(s source, start int) shellWord {
	word := shellWord{end: start}
	var literal []byte
	var quote byte
	length := 0
	for at := start; at < len(s); at++ {
		c := s[at]
		isBlank := c == ' ' || c == '\t'
		switch {
		case quote == 0 && s.endsValue(at):
			word.isFollowed = !s.restIsComment(at)
			word.literal = string(literal[:length])
			return word
		case c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case c == '\\' && s.isEscaped(at+1, quote):
			at++
			literal = append(literal, strings.TrimPrefix(string(s[at:at+1]), "\n")...)
		case !s.hasAt(at, "\r\n"):
			word.expands = word.expands || (quote != '\'' && (c == '$' || c == '`'))
			literal = append(literal, c)
		}
		if !isBlank || quote != 0 {
			word.end, length = at+1, len(literal)
		}
	}
	word.literal = string(literal[:length])
	word.unclosed = quote != 0
	return word
}

// isEscaped reports whether the backslash before an offset takes the meaning from the character there.
func (s source) isEscaped(at int, quote byte) bool {
	if at == len(s) || quote == '\'' {
		return false
	}
	return quote == 0 || strings.IndexByte("$`\"\\\n", s[at]) >= 0
}

// endsValue reports whether an unquoted value ends at an offset.
func (s source) endsValue(at int) bool {
	if s[at] != ' ' && s[at] != '\t' {
		return s[at] == '\n' || s[at] == ';' || s.hasAt(at, "\r\n") || s.hasAt(at, "&&") || s.hasAt(at, "||")
	}
	next := s.skip(at, blanks)
	afterName := s.skip(next, wordCharacters)
	return s.hasAt(next, "#") || (afterName > next && s.hasAt(afterName, "="))
}

// spellShellWord writes a value so that it stays text, if it can in the quotes that an old one starts with.
func spellShellWord(value, old string) string {
	isPlain := strings.Trim(value, wordCharacters+"@%+=:,./-") == ""
	needsEscapes := strings.ContainsAny(value, "$`\"\\")
	switch {
	case isPlain && strings.IndexAny(old, `"'`) != 0:
		return value
	case !strings.Contains(value, "'") && (needsEscapes || strings.HasPrefix(old, "'")):
		return "'" + value + "'"
	}
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`").Replace(value) + `"`
}

func (d *envDocument) root() *table { return d.top }

// replace sets every assignment of the key, since each may stand in a branch of its own.
func (d *envDocument) replace(e *entry, wanted Value) ([]splice, error) {
	var splices []splice
	for _, p := range e.places {
		if !d.holds(p, wanted) {
			splices = append(splices, splice{span: p.valueSpan(), text: spellShellWord(wanted.text, d.of(p.valueSpan()))})
		}
	}
	return splices, nil
}

func (d *envDocument) add(_ *table, members []member) []splice {
	var out strings.Builder
	for _, m := range members {
		if d.exports {
			out.WriteString("export ")
		}
		out.WriteString(m.key + "=" + spellShellWord(m.value.text, "") + "\n")
	}
	return []splice{insertion(len(d.source), out.String())}
}

func (d *envDocument) remove(_ *table, entries []*entry) ([]splice, error) {
	for _, e := range entries {
		if d.shared[e] {
			return nil, fmt.Errorf("%s shares its line with something else; give it a line of its own", e.name())
		}
	}
	return d.removeLines(entries), nil
}
