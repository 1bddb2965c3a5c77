package schema

import (
	"bytes"
	"encoding/json/jsontext"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"gopkg.in/yaml.v3"
)

// jsonAsYAML respells the escapes that JSON has and YAML lacks (surrogate
// pairs and `\/`). Lines stay where they are.
func jsonAsYAML(text []byte) []byte {
	if !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) || !jsontext.Value(text).IsValid(jsontext.AllowDuplicateNames(true)) {
		return text
	}
	return regexp.MustCompile(`\\u[dD][89abAB]..\\u....|\\.`).ReplaceAllFunc(text, func(escape []byte) []byte {
		if len(escape) == 2 && escape[1] != '/' {
			return escape
		}
		plain, _ := jsontext.AppendUnquote(nil, `"`+string(escape)+`"`) // the text is valid JSON
		return plain
	})
}

// checkBareTags refuses a value that starts with "! ". YAML drops that as an
// empty tag, which would turn the shell's "not" into its opposite.
func (f *file) checkBareTags(n *yaml.Node) error {
	if lines := f.lines(); n.Kind == yaml.ScalarNode && n.Line <= len(lines) {
		line := lines[n.Line-1]
		for column := 1; column < n.Column && len(line) > 0 && bytes.Contains(line[:min(len(line), 400)], []byte("! ")); column++ {
			_, size := utf8.DecodeRune(line)
			line = line[size:]
		}
		if bytes.HasPrefix(line, []byte("! ")) {
			return f.problem(n, "YAML drops a leading !, so this value needs quotes: write %q", "! "+n.Value)
		}
	}
	for _, child := range n.Content {
		if err := f.checkBareTags(child); err != nil {
			return err
		}
	}
	return nil
}

// checkComments refuses a comment in what looks like JSON. YAML would take it for a part of the value before it.
func (f *file) checkComments(n *yaml.Node) error {
	if spaced := " " + n.Value; n.Kind == yaml.ScalarNode && n.Style == 0 && (strings.Contains(spaced, " //") || strings.Contains(spaced, " /* ")) {
		return f.problem(n, "%s", noComments)
	}
	for _, child := range n.Content {
		if err := f.checkComments(child); err != nil {
			return err
		}
	}
	return nil
}

const noComments = "JSON has no comments; remove this one, or start it with #"

// syntaxProblem places a parser error, and for the usual slips says what to write.
func (f *file) syntaxProblem(err error) *Problem {
	message, line := strings.TrimPrefix(err.Error(), "yaml: "), 1
	if m := regexp.MustCompile(`^line (\d+): (.*)`).FindStringSubmatch(message); m != nil {
		line, _ = strconv.Atoi(m[1])
		message = m[2]
	}
	if at := f.firstUnreadable(); at != nil {
		return f.problem(at, "this byte is not UTF-8 text; save the file as UTF-8")
	}
	if name, ok := strings.CutPrefix(message, "unknown anchor '"); ok {
		name, _, _ = strings.Cut(name, "'")
		if i := bytes.Index(f.text, []byte("*"+name)); i >= 0 {
			return f.problem(f.at(i), "no anchor &%s comes before this alias; text that starts with * needs quotes", name)
		}
	}
	if strings.Contains(message, "exceeded max depth") {
		return f.problem(&yaml.Node{Line: line, Column: 1}, "%v", errTooDeep)
	}
	// The parser names the line where the enclosing value starts, or the one before.
	fault := f.firstBadLine(line)
	text := f.line(fault)
	column, hint := quotingHint(text)
	if hint != "" {
		message = hint
	} else {
		column = len(text) - len(strings.TrimLeft(text, " "))
	}
	return f.problem(&yaml.Node{Line: fault, Column: utf8.RuneCountInString(text[:column]) + 1}, "invalid YAML: %s", message)
}

// firstBadLine finds the line that the parser stopped at, by feeding it a line
// at a time. Its look-ahead may have taken it past the fault, so an earlier
// line with a known slip wins.
func (f *file) firstBadLine(named int) int {
	feed := &lineFeeder{rest: f.text}
	for decoder := yaml.NewDecoder(feed); decoder.Decode(new(yaml.Node)) == nil; {
		continue
	}
	if feed.ended && !slices.ContainsFunc([]int{named - 1, named, named + 1}, f.hasSlip) {
		return min(named+1, max(feed.line, 1))
	}
	for line := feed.line; line >= max(named-1, feed.line-3, 1); line-- {
		if f.hasSlip(line) {
			return line
		}
	}
	if f.hasSlip(named) {
		return named
	}
	return max(feed.line, 1)
}

func (f *file) hasSlip(line int) bool {
	_, hint := quotingHint(f.line(line))
	return hint != ""
}

