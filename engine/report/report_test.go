package report_test

import (
	"encoding/xml"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/schema/source"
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
	d.Hosts = []report.Host{{Name: hostile, Status: report.Failed}}
	d.Problems = []source.Problem{{Position: source.Position{File: hostile, Line: 1, Column: 1}, Message: hostile, Excerpt: hostile}}
	for _, status := range []report.Status{report.Pending, report.Failed, report.Skipped} {
		d.Add(report.Resource{
			ID: hostile, Kind: "file", Source: hostile + ":1", Object: "path:" + hostile, Action: "delete", Status: status, Reason: hostile, Error: hostile, Log: hostile,
			Hosts: []string{hostile}, TriggeredBy: []string{hostile}, Changes: []report.Change{{Path: hostile, From: new(hostile), To: new(hostile), Diff: hostile}, {Path: "x", To: new(hostile)}},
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

func TestEveryFormatSaysWhichHostsAnEntryIsAbout(t *testing.T) {
	hosts := strings.Fields("alpha bravo c d e f g h i j k last")
	merger := report.NewMerger("plan", hosts)
	for i := range hosts {
		d := report.New("plan")
		d.Add(report.Resource{
			ID: "drop", Kind: "file", Object: "path:/old", Action: "delete", Status: report.Pending, TriggeredBy: []string{"cause"},
			Changes: []report.Change{{Path: "size", From: new(fmt.Sprint(min(i, 2)))}},
		})
		merger.Add(i, d, true, nil)
	}
	d := merger.Document()
	for format, parts := range map[string][]string{
		"markdown": {
			"| 12 hosts: would delete | ` alpha, bravo, c, d, e, f, g, h and 4 more ` |\n", "> **1 resource would", "` file /old ` on ` bravo `\n",
			"# on bravo\n- size: 1\n# on c, d, e, f, g, h, i, j and 2 more\n",
		},
		"github": {"title=drop%3A 1 host%3A would delete on bravo::"},
		"junit":  {`name="drop on bravo"`},
		"html":   {"file /old on bravo</span>", "# on c, d, e, f, g, h, i, j, k, last\n", "12 hosts pending: alpha, bravo"},
	} {
		out := render(t, format, d)
		for _, part := range parts {
			if !strings.Contains(out, part) {
				t.Errorf("%s lacks %q:\n%s", format, part, out)
			}
		}
	}
	if out := render(t, "markdown", d); strings.Count(out, "-->") != 1 {
		t.Errorf("the graph repeats its trigger:\n%s", out)
	}
}

func TestThePageOfAnUnchangedFleetShowsItsResources(t *testing.T) {
	merger := report.NewMerger("plan", []string{"a", "b"})
	for i := range 2 {
		d := report.New("plan")
		d.Add(report.Resource{ID: "motd", Kind: "file", Action: "none", Status: report.Unchanged})
		merger.Add(i, d, true, nil)
	}
	if out := render(t, "html", merger.Document()); !strings.Contains(out, `value="unchanged" checked`) {
		t.Errorf("the filter hides them:\n%s", out)
	}
}

func TestTheNameInTheMetricsOutlastsARunThatCannotTellIt(t *testing.T) {
	metrics := func(name, previous string) string {
		var out strings.Builder
		d := report.New("apply")
		d.Name = name
		if err := report.Prometheus(&out, d, report.Options{Time: time.Unix(1, 0), Previous: []byte(previous), DefaultName: "/site.yaml"}); err != nil {
			t.Fatal(err)
		}
		return out.String()
	}
	for want, out := range map[string]string{"/site.yaml": metrics("", ""), "own": metrics("", metrics("own", ""))} {
		if !strings.Contains(out, `trueup_last_run_success{state="`+want+`"`) {
			t.Errorf("the metrics do not name %s:\n%s", want, out)
		}
	}
}
