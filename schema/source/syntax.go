package source

import (
	"bytes"
	"encoding/json/jsontext"
	"io"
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
	startsAsJSON := bytes.HasPrefix(bytes.TrimSpace(text), []byte("{"))
	if !startsAsJSON || !jsontext.Value(text).IsValid(jsontext.AllowDuplicateNames(true)) {
		return text
	}
	escapes := regexp.MustCompile(`\\u[dD][89abAB]..\\u....|\\.`)
	return escapes.ReplaceAllFunc(text, func(escape []byte) []byte {
		knownToYAML := len(escape) == 2 && escape[1] != '/'
		if knownToYAML {
			return escape
		}
		plain, _ := jsontext.AppendUnquote(nil, `"`+string(escape)+`"`) // the text is valid JSON
		return plain
	})
}

const bareTag = "! "

// checkBareTags refuses a value that starts with "! ". YAML drops that as an
// empty tag, which would turn the shell's "not" into its opposite.
func (f *File) checkBareTags(n *yaml.Node) error {
	if n.Kind == yaml.ScalarNode && f.startsWithBareTag(n) {
		return f.Problem(n, "YAML drops a leading !, so this value needs quotes: write %q", bareTag+n.Value)
	}
	for _, child := range n.Content {
		if err := f.checkBareTags(child); err != nil {
			return err
		}
	}
	return nil
}

func (f *File) startsWithBareTag(n *yaml.Node) bool {
	// A line may hold a whole file's values, so the walk to each one's column ends where no tag is near.
	const near = 400
	lines := f.lines()
	if n.Line > len(lines) {
		return false
	}
	rest := lines[n.Line-1]
	for range n.Column - 1 {
		if !bytes.Contains(rest[:min(len(rest), near)], []byte(bareTag)) {
			return false
		}
		_, size := utf8.DecodeRune(rest)
		rest = rest[size:]
	}
	return bytes.HasPrefix(rest, []byte(bareTag))
}

func looksLikeJSON(root *yaml.Node) bool {
	inBraces := root.Kind == yaml.MappingNode && root.Style == yaml.FlowStyle
	return inBraces && len(root.Content) > 0 && root.Content[0].Style == yaml.DoubleQuotedStyle
}

const noComments = "JSON has no comments; remove this one, or start it with #"

// checkComments refuses a comment in what looks like JSON. YAML would take it for a part of the value before it.
func (f *File) checkComments(n *yaml.Node) error {
	unquoted := n.Kind == yaml.ScalarNode && n.Style == 0
	if unquoted && holdsComment(n.Value) {
		return f.Problem(n, "%s", noComments)
	}
	for _, child := range n.Content {
		if err := f.checkComments(child); err != nil {
			return err
		}
	}
	return nil
}

func holdsComment(text string) bool {
	spaced := " " + text
	return strings.Contains(spaced, " //") || strings.Contains(spaced, " /* ")
}

// parserError is what the YAML library says, which it does only in words.
type parserError struct {
	message string
	// line is where the enclosing value starts, or the one before.
	line int
	// anchor names the one that an alias lacks, if that is the fault.
	anchor  string
	tooDeep bool
}

func readParserError(err error) parserError {
	e := parserError{message: strings.TrimPrefix(err.Error(), "yaml: "), line: 1}
	placed := regexp.MustCompile(`^line (\d+): (.*)`).FindStringSubmatch(e.message)
	if placed != nil {
		e.line, _ = strconv.Atoi(placed[1]) // they are digits
		e.message = placed[2]
	}
	if rest, ok := strings.CutPrefix(e.message, "unknown anchor '"); ok {
		e.anchor, _, _ = strings.Cut(rest, "'")
	}
	e.tooDeep = strings.Contains(e.message, "exceeded max depth")
	return e
}

// syntaxProblem places a parser error, and for the usual slips says what to write.
func (f *File) syntaxProblem(err error) error {
	unreadable := f.firstUnreadable()
	if unreadable != nil {
		return f.Problem(unreadable, "this byte is not UTF-8 text; save the file as UTF-8")
	}
	e := readParserError(err)
	alias := bytes.Index(f.text, []byte("*"+e.anchor))
	if e.anchor != "" && alias >= 0 {
		return f.Problem(f.at(alias), "no anchor &%s comes before this alias; text that starts with * needs quotes", e.anchor)
	}
	if e.tooDeep {
		return f.Place(&yaml.Node{Line: e.line, Column: 1}, ErrTooDeep)
	}
	line := f.firstBadLine(e.line)
	text := f.line(line)
	found, ok := findSlip(text)
	if !ok {
		found = slip{offset: len(text) - len(strings.TrimLeft(text, " ")), advice: e.message}
	}
	column := utf8.RuneCountInString(text[:found.offset]) + 1
	return f.Problem(&yaml.Node{Line: line, Column: column}, "invalid YAML: %s", found.advice)
}

// firstBadLine finds the line that the parser stopped at, by feeding it a line
// at a time. Its look-ahead may have taken it past the fault, so an earlier
// line with a known slip wins.
func (f *File) firstBadLine(named int) int {
	const lookAhead = 3
	feed := &lineFeeder{rest: f.text}
	decoder := yaml.NewDecoder(feed)
	var err error
	for err == nil {
		err = decoder.Decode(new(yaml.Node))
	}
	stopped := max(feed.line, 1)
	slipNearNamed := slices.ContainsFunc([]int{named - 1, named, named + 1}, f.hasSlip)
	if feed.ended && !slipNearNamed {
		return min(named+1, stopped)
	}
	for line := feed.line; line >= max(named-1, feed.line-lookAhead, 1); line-- {
		if f.hasSlip(line) {
			return line
		}
	}
	if f.hasSlip(named) {
		return named
	}
	return stopped
}

func (f *File) hasSlip(line int) bool {
	_, found := findSlip(f.line(line))
	return found
}

// lineFeeder gives at most a line for each read, and counts them.
type lineFeeder struct {
	rest    []byte
	line    int
	midLine bool
	ended   bool
}

func (l *lineFeeder) Read(p []byte) (int, error) {
	if len(l.rest) == 0 {
		l.ended = true
		return 0, io.EOF
	}
	if !l.midLine {
		l.line++
	}
	n := copy(p, l.rest)
	end := bytes.IndexByte(p[:n], '\n')
	l.midLine = end < 0
	if !l.midLine {
		n = end + 1
	}
	l.rest = l.rest[n:]
	return n, nil
}

// firstUnreadable finds the first byte that YAML does not allow in a file.
func (f *File) firstUnreadable() *yaml.Node {
	for i := 0; i < len(f.text); {
		r, size := utf8.DecodeRune(f.text[i:])
		notUTF8 := r == utf8.RuneError && size == 1
		control := unicode.IsControl(r) && !strings.ContainsRune("\t\n\r\u0085", r)
		if notUTF8 || control {
			return f.at(i)
		}
		i += size
	}
	return nil
}

// at is the place of a byte offset.
func (f *File) at(offset int) *yaml.Node {
	before := f.text[:offset]
	start := bytes.LastIndexByte(before, '\n') + 1
	return &yaml.Node{
		Line:   bytes.Count(before, []byte("\n")) + 1,
		Column: utf8.RuneCount(before[start:]) + 1,
	}
}