type lineFeeder struct {
	rest    []byte
	line    int
	midLine bool
	ended   bool
}

func (l *lineFeeder) Read(p []byte) (int, error) {
	if len(l.rest) == 0 {
		l.ended = true
		return bytes.NewReader(nil).Read(p)
	}
	if !l.midLine {
		l.line++
	}
	n := copy(p, l.rest)
	end := bytes.IndexByte(p[:n], '\n')
	if l.midLine = end < 0; !l.midLine {
		n = end + 1
	}
	l.rest = l.rest[n:]
	return n, nil
}

// quotingHint recognises a line that YAML cannot read as its author meant it.
func quotingHint(line string) (column int, hint string) {
	if indent := line[:len(line)-len(strings.TrimLeft(line, " \t"))]; strings.Contains(indent, "\t") {
		return strings.Index(indent, "\t"), "a tab cannot indent; use spaces"
	}
	if i := strings.Index(line, "\u00a0"); i >= 0 && strings.Trim(line[:i], " -") == "" || strings.Contains(line, ":\u00a0") {
		return i, "this is a non-breaking space, as pasted from a web page; type an ordinary one"
	}
	if rest := strings.TrimLeft(line, " "); strings.HasPrefix(rest, "//") {
		return len(line) - len(rest), noComments
	}
	if strings.HasPrefix(line, "```") {
		return 0, "this line is a Markdown fence; remove it"
	}
	if m := regexp.MustCompile(`"((?:[^"\\]|\\[nt"\\])*\\[^nt"\\][^"]*)"`).FindStringSubmatchIndex(line); m != nil && !strings.Contains(line[m[2]:m[3]], `\u`) {
		return m[0], fmt.Sprintf("in double quotes a backslash starts an escape: write '%s'", strings.ReplaceAll(line[m[2]:m[3]], "'", "''"))
	}
	for _, pattern := range []string{
		`(?:[\[,]|[{,]\s*[\w.-]+:\s)\s*([^\s"'\[\]{},:][^"'\[\]{},]*?\$\{\{.*?\}\}(?:[^\[\]{},$]|\$\{\{.*?\}\})*)`,
		`(?:[\[,]|[{,]\s*[\w.-]+:\s)\s*(\$\{\{.*?\}\}(?:[^\[\]{},$]|\$\{\{.*?\}\})*)`,
		`(?:[\[,]|\{\s*id:)\s*([\w./-]+\[[^\[\]]*\][\w./-]*)`,
		`^\s*(?:- )?[\w.-]+:\s+([^\s"'\[{|>&*!#][^#]*?:(?:\s.*)?)$`,
		"^\\s*(?:- )?[\\w.-]+:\\s+([@`%].*|\\[\\w+\\]\\S.*)$",
	} {
		if m := regexp.MustCompile(pattern).FindStringSubmatchIndex(line); m != nil {
			return m[2], needsQuotes(line[m[2]:m[3]])
		}
	}
	return questionMarkHint(line)
}

// questionMarkHint recognises a ? in a value between braces or brackets, where it ends the value.
func questionMarkHint(line string) (column int, hint string) {
	m := regexp.MustCompile(`(?:[\[,]|[{,]\s*[\w.-]+:\s)\s*((?:[^\s"'\[\]{},:?]|:[^\s])(?:[^"'\[\]{},:?]|:[^\s])*(\?)[^\[\]{},]*)`).FindStringSubmatchIndex(line)
	if m == nil || !strings.ContainsAny(line[:m[2]], "[{") {
		return 0, ""
	}
	return m[4], "a ? ends a value between braces or brackets, so " + needsQuotes(line[m[2]:m[3]])
}

func needsQuotes(value string) string {
	value = strings.TrimSpace(value)
	if strings.ContainsAny(value, `"\`) {
		return fmt.Sprintf("this value needs quotes: write '%s'", strings.ReplaceAll(value, "'", "''"))
	}
	return fmt.Sprintf(`this value needs quotes: write "%s"`, value)
}

// firstUnreadable finds the first byte that YAML does not allow in a file.
func (f *file) firstUnreadable() *yaml.Node {
	for i := 0; i < len(f.text); {
		r, size := utf8.DecodeRune(f.text[i:])
		if r == utf8.RuneError && size == 1 || unicode.IsControl(r) && !strings.ContainsRune("\t\n\r\u0085", r) {
			return f.at(i)
		}
		i += size
	}
	return nil
}

// at is the place of a byte offset.
func (f *file) at(offset int) *yaml.Node {
	before := f.text[:offset]
	start := bytes.LastIndexByte(before, '\n') + 1
	return &yaml.Node{Line: bytes.Count(before, []byte("\n")) + 1, Column: utf8.RuneCount(before[start:]) + 1}
}
