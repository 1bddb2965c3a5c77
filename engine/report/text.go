package report

import (
	"bufio"
	"encoding/json/v2"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/trueup-dev/trueup/schema/source"
)

// The terminal's styles.
const (
	plain  = "0"
	bold   = "1"
	dim    = "2"
	red    = "31"
	green  = "32"
	yellow = "33"
	cyan   = "36"
)

type printer struct {
	*bufio.Writer
	Options
	// margin is what the lines of a resource's body start with; flat leaves a diff's lines unindented too.
	margin string
	flat   bool
}

func (p printer) paint(style, text string) string {
	text = Printable(text)
	if !p.Color || text == "" {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[0m"
}

func (p printer) line(parts ...string) {
	// A CI runner takes commands from a step's output: a line that starts with :: or holds ##[.
	line := strings.ReplaceAll(strings.Join(parts, ""), "##[", `##\[`)
	if strings.HasPrefix(strings.TrimSpace(line), "::") {
		line = strings.Replace(line, "::", `\::`, 1)
	}
	_, _ = p.WriteString(line + "\n") // Flush reports it
}

// acts reports whether a character would act on a terminal, or hide on one.
func acts(r rune) bool {
	if r == '\t' {
		return false
	}
	return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) || r == '\uFEFF'
}

// Printable spells out the characters that would act on a terminal, or hide on one.
func Printable(text string) string {
	text = strings.ToValidUTF8(text, "\uFFFD")
	if !strings.ContainsFunc(text, acts) {
		return text
	}
	var out strings.Builder
	for _, r := range text {
		if acts(r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// printableLines is Printable for text whose line breaks are the report's own.
func printableLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = Printable(line)
	}
	return strings.Join(lines, "\n")
}

// Text writes the report for a person.
func Text(w io.Writer, d *Document, options Options) error {
	if options.Quiet && !d.IsNews() {
		return nil
	}
	p := printer{Writer: bufio.NewWriter(w), Options: options, margin: indent}
	for _, problem := range d.Problems {
		p.problem(problem)
	}
	shown := make([]Resource, 0, len(d.Resources))
	for _, r := range d.Resources {
		if r.IsNews() || p.Verbose {
			shown = append(shown, r)
		}
	}
	for _, v := range byResource(shown) {
		p.resource(v)
	}
	for _, notice := range slices.Concat(d.Notices, d.Orphans, d.caveats()) {
		p.line(p.paint(yellow, "note: "), Printable(notice), "\n")
	}
	p.summary(d)
	return p.Flush()
}

func (p printer) problem(problem source.Problem) {
	place := "error"
	if problem.Line > 0 {
		place = problem.String()
	}
	lines := strings.Split(problem.Message, "\n")
	p.line(p.paint(bold+";"+red, place+":"), " ", Printable(lines[0]))
	for _, line := range lines[1:] {
		p.line(" ", Printable(line))
	}
	if problem.Excerpt != "" {
		number := strconv.Itoa(problem.Line)
		before := []rune(problem.Excerpt)
		before = before[:min(len(before), max(problem.Column-1, 0))]
		pad := strings.Map(blank, Printable(string(before)))
		p.line("  ", p.paint(dim, number+" | "), Printable(problem.Excerpt))
		p.line("  ", p.paint(dim, strings.Repeat(" ", len(number))+" | "), pad, p.paint(bold+";"+red, "^"))
	}
	p.line()
}

// blank gives white space that is as wide as a character.
func blank(r rune) rune {
	if r == '\t' {
		return r
	}
	return ' '
}

// actionLook is how an action appears, in a plan and once it is done.
type actionLook struct{ sign, style, future, past string }

var actionLooks = map[string]actionLook{
	"create":   {"+", green, "would create", "created"},
	"update":   {"~", yellow, "would change", "changed"},
	"replace":  {"±", red, "would replace", "replaced"},
	"delete":   {"-", red, "would delete", "deleted"},
	"run":      {">", cyan, "would run", "ran"},
	"deferred": {"?", cyan, "deferred", "deferred"},
}

// look is how a resource's heading appears.
type look struct{ sign, style, verb string }

func lookOf(r Resource) look {
	switch r.Status {
	case Failed:
		return look{"!", red, "failed"}
	case Skipped:
		return look{"x", dim, "skipped"}
	case Unchanged:
		if r.Kind == testMode {
			return look{"=", green, "passed"}
		}
		return look{"=", dim, "unchanged"}
	}
	forms := actionLooks[r.Action]
	if r.Status == Changed {
		return look{forms.sign, forms.style, forms.past}
	}
	return look{forms.sign, forms.style, forms.future}
}

const indent = "    "

func (p printer) resource(v variants) {
	r := v.foremost()
	l := lookOf(r)
	p.line(p.paint(bold+";"+l.style, l.sign), " ", p.paint(bold, r.ID), "  ",
		p.paint(l.style, v.outcome()), "  ", Printable(v.what()), "  ", p.paint(dim, r.Source))
	p.bodies(v)
	if slices.ContainsFunc(v, Resource.IsNews) || len(r.Outputs) > 0 {
		p.line()
	}
}

// bodies writes each variant, with what the heading of them all leaves open.
func (p printer) bodies(v variants) {
	sharesObject := v.what() == v[0].What()
	sharesVerb := !slices.ContainsFunc(v, func(r Resource) bool { return r.verb() != v[0].verb() })
	for _, r := range v {
		p.body(r, only(!sharesVerb, ": "+r.verb())+only(!sharesObject, ": "+r.What()))
	}
}

// inner is what the lines of a diff or a long value start with.
func (p printer) inner() string {
	if p.flat {
		return ""
	}
	return p.margin + indent
}

// body writes all below the heading. more follows the names of its hosts.
func (p printer) body(r Resource, more string) {
	block := func(style, prefix, text string) {
		for line := range strings.Lines(text) {
			p.line(p.margin, p.paint(dim, prefix), p.paint(style, strings.TrimSuffix(line, "\n")))
		}
	}
	hosts := r.hostsInWords()
	if p.Verbose {
		hosts = strings.Join(r.Hosts, ", ")
	}
	if hosts != "" {
		block(dim, "# on ", hosts+more)
	}
	block(dim, "# ", r.Reason)
	if r.ProvisionalOn != "" {
		block(dim, "# ", "this may change once "+r.ProvisionalOn+" is applied")
	}
	block(yellow, "# ", r.Notice)
	p.changes(r.Changes)
	if r.HiddenSince != "" {
		block(dim, "# ", "hidden, since "+r.HiddenSince+"; `sensitive: false` shows it")
	}
	block(red, only(p.flat, "! "), r.ownError())
	block(plain, "| ", r.Log)
	if p.Verbose {
		for _, name := range slices.Sorted(maps.Keys(r.Outputs)) {
			text := string(r.Outputs[name])
			_ = json.Unmarshal(r.Outputs[name], &text) // What is not text is shown as JSON.
			block(plain, name+" | ", text)
		}
	}
}
