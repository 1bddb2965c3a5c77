package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"strings"
)

var annotationLevels = [...]string{routine: "notice", destructive: "warning", failing: "error"}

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
	for _, r := range d.news() {
		const maxDetails = 4000
		file, line := r.Place()
		details := Details(r, false)
		details = strings.ToValidUTF8(details[:min(len(details), maxDetails)], "")
		title := r.ID + ": " + r.Outcome() + r.where(Printable)
		annotate(annotationLevels[urgencyOf(r)], file, fmt.Sprint("line=", line), title, cmp.Or(details, Printable(r.What())))
	}
	for _, notice := range d.Notices {
		annotate("warning", "", "", "trueup", Printable(notice))
	}
	_, _ = fmt.Fprintf(out, "trueup %s: %s\n", d.Mode, d.Headline())
	if err := out.Flush(); err != nil {
		return err
	}
	if options.StepSummary == nil {
		return nil
	}
	const summaryLimit = 1_000_000
	_, err := io.WriteString(options.StepSummary, markdown(d, summaryLimit))
	return err
}

// inWorkspace names a file from the top of the repository, as annotations must.
func (o Options) inWorkspace(file string) string {
	absolute, err := filepath.Abs(file)
	if err != nil || o.Workspace == "" {
		return filepath.Clean(file)
	}
	rest, inside := strings.CutPrefix(absolute, filepath.Clean(o.Workspace)+"/")
	if inside {
		return rest
	}
	return filepath.Clean(file)
}
