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
	"github.com/trueup-dev/trueup/engine"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules/lib/durable"
	"github.com/trueup-dev/trueup/schema/source"
	"golang.org/x/term"
)

// outputFlags say where the report goes, and in which formats.
type outputFlags struct {
	report.Options
	format string
	// reports are FORMAT=PATH.
	reports []string
}

func formatNames() []string { return slices.Sorted(maps.Keys(report.Formats())) }

func (f *outputFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.format, "format", "text", "the report's `format`: "+strings.Join(formatNames(), ", "))
	flags.Var(repeated(&f.reports), "report", "also write a report to a file, as `FORMAT=PATH`")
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

// showsOnlyNews reports whether no report lists the resources that are as declared.
func (f *outputFlags) showsOnlyNews() bool {
	return f.format == "text" && !f.Verbose && len(f.reports) == 0
}

// paths lists the files that reports go to.
func (f *outputFlags) paths() []string {
	paths := []string{os.Getenv("GITHUB_STEP_SUMMARY")}
	for _, request := range f.reports {
		_, path, _ := strings.Cut(request, "=")
		paths = append(paths, path)
	}
	return paths
}

// spare refuses a state that reads a file which a report would overwrite, and sees to it that none does.
func (f *outputFlags) spare(state *engine.State) *engine.State {
	f.reports = slices.DeleteFunc(f.reports, func(request string) bool {
		_, path, _ := strings.Cut(request, "=")
		path, _ = filepath.Abs(path) // it has been checked
		isRead := state.Reads(path)
		if isRead {
			state.Refuse(errors.New("--report " + request + ": the state reads that file, which it would overwrite"))
		}
		return isRead
	})
	return state
}

// checkTarget refuses a file for a report or a plan that cannot be meant.
func checkTarget(path string) error {
	if path == "-" {
		return errors.New("name a file; --format chooses what goes to standard output")
	}
	old := durable.PreviousOutput(path)
	startsAsState := regexp.MustCompile(`^\s*\{\s*"(resources|vars|include)"`).Match(old)
	if len(old) > 0 && (source.HasYAMLExtension(path) || startsAsState) {
		return errors.New("that looks like a state file, which it would overwrite")
	}
	_, err := os.Stat(filepath.Dir(path))
	return err
}

// write renders the report. In text, one that holds only problems is a diagnostic, and goes to standard error.
func (f *outputFlags) write(doc *report.Document) error {
	if f.Time.IsZero() {
		f.Time = time.Now()
	}
	var errs []error
	f.Workspace = os.Getenv("GITHUB_WORKSPACE")
	summary := os.Getenv("GITHUB_STEP_SUMMARY")
	if summary != "" {
		f.StepSummary = appender(summary)
	}
	for _, request := range f.reports {
		errs = append(errs, f.writeReport(request, doc))
	}
	out := os.Stdout
	if f.format == "text" && doc.Refused() {
		out = os.Stderr
	}
	f.Color = isTerminal(out) && os.Getenv("NO_COLOR") == ""
	render := report.Formats()[f.format]
	errs = append(errs, render(out, doc, f.Options))
	return failed(errors.Join(errs...))
}

func (f *outputFlags) writeReport(request string, doc *report.Document) error {
	format, path, _ := strings.Cut(request, "=")
	render := report.Formats()[format]
	options := f.Options
	options.Quiet = false
	options.Previous = durable.PreviousOutput(path)
	return durable.WriteOutput(path, func(w io.Writer) error { return render(w, doc, options) })
}

// invalid reports problems for a command that has no report of its own.
func invalid(problems []source.Problem) error {
	doc := report.New("validate")
	doc.Problems = problems
	output := outputFlags{format: "text"}
	if err := output.write(doc); err != nil {
		return err
	}
	return exitCode(exitInvalid)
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

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb" }

// live starts to show progress, if there is a terminal to show it on.
func (f *outputFlags) live(title string) *report.Live {
	if f.Quiet || !isTerminal(os.Stderr) {
		return nil
	}
	return report.NewLive(title, report.Terminal(os.Stderr, func() int {
		width, _, _ := term.GetSize(int(os.Stderr.Fd())) // a terminal that tells none gets the usual
		return cmp.Or(width, 80)
	}))
}
