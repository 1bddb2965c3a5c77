package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/trueup-dev/trueup/engine/report"
)

// say prints lines that may hold users' text.
func say(lines ...string) error {
	for i, line := range lines {
		lines[i] = report.Printable(line)
	}
	_, err := fmt.Fprintln(os.Stdout, strings.Join(lines, "\n"))
	return failed(err)
}
