package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules/lib/durable"
)

// outputFlags say where the report goes, and in which formats.
type outputFlags struct {
	report.Options
	format  string
	reports []string
	// relay, if set, gets the progress in place of a terminal.
	relay func(string)
	// edits change the report before it is rendered.
	edits []func(*report.Document)
}

func formatNames() []string { return slices.Sorted(maps.Keys(report.Formats())) }

func (f *outputFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.format, "format", "text", "the report's `format`: "+strings.Join(formatNames(), ", "))
	flags.StringArrayVar(&f.reports, "report", nil, "also write a report to a file, as `FORMAT=PATH`")
	flags.BoolVarP(&f.Quiet, "quiet", "q", false, "print nothing if there is no news")
	flags.BoolVarP(&f.Verbose, "verbose", "v", false, "also show unchanged resources, outputs and whole new files")
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(formatNames(), cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	cmd.PreRunE = func(*cobra.Command, []string) error { return f.check() }
}

// check finds the faults that would otherwise show only after the work is done.
func (f *outputFlags) check() error {
	formats := []string{f.format}
	for _, request := range f.reports {
		format, path, _ := strings.Cut(request, "=")
		if path == "" {
			return fmt.Errorf("--report %s: write it as FORMAT=PATH", request)
		}
		if err := checkTarget(path); err != nil {
			return fmt.Errorf("--report %s: %w", request, err)
		}
		formats = append(formats, format)
	}
	for _, format := range formats {
		if report.Formats()[format] == nil {
			return fmt.Errorf("there is no format %q; the formats are %s", format, strings.Join(formatNames(), ", "))
		}
	}
	return nil
}

// notify adds a notice to the report, whichever way the run ends.
func (f *outputFlags) notify(notice string) {
	f.edits = append(f.edits, func(doc *report.Document) { doc.Notices = append(doc.Notices, notice) })
}

// checkTarget refuses a file for a report or a plan that cannot be meant.
func checkTarget(path string) error {
	if path == "-" {
		return errors.New("name a file; --format chooses what goes to standard output")
	}
	old := previous(path)
	if ext := filepath.Ext(path); len(old) > 0 && (ext == ".yaml" || ext == ".yml" || regexp.MustCompile(`^\s*\{\s*"(resources|vars|include)"`).Match(old)) {
		return errors.New("that looks like a state file, which it would overwrite")
	}
	_, err := os.Stat(filepath.Dir(path))
	return err
}

// write renders the report. In text, one that holds only problems is a diagnostic, and goes to standard error.
func (f *outputFlags) write(doc *report.Document) error {
	for _, edit := range f.edits {
		edit(doc)
	}
	if f.Time.IsZero() {
		f.Time = time.Now()
	}
	var errs []error
	f.Workspace = os.Getenv("GITHUB_WORKSPACE")
	if summary := os.Getenv("GITHUB_STEP_SUMMARY"); summary != "" {
		f.StepSummary = appender(summary)
	}
	for _, request := range f.reports {
		format, path, _ := strings.Cut(request, "=")
		options := f.Options
		options.Quiet, options.Previous = false, previous(path)
		errs = append(errs, writeFile(path, func(w io.Writer) error { return report.Formats()[format](w, doc, options) }))
	}
	out := os.Stdout
	if f.format == "text" && doc.Refused() {
		out = os.Stderr
	}
	f.Color = isTerminal(out) && os.Getenv("NO_COLOR") == ""
	return failed(errors.Join(append(errs, report.Formats()[f.format](out, doc, f.Options))...))
}

// previous is what a regular file holds, if there is one.
func previous(path string) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	data, _ := os.ReadFile(path) // writing it reports any fault
	return data
}

// appender adds each write to the end of a file.
type appender string

func (a appender) Write(data []byte) (int, error) {
	file, err := os.OpenFile(string(a), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return 0, err
	}
	n, err := file.Write(data)
	return n, errors.Join(err, file.Close())
}

// writeFile replaces a regular file atomically, and appends to anything else, such as /dev/stderr.
func writeFile(path string, fill func(io.Writer) error) error {
	info, err := os.Lstat(path)
	if err != nil {
		return durable.Write(path, 0o644, fill)
	}
	if info.Mode().IsRegular() {
		return durable.Write(path, info.Mode().Perm(), fill)
	}
	flags := os.O_WRONLY | os.O_CREATE | os.O_TRUNC
	if strings.HasPrefix(path, "/dev/") {
		flags = os.O_WRONLY | os.O_APPEND
	}
	file, err := os.OpenFile(path, flags, 0o644)
	if err != nil {
		return err
	}
	return errors.Join(fill(file), file.Close())
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb" }

// live starts to show progress, if there is a terminal to show it on.
func (f *outputFlags) live(title string) *report.Live {
	if f.relay != nil {
		return report.NewLive(title, report.Relay(f.relay))
	}
	if f.Quiet || !isTerminal(os.Stderr) {
		return nil
	}
	return report.NewLive(title, report.Terminal(os.Stderr, func() int {
		width, _, _ := term.GetSize(int(os.Stderr.Fd())) // a terminal that tells none gets the usual
		return cmp.Or(width, 80)
	}))
}
