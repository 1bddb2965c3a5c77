package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/schema/source"
)

// commentLimit is what a GitHub comment may hold, less room for a bot's own words.
const commentLimit = 64_000

// Markdown writes the report for a pull request. It is cut to fit a GitHub comment.
func Markdown(w io.Writer, d *Document, _ Options) error {
	_, err := io.WriteString(w, markdown(d, commentLimit))
	return err
}

// page is Markdown that takes no more than fits.
type page struct {
	strings.Builder
	limit int
	// left counts the texts that did not fit.
	left int
}

func (p *page) add(text string) {
	if p.Len()+len(text) > p.limit {
		p.left++
		return
	}
	p.WriteString(text)
}

func markdown(d *Document, limit int) string {
	const roomForNotes = 500
	p := &page{limit: limit - roomForNotes}
	p.add("### trueup " + d.Mode + ": " + d.Headline() + "\n\n")
	if d.Paused != "" {
		p.add(code(d.Paused) + "\n\n")
	}
	for _, problem := range d.Problems {
		p.problem(problem)
	}
	if d.Refused() {
		p.add("\nNothing was touched.\n")
	}
	// What must not be missed comes first, since the end may be cut.
	news := d.news()
	p.deletions(d, news)
	p.table(byResource(news), d.Hosts != nil && d.Mode != testMode)
	rowsLeft := p.left
	p.left = 0
	p.add("\n")
	for _, notice := range slices.Concat(d.Notices, d.Orphans, d.caveats()) {
		p.add("- " + code(notice) + "\n")
	}
	p.add(triggerGraph(news))
	for _, v := range byResource(news) {
		p.add(folded(v))
	}
	if rowsLeft+p.left > 0 {
		fmt.Fprintf(&p.Builder, "\n**This report is cut to fit.** %d lines of the lists and %d details are left out; "+
			"the JSON or HTML report has them all.\n", rowsLeft, p.left)
	}
	return p.String()
}

func (p *page) problem(problem source.Problem) {
	first, rest, more := strings.Cut(problem.Error(), "\n")
	p.add("- **Error:** " + code(first) + "\n")
	if more {
		fence := fenceFor(rest, 3)
		p.add("\n" + fence + "\n" + printableLines(rest) + "\n" + fence + "\n\n")
	}
}

// table adds a row for each resource. The rows end at half of the page, which leaves room for details.
func (p *page) table(news []variants, withHosts bool) {
	if len(news) == 0 {
		return
	}
	p.add("\n| | Resource | Kind | Outcome |" + only(withHosts, " Hosts |") + "\n|---|---|---|---|" + only(withHosts, "---|") + "\n")
	cell := func(text string) string { return strings.ReplaceAll(code(text), "|", `\|`) }
	whole := p.limit
	p.limit = whole / 2
	for _, v := range news {
		r := v.foremost()
		hosts := only(withHosts, " "+only(r.Hosts != nil, cell(v.hostsInWords()))+" |")
		p.add(fmt.Sprintf("| `%s` | %s | %s | %s |%s\n", lookOf(r).sign, cell(r.ID), cell(v.what()), v.outcome(), hosts))
	}
	p.limit = whole
}

func (p *page) deletions(d *Document, news []Resource) {
	const shown = 50
	doomed := slices.DeleteFunc(slices.Clone(news), func(r Resource) bool { return !r.Destroys() })
	if len(doomed) == 0 {
		return
	}
	verb := "deleted or replaced"
	if d.Mode == "plan" {
		verb = "would delete or replace"
	}
	// A resource is listed once for each way that it went on a fleet.
	ids := map[string]bool{}
	for _, r := range doomed {
		ids[r.ID] = true
	}
	p.add(fmt.Sprintf("\n> [!CAUTION]\n> **%s %s something:**\n", count(len(ids), "resource"), verb))
	for _, r := range doomed[:min(len(doomed), shown)] {
		what := r.Action
		if r.Action != "delete" && r.Action != "replace" {
			what = "removes " + count(len(r.Removes), "object") + " from"
		}
		p.add(fmt.Sprintf("> - %s: %s %s%s\n", code(r.ID), what, code(r.What()), r.where(code)))
	}
	if len(doomed) > shown {
		p.add(fmt.Sprintf("> - and %d more\n", len(doomed)-shown))
	}
}

// code is text in a span that nothing in it can end, and where it is neither markup, a link nor a mention.
func code(text string) string {
	fence := fenceFor(text, 1)
	return fence + " " + Printable(text) + " " + fence
}

// fenceFor gives a run of backticks that is longer than any in the text, and has at least a length.
func fenceFor(text string, least int) string {
	longest := 0
	run := 0
	for _, r := range text {
		run++
		if r != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	return strings.Repeat("`", max(least, longest+1))
}

// folded gives a resource's details as a section that opens on a click. That of a failure starts open.
func folded(v variants) string {
	const most = 8000
	r := v.foremost()
	body := v.details(true)
	if body == "" {
		return ""
	}
	if len(body) > most {
		cut := strings.LastIndexByte(body[:most], '\n') + 1
		body = body[:cut] + fmt.Sprintf("# cut to fit: %d more lines\n", strings.Count(body[cut:], "\n"))
	}
	fence := fenceFor(body, 3)
	open := only(r.Status == Failed, " open")
	return fmt.Sprintf("\n<details%s><summary><code>%s</code> %s%s</summary>\n\n%sdiff\n%s%s\n\n</details>\n",
		open, escapeHTML(r.ID), v.outcome(), only(r.Hosts != nil, " on "+htmlCode(v.hostsInWords())), fence, body, fence)
}

func htmlCode(text string) string { return "<code>" + escapeHTML(text) + "</code>" }

// triggerGraph draws what has triggered what, in Mermaid. It is empty if nothing has.
func triggerGraph(news []Resource) string {
	const most = 100
	var out strings.Builder
	names := map[string]string{}
	arrows := 0
	name := func(id string) string {
		if names[id] == "" {
			names[id] = fmt.Sprint("n", len(names))
			fmt.Fprintf(&out, "  %s[\"%s\"]\n", names[id], MermaidLabel(id))
		}
		return names[id]
	}
	drawn := map[[2]string]bool{}
	for _, r := range news {
		for _, cause := range r.TriggeredBy {
			arrow := [2]string{cause, r.ID}
			if drawn[arrow] {
				continue
			}
			drawn[arrow] = true
			arrows++
			if arrows <= most {
				from := name(cause)
				to := name(r.ID)
				fmt.Fprintf(&out, "  %s --> %s\n", from, to)
			}
		}
	}
	if arrows == 0 {
		return ""
	}
	if arrows > most {
		fmt.Fprintf(&out, "  more[\"and %d more triggers\"]\n", arrows-most)
	}
	return "\n```mermaid\nflowchart LR\n" + out.String() + "```\n"
}

// MermaidLabel is text for between the quotes of a Mermaid label.
func MermaidLabel(text string) string {
	var out strings.Builder
	for _, r := range Printable(text) {
		if strings.ContainsRune("#\"<>&`%$*\\", r) {
			fmt.Fprintf(&out, "#%d;", r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}
