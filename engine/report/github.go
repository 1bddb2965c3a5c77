package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
)

// GitHub writes workflow commands that annotate the state files, and adds the Markdown report to the step's summary.
func GitHub(w io.Writer, d *Document, options Options) error {
	out := bufio.NewWriter(w)
	message := strings.NewReplacer("%", "%25", "\n", "%0A", "##[", "## [").Replace
	property := func(text string) string {
		return strings.NewReplacer(":", "%3A", ",", "%2C").Replace(message(Printable(text)))
	}
	annotate := func(level, file, place, title, text string) {
		properties := "title=" + property(title)
		if file != "" {
			properties = "file=" + property(options.inWorkspace(file)) + "," + place + "," + properties
		}
		_, _ = fmt.Fprintf(out, "::%s %s::%s\n", level, properties, message(strings.TrimSuffix(text, "\n"))) // Flush reports it
	}
	for _, p := range d.Problems {
		annotate("error", p.File, fmt.Sprintf("line=%d,col=%d", p.Line, p.Column), "trueup", printableLines(p.Message))
	}
	// GitHub shows only the first ten of each level.
	for _, r := range slices.SortedStableFunc(slices.Values(d.Resources), func(a, b Resource) int { return urgency(b) - urgency(a) }) {
		if r.IsNews() {
			file, line := r.Place()
			details := Details(r, false)
			annotate([]string{"notice", "warning", "error"}[urgency(r)], file, fmt.Sprint("line=", line), r.ID+": "+r.Outcome()+r.where(Printable),
				cmp.Or(strings.ToValidUTF8(details[:min(len(details), 4000)], ""), Printable(r.What())))
		}
	}
	for _, notice := range d.Notices {
		annotate("warning", "", "", "trueup", Printable(notice))
	}
	_, _ = fmt.Fprintf(out, "trueup %s: %s\n", d.Mode, d.Headline())
	if err := out.Flush(); err != nil || options.StepSummary == nil {
		return err
	}
	const summaryLimit = 1_000_000
	_, err := io.WriteString(options.StepSummary, markdown(d, summaryLimit))
	return err
}

// inWorkspace names a file from the top of the repository, as annotations must.
func (o Options) inWorkspace(file string) string {
	absolute, err := filepath.Abs(file)
	if rest, ok := strings.CutPrefix(absolute, filepath.Clean(o.Workspace)+"/"); ok && err == nil && o.Workspace != "" {
		return rest
	}
	return filepath.Clean(file)
}
