package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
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
	limit, left int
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
		first, rest, more := strings.Cut(problem.Error(), "\n")
		fence := fenceFor(rest, 3)
		p.add("- **Error:** " + code(first) + "\n")
		p.add(only(more, "\n"+fence+"\n"+printableLines(rest)+"\n"+fence+"\n\n"))
	}
	p.add(only(d.Refused(), "\nNothing was touched.\n"))
	news := slices.DeleteFunc(slices.Clone(d.Resources), func(r Resource) bool { return !r.IsNews() })
	// What must not be missed comes first, since the end may be cut.
	slices.SortStableFunc(news, func(a, b Resource) int { return urgency(b) - urgency(a) })
	p.deletions(d, news)
	fleet := d.Hosts != nil
	if len(news) > 0 {
		p.add("\n| | Resource | Kind | Outcome |" + only(fleet, " Hosts |") + "\n|---|---|---|---|" + only(fleet, "---|") + "\n")
	}
	p.limit /= 2
	for _, r := range news {
		cell := func(text string) string { return strings.ReplaceAll(code(text), "|", `\|`) }
		hosts := only(fleet, " "+cell(someHosts(r.Hosts))+" |")
		p.add(fmt.Sprintf("| `%s` | %s | %s | %s |%s\n", lookOf(r).sign, cell(r.ID), cell(r.What()), r.Outcome(), hosts))
	}
	rowsLeft := p.left
	p.limit, p.left = limit-roomForNotes, 0
	p.add("\n")
	for _, notice := range slices.Concat(d.Notices, d.Strays) {
		p.add("- " + code(notice) + "\n")
	}
	if doubtful := d.doubtful(); doubtful != "" {
		p.add("- " + code(doubtful) + "\n")
	}
	p.add(triggerGraph(news))
	for _, r := range news {
		p.add(folded(r))
	}
	if rowsLeft+p.left > 0 {
		fmt.Fprintf(&p.Builder, "\n**This report is cut to fit.** %d lines of the lists and %d details are left out; the JSON or HTML report has them all.\n", rowsLeft, p.left)
	}
	return p.String()
}

func urgency(r Resource) int {
	switch {
	case r.Status == Failed:
		return 2
	case r.Destroys():
		return 1
	}
	return 0
}

func (p *page) deletions(d *Document, news []Resource) {
	const shown = 50
	doomed := slices.DeleteFunc(slices.Clone(news), func(r Resource) bool { return !r.Destroys() })
	if len(doomed) == 0 {
		return
	}
	verb := cmp.Or(only(d.Mode == "plan", "would delete or replace"), "deleted or replaced")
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

func fenceFor(text string, least int) string {
	longest, run := 0, 0
	for _, r := range text {
		if run++; r != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	return strings.Repeat("`", max(least, longest+1))
}

func folded(r Resource) string {
	const most = 8000
	body := Details(r, true)
	if body == "" {
		return ""
	}
	if len(body) > most {
		cut := strings.LastIndexByte(body[:most], '\n') + 1
		body = body[:cut] + fmt.Sprintf("# cut to fit: %d more lines\n", strings.Count(body[cut:], "\n"))
	}
	fence, open := fenceFor(body, 3), only(r.Status == Failed, " open")
	return fmt.Sprintf("\n<details%s><summary><code>%s</code> %s%s</summary>\n\n%sdiff\n%s%s\n\n</details>\n",
		open, escapeHTML(r.ID), r.Outcome(), r.where(htmlCode), fence, body, fence)
}

func htmlCode(text string) string { return "<code>" + escapeHTML(text) + "</code>" }

func triggerGraph(news []Resource) string {
	const most = 100
	var out strings.Builder
	names, arrows := map[string]string{}, 0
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
				from, to := name(cause), name(r.ID)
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
