package report

import (
	"bufio"
	"cmp"
	"encoding/json/v2"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/trueup-dev/trueup/schema/source"
)

// The terminal's styles.
const (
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
	if text = Printable(text); !p.Color || text == "" {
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

// Printable spells out the characters that would act on a terminal, or hide on one.
func Printable(text string) string {
	acts := func(r rune) bool {
		return unicode.IsControl(r) && r != '\t' || unicode.Is(unicode.Bidi_Control, r) || r == '\uFEFF'
	}
	if text = strings.ToValidUTF8(text, "\uFFFD"); !strings.ContainsFunc(text, acts) {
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
	for _, r := range d.Resources {
		if r.IsNews() || p.Verbose {
			p.resource(r)
		}
	}
	for _, notice := range slices.Concat(d.Notices, d.Strays) {
		p.line(p.paint(yellow, "note: "), Printable(notice), "\n")
	}
	if doubtful := d.doubtful(); doubtful != "" {
		p.line(p.paint(yellow, "note: "), Printable(doubtful), "\n")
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
		pad := strings.Map(func(r rune) rune { return cmp.Or(map[rune]rune{'\t': '\t'}[r], ' ') }, Printable(string(before)))
		p.line("  ", p.paint(dim, number+" | "), Printable(problem.Excerpt))
		p.line("  ", p.paint(dim, strings.Repeat(" ", len(number))+" | "), pad, p.paint(bold+";"+red, "^"))
	}
	p.line()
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
		return look{"=", dim, "unchanged"}
	}
	forms := map[string]struct{ sign, style, future, past string }{
		"create":   {"+", green, "would create", "created"},
		"update":   {"~", yellow, "would change", "changed"},
		"replace":  {"±", red, "would replace", "replaced"},
		"delete":   {"-", red, "would delete", "deleted"},
		"run":      {">", cyan, "would run", "ran"},
		"deferred": {"?", cyan, "deferred", "deferred"},
	}[r.Action]
	if r.Status == Changed {
		return look{forms.sign, forms.style, forms.past}
	}
	return look{forms.sign, forms.style, forms.future}
}

const indent = "    "

func (p printer) resource(r Resource) {
	l := lookOf(r)
	p.line(p.paint(bold+";"+l.style, l.sign), " ", p.paint(bold, r.ID), "  ", p.paint(l.style, r.Outcome()), "  ", Printable(r.What()), "  ", p.paint(dim, r.Source))
	if p.body(r); r.IsNews() || len(r.Outputs) > 0 {
		p.line()
	}
}

// inner is what the lines of a diff or a long value start with.
func (p printer) inner() string {
	if p.flat {
		return ""
	}
	return p.margin + indent
}

func (p printer) body(r Resource) {
	block := func(style, prefix, text string) {
		for line := range strings.Lines(text) {
			p.line(p.margin, p.paint(dim, prefix), p.paint(style, strings.TrimSuffix(line, "\n")))
		}
	}
	if hosts := cmp.Or(only(p.Verbose, strings.Join(r.Hosts, ", ")), someHosts(r.Hosts)); hosts != "" {
		block(dim, "# on ", hosts)
	}
	block(dim, "# ", r.Reason)
	block(yellow, "# ", r.Notice)
	p.changes(r.Changes)
	if r.HiddenSince != "" {
		block(dim, "# ", "hidden, since "+r.HiddenSince+"; `sensitive: false` shows it")
	}
	block(red, only(p.flat, "! "), r.ownError())
	block("0", "| ", r.Log)
	if p.Verbose {
		for _, name := range slices.Sorted(maps.Keys(r.Outputs)) {
			text := string(r.Outputs[name])
			_ = json.Unmarshal(r.Outputs[name], &text) // what is not text is shown as JSON
			block("0", name+" | ", text)
		}
	}
}

func (p printer) changes(changes []Change) {
	width := 0
	for _, c := range changes {
		if n := utf8.RuneCountInString(c.Path); c.Diff == "" && n <= 40 {
			width = max(width, n)
		}
	}
	value := func(v *string) string {
		if *v == "" || strings.TrimSpace(*v) != *v {
			return strconv.Quote(*v)
		}
		return *v
	}
	for _, c := range changes {
		sign, style, text := "~", yellow, ""
		switch {
		case c.From == nil && c.To == nil:
		case c.From == nil:
			sign, style, text = "+", green, value(c.To)
		case c.To == nil:
			sign, style, text = "-", red, value(c.From)
		case *c.From == Hidden && *c.To == Hidden:
			text = Hidden
		default:
			text = value(c.From) + " -> " + value(c.To)
		}
		if c.Diff == "" && !strings.Contains(text, "\n") {
			p.line(p.margin, p.paint(style, sign), " ", Printable(fmt.Sprintf("%-*s %s", width+1, c.Path+":", text)))
			continue
		}
		p.line(p.margin, p.paint(style, sign), " ", Printable(c.Path), ":")
		if c.Diff == "" {
			for line := range strings.Lines(text) {
				p.line(p.inner(), Printable(strings.TrimSuffix(line, "\n")))
			}
		}
		p.diff(c)
	}
}

func (p printer) diff(c Change) {
	// A whole file that comes or goes is cut short; a change to one never is.
	const wholeFileLines = 40
	lines := slices.Collect(strings.Lines(c.Diff))
	whole, left := c.From == nil || c.To == nil, 0
	if whole && len(lines) > 0 {
		if lines = lines[1:]; !p.Verbose && !p.flat && len(lines) > wholeFileLines+5 {
			lines, left = lines[:wholeFileLines], len(lines)-wholeFileLines
		}
	}
	for _, line := range lines {
		style := map[byte]string{'+': green, '-': red, '@': cyan, '\\': dim}[line[0]]
		p.line(p.inner(), p.paint(cmp.Or(style, "0"), strings.TrimSuffix(line, "\n")))
	}
	if left > 0 {
		p.line(p.inner(), p.paint(dim, fmt.Sprintf("… and %d more lines (--verbose shows them)", left)))
	}
}
