package report

import (
	"bufio"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html"
	"io"
	"slices"
	"strings"
)

var (
	//go:embed page.css
	pageStyle string
	//go:embed page.js
	pageScript string
)

func escapeHTML(text string) string { return html.EscapeString(Printable(text)) }

// htmlPage writes a page. A write that fails is reported by Flush.
type htmlPage struct{ *bufio.Writer }

func (p htmlPage) put(format string, args ...any) { _, _ = fmt.Fprintf(p, format, args...) }

// HTML writes one page that needs nothing else. Its policy lets it load nothing, and run only its own script.
func HTML(w io.Writer, d *Document, _ Options) error {
	p := htmlPage{bufio.NewWriter(w)}
	p.head(d)
	p.filters(d.Summary)
	p.put("<main>\n")
	slowest := int64(1)
	for _, r := range d.Resources {
		slowest = max(slowest, r.DurationMS)
	}
	for i, r := range d.Resources {
		p.resource(r, i, slowest)
	}
	p.put("</main><script>%s</script></body></html>\n", pageScript)
	return p.Flush()
}

// head writes all that is about the run as a whole.
func (p htmlPage) head(d *Document) {
	scriptSum := sha256.Sum256([]byte(pageScript))
	p.put(`<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-%s'">
<title>trueup %s: %s</title><style>%s</style></head><body>
<h1>trueup %[2]s: %[3]s</h1><p class="dim">%[5]s · %[6]s s</p>
`, base64.StdEncoding.EncodeToString(scriptSum[:]), escapeHTML(d.Mode), d.Headline(), pageStyle, escapeHTML(d.Name), seconds(d.DurationMS))
	for _, problem := range d.Problems {
		p.put("<pre class=\"problem\">%s\n%s</pre>\n", html.EscapeString(printableLines(problem.Error())), escapeHTML(problem.Excerpt))
	}
	for _, notice := range slices.Concat([]string{d.Paused}, d.Notices, d.Orphans) {
		if notice != "" {
			p.put("<p class=\"notice\">%s</p>\n", escapeHTML(notice))
		}
	}
	for _, status := range hostStatuses {
		names := d.hostsWith(status)
		if names != nil {
			p.put("<p class=\"dim\">%s %s: %s</p>\n", count(len(names), "host"), status, escapeHTML(strings.Join(names, ", ")))
		}
	}
}

// filters writes a checkbox for each status that occurs. The unchanged resources start hidden, unless there are no others.
func (p htmlPage) filters(s Summary) {
	p.put(`<form id="filters"><input id="search" type="search" placeholder="Filter by id, kind or text" aria-label="Filter">`)
	for _, status := range []Status{Failed, Pending, Changed, Skipped, Unchanged} {
		if s.of(status) == 0 {
			continue
		}
		checked := status != Unchanged || s.allUnchanged()
		p.put(`<label><input type="checkbox" value="%s"%s> %d %[1]s</label>`, status, only(checked, " checked"), s.of(status))
	}
	p.put("<label><input type=\"checkbox\" id=\"slowest\"> slowest first</label></form>\n")
}

// resource writes one resource, whose time is shown against the slowest one's.
func (p htmlPage) resource(r Resource, index int, slowest int64) {
	details := withAllHosts(r)
	unfolded := r.IsNews() && strings.Count(details, "\n") <= 40
	p.put(`<details data-status="%s" data-ms="%d" data-index="%d"%s>`, escapeHTML(string(r.Status)), r.DurationMS, index, only(unfolded, " open"))
	p.put(`<summary><span class="outcome c%s">%s</span> <b>%s</b> `, lookOf(r).style, r.Outcome(), escapeHTML(r.ID))
	p.put(`<span class="what">%s</span><span class="dim">%s</span>`, escapeHTML(r.What())+r.where(escapeHTML), escapeHTML(r.Source))
	p.put(`<meter max="%d" value="%d"></meter><span class="time">%[2]d ms</span></summary><pre>`, slowest, r.DurationMS)
	for line := range strings.Lines(details) {
		p.put(`<span class="c%s">%s</span>`, detailStyle(line), html.EscapeString(line))
	}
	p.put("</pre></details>\n")
}

// detailStyle gives the style of a line of flat details, or "".
func detailStyle(line string) string {
	switch line[0] {
	case '+':
		return green
	case '-', '!':
		return red
	case '@':
		return cyan
	case '#':
		return dim
	}
	return ""
}

// withAllHosts is a resource's details with none of its hosts left out, so that the filter finds each.
func withAllHosts(r Resource) string {
	hosts := only(r.Hosts != nil, "# on "+Printable(strings.Join(r.Hosts, ", "))+"\n")
	r.Hosts = nil
	return hosts + Details(r, true)
}
