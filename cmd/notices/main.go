// Command notices writes the licences and notices of all that a program links on one platform. `make dist` and `make image` run it.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
)

func main() {
	platform := flag.String("platform", "", "the `OS/ARCH` that the program is built for")
	out := flag.String("out", "", "the `file` to write")
	flag.Parse()
	if err := run(*platform, *out, flag.Arg(0)); err != nil {
		fmt.Fprintln(os.Stderr, "notices:", err)
		os.Exit(1)
	}
}

func run(platform, out, program string) error {
	if !strings.Contains(platform, "/") || out == "" || program == "" {
		return errors.New("usage: notices -platform OS/ARCH -out FILE PACKAGE")
	}
	modules, err := linkedModules(platform, program)
	if err != nil {
		return err
	}
	text, err := notices(platform, modules)
	if err != nil {
		return err
	}
	return os.WriteFile(out, []byte(text), 0o644)
}

const opening = `Third-party notices

trueup for %s contains the software below, under the terms that
follow each name. Nothing in this file is a licence for trueup itself.

Each module is used unchanged. Its source code, which some of these licences
(such as the Mozilla Public License) entitle you to, can be had by its path and
version with the command given for it.
`

// notices holds no time and no path of this machine, so the same modules give the same text. It reports all that lack a licence at once.
func notices(platform string, modules []*module) (string, error) {
	var text strings.Builder
	var faults []error
	rule := strings.Repeat("=", 80)
	fmt.Fprintf(&text, opening, platform)
	for _, m := range modules {
		files, err := m.legalFiles()
		faults = append(faults, err)
		fmt.Fprintf(&text, "\n%s\n%s %s\nSource: %s\n%s\n", rule, m.path, m.version, m.source(), rule)
		for _, file := range files {
			fmt.Fprintf(&text, "\n--- %s/%s ---\n\n%s\n", m.path, file.path, strings.TrimRight(file.text, "\r\n"))
		}
	}
	return text.String(), errors.Join(faults...)
}
