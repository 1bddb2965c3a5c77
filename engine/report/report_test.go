package report_test

import (
	"encoding/xml"
	"fmt"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/schema"
)

const hostile = "\x1b[2J\r\n::add-mask::x\n##[error]y %0A ]]></x><script> ```\n"

func render(t *testing.T, format string, d *report.Document) string {
	t.Helper()
	var out strings.Builder
	if err := report.Formats()[format](&out, d, report.Options{Verbose: true}); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestContentStaysText(t *testing.T) {
	d := report.New("plan")
	d.Name, d.Notices = hostile, []string{hostile}
	d.Problems = []schema.Problem{{Position: schema.Position{File: hostile, Line: 1, Column: 1}, Message: hostile, Excerpt: hostile}}
	for _, status := range []report.Status{report.Pending, report.Failed, report.Skipped} {
		d.Add(report.Resource{
			ID: hostile, Kind: "file", Source: hostile + ":1", Object: "path:" + hostile, Action: "delete", Status: status, Reason: hostile, Error: hostile, Log: hostile,
			TriggeredBy: []string{hostile}, Changes: []report.Change{{Path: hostile, From: new(hostile), To: new(hostile), Diff: hostile}, {Path: "x", To: new(hostile)}},
		})
	}
	for format := range report.Formats() {
		if out := render(t, format, d); strings.ContainsAny(out, "\x1b\r") {
			t.Errorf("%s holds a control character:\n%q", format, out)
		}
	}
	// The runner reads commands from whatever a step prints, so from the text report too.
	for format, own := range map[string]int{"github": 5, "text": 0} {
		out, commands := render(t, format, d), 0
		for line := range strings.Lines(out) {
			if strings.HasPrefix(strings.TrimSpace(line), "::") {
				commands++
			}
		}
		if commands != own || strings.Contains(out, "##[") {
			t.Errorf("%s holds %d workflow commands, want %d:\n%s", format, commands, own, out)
		}
	}
	if out := render(t, "html", d); strings.Count(out, "<script>") != 1 {
		t.Errorf("the page holds a script of the content's:\n%s", out)
	}
	var suites struct {
		Cases []struct{} `xml:"testsuite>testcase"`
	}
	if err := xml.Unmarshal([]byte(render(t, "junit", d)), &suites); err != nil || len(suites.Cases) != 4 {
		t.Errorf("the JUnit report has %d cases, error %v", len(suites.Cases), err)
	}
}

func TestMarkdownIsCutToFitAndKeepsDeletionsFirst(t *testing.T) {
	d := report.New("plan")
	for i := range 3000 {
		diff := "@@ -1 +1 @@\n" + strings.Repeat("+line\n", 2000)
		d.Add(report.Resource{ID: fmt.Sprint("f", i), Kind: "file", Action: "update", Status: report.Pending, Changes: []report.Change{{Path: "content", Diff: diff}}})
	}
	d.Add(report.Resource{ID: "database", Kind: "directory", Action: "delete", Status: report.Pending})
	out := render(t, "markdown", d)
	if len(out) > 65536 || !strings.Contains(out, "**This report is cut to fit.**") || !strings.Contains(out[:300], "database") ||
		strings.Count(out, "<details") != strings.Count(out, "</details>") || strings.Count(out, "<details") == 0 {
		t.Fatalf("%d bytes:\n%.600s\n…\n%s", len(out), out, out[len(out)-400:])
	}
}
