package main

import (
	"bytes"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/schema"
)

// runOwn applies a state that trueup has written itself.
func (f *runFlags) runOwn(cmd *cobra.Command, name string, state []byte, preview bool) error {
	f.loadFlags = loadFlags{}
	f.Stdin, f.StdinName, f.Name = bytes.NewReader(state), "<"+cmd.Name()+">", name
	f.options.Apply, f.options.Transient = !preview, true
	// Places in a file that nobody wrote are of no help.
	f.output.edits = append(f.output.edits, func(doc *report.Document) {
		for i, problem := range doc.Problems {
			doc.Problems[i] = schema.Problem{Message: problem.Message}
		}
		for i := range doc.Resources {
			r := &doc.Resources[i]
			if r.Source = ""; strings.HasPrefix(r.Error, f.StdinName) {
				_, r.Error, _ = strings.Cut(r.Error, ": ")
			}
		}
	})
	return f.run(cmd, []string{"-"})
}
