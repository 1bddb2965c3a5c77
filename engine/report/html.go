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

// HTML writes one page that needs nothing else. Its policy lets it load nothing, and run only its own script.
func HTML(w io.Writer, d *Document, _ Options) error {
	out := bufio.NewWriter(w)
	put := func(format string, args ...any) { _, _ = fmt.Fprintf(out, format, args...) } // Flush reports it
	scriptSum := sha256.Sum256([]byte(pageScript))
	put(`<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-%s'">
<title>trueup %s: %s</title><style>%s</style></head><body>
<h1>trueup %[2]s: %[3]s</h1><p class="dim">%[5]s · %[6]s s</p>
`, base64.StdEncoding.EncodeToString(scriptSum[:]), escapeHTML(d.Mode), d.Headline(), pageStyle, escapeHTML(d.Name), seconds(d.DurationMS))
	for _, problem := range d.Problems {
		put("<pre class=\"problem\">%s\n%s</pre>\n", html.EscapeString(printableLines(problem.Error())), escapeHTML(problem.Excerpt))
	}
	for _, notice := range slices.Concat([]string{d.Paused}, d.Notices, d.Strays) {
		if notice != "" {
			put("<p class=\"notice\">%s</p>\n", escapeHTML(notice))
		}
	}
	for _, status := range hostStatuses {
		if names := d.hostsWith(status); names != nil {
			put("<p class=\"dim\">%s %s: %s</p>\n", count(len(names), "host"), status, escapeHTML(strings.Join(names, ", ")))
		}
	}
	put(`<form id="filters"><input id="search" type="search" placeholder="Filter by id, kind or text" aria-label="Filter">`)
	s, slowest := d.Summary, int64(1)
	onlyUnchanged := s == Summary{Unchanged: s.Unchanged}
	for i, n := range []int{s.Failed, s.Pending, s.Changed, s.Skipped, s.Unchanged} {
		if status := []Status{Failed, Pending, Changed, Skipped, Unchanged}[i]; n > 0 {
			put(`<label><input type="checkbox" value="%s"%s> %d %[1]s</label>`, status, only(status != Unchanged || onlyUnchanged, " checked"), n)
		}
	}
	put("<label><input type=\"checkbox\" id=\"slowest\"> slowest first</label></form>\n<main>\n")
	for _, r := range d.Resources {
		slowest = max(slowest, r.DurationMS)
	}
	for i, r := range d.Resources {
		details := withAllHosts(r)
		put(`<details data-status="%s" data-ms="%d" data-index="%d"%s><summary><span class="outcome c%s">%s</span> <b>%s</b> <span class="what">%s</span>`,
			escapeHTML(string(r.Status)), r.DurationMS, i, only(r.IsNews() && strings.Count(details, "\n") <= 40, " open"),
			lookOf(r).style, r.Outcome(), escapeHTML(r.ID), escapeHTML(r.What())+r.where(escapeHTML))
		put(`<span class="dim">%s</span><meter max="%d" value="%d"></meter><span class="time">%[3]d ms</span></summary><pre>`, escapeHTML(r.Source), slowest, r.DurationMS)
		for line := range strings.Lines(details) {
			put("<span class=\"c%s\">%s</span>", map[byte]string{'+': green, '-': red, '!': red, '@': cyan, '#': dim}[line[0]], html.EscapeString(line))
		}
		put("</pre></details>\n")
	}
	put("</main><script>%s</script></body></html>\n", pageScript)
	return out.Flush()
}

// withAllHosts is a resource's details with none of its hosts left out, so that the filter finds each.
func withAllHosts(r Resource) string {
	hosts := only(r.Hosts != nil, "# on "+Printable(strings.Join(r.Hosts, ", "))+"\n")
	r.Hosts = nil
	return hosts + Details(r, true)
}
