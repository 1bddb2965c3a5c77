package main

import (
	"cmp"
	"flag"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

var manualDir = flag.String("manual", "", "the folder in which to keep the man pages, for `make dist`")

// The man pages are written by a test, as the reference is, so that the binary carries none of this.
func TestManual(t *testing.T) {
	dir := cmp.Or(*manualDir, t.TempDir())
	writeManual(t, dir, rootCommand())
	for page, parts := range map[string][]string{
		"trueup.1":                  {"Exit status", `.BR trueup\-apply (1)`},
		"trueup-apply.1":            {".SH OPTIONS", `\-\-prune`, ".BR trueup (1)"},
		"trueup-schedule-install.1": {".SH EXAMPLES", `\-\-every 5m`},
	} {
		for _, part := range parts {
			if !strings.Contains(testbed.Read(t, filepath.Join(dir, page)), part) {
				t.Errorf("%s lacks %q", page, part)
			}
		}
	}
	if got, want := roff(".so a-b\n'c\\d'"), `\&.so a\-b`+"\n"+`\(aqc\ed\(aq`; got != want {
		t.Errorf("text became %q, not %q", got, want)
	}
}

// writeManual writes a page for a command, and for each below it that help lists.
func writeManual(t *testing.T, dir string, cmd *cobra.Command) {
	cmd.InitDefaultHelpFlag()
	cmd.InitDefaultVersionFlag()
	var page strings.Builder
	section := func(title, format string, texts ...any) {
		for i, text := range texts {
			texts[i] = roff(text.(string))
		}
		fmt.Fprintf(&page, ".SH "+title+"\n"+format+"\n", texts...)
	}
	fmt.Fprintf(&page, ".TH %s 1 \"\" trueup \"trueup manual\"\n.nh\n.ad l\n", roff(strings.ToUpper(pageName(cmd))))
	section("NAME", `%s \- %s`, pageName(cmd), cmd.Short)
	section("SYNOPSIS", `\fB%s\fR`, cmd.UseLine())
	// The help is laid out by hand, so its breaks and indents are kept.
	section("DESCRIPTION", ".nf\n%s\n.fi", strings.TrimSpace(cmp.Or(cmd.Long, cmd.Short+".")))
	if cmd.HasAvailableSubCommands() {
		page.WriteString(".SH COMMANDS\n")
	}
	for _, below := range cmd.Commands() {
		if below.IsAvailableCommand() {
			fmt.Fprintf(&page, ".TP\n.BR %s (1)\n%s\n", roff(pageName(below)), roff(below.Short))
			writeManual(t, dir, below)
		}
	}
	page.WriteString(".SH OPTIONS\n")
	for line := range strings.Lines(cmd.LocalFlags().FlagUsages() + cmd.InheritedFlags().FlagUsages()) {
		if names, meaning, ok := strings.Cut(strings.TrimSpace(line), "  "); ok {
			fmt.Fprintf(&page, ".TP\n\\fB%s\\fR\n", roff(names))
			line = meaning
		}
		page.WriteString(roff(strings.TrimSpace(line)) + "\n")
	}
	if cmd.HasExample() {
		section("EXAMPLES", ".nf\n%s\n.fi", cmd.Example)
	}
	if cmd.HasParent() {
		section("SEE ALSO", ".BR %s (1)", pageName(cmd.Parent()))
	} else {
		section("SEE ALSO", "%s", "The docs in /usr/share/doc/trueup, and trueup explain KIND for the fields of a kind.")
	}
	testbed.Write(t, filepath.Join(dir, pageName(cmd)+".1"), page.String(), 0o644)
}

func pageName(cmd *cobra.Command) string { return strings.ReplaceAll(cmd.CommandPath(), " ", "-") }

// roff escapes text so that it is shown as it is, and can be pasted into a shell.
func roff(text string) string {
	escape := strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "~", `\(ti`, "^", `\(ha`, "…", "...", "\n.", "\n\\&.")
	return escape.Replace("\n" + text)[1:]
}
