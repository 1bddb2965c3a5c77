package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trueup-dev/trueup/engine"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/schema"
)

// request is what the flags ask to be planned. Paths below the working directory are kept relative, for another checkout.
func (f *runFlags) request(paths []string) engine.Request {
	here, _ := os.Getwd() // without one, paths stay as they are
	local := func(paths []string) (out []string) {
		for _, path := range paths {
			if rel, err := filepath.Rel(here, path); err == nil && filepath.IsLocal(rel) {
				path = rel
			}
			out = append(out, path)
		}
		return out
	}
	return engine.Request{Paths: local(paths), Name: f.Name, VarFiles: local(f.VarFiles), Vars: f.Vars, Selection: f.selection, Prune: f.options.Prune}
}

// planAndSave plans, and writes the plan to a file unless it has failed.
func (f *runFlags) planAndSave(cmd *cobra.Command, paths []string, out string) error {
	if slices.Contains(paths, "-") {
		return errors.New("--out needs a state in files, since the apply reads it again")
	}
	if err := checkTarget(out); err != nil {
		return fmt.Errorf("--out %s: %w", out, err)
	}
	f.options.Digests = true
	f.then = func(graph *engine.Graph, doc *report.Document) {
		err := errors.New("the plan has failures, so it is not saved")
		if doc.Succeeded() {
			saved := graph.Save(cmd.Context(), doc, f.request(paths), f.options.NoExec || f.options.NoSecrets)
			if err := saved.KeepPrivate(f.options.CacheDir); err != nil {
				doc.Notices = append(doc.Notices, "the apply will not notice a hidden change from a var-file or a private source: "+err.Error())
			}
			err = writeFile(out, func(w io.Writer) error {
				_, err := w.Write(saved.Encode())
				return err
			})
		} else if _, notPlan := engine.DecodeSaved(previous(out)); notPlan == nil {
			err = errors.Join(err, os.Remove(out)) // an earlier plan must not pass for this one
		}
		if err != nil {
			doc.Problems = append(doc.Problems, schema.Problem{Message: fmt.Sprintf("--out %s: %v", out, err)})
		}
	}
	return f.run(cmd, paths)
}

// applySaved applies what a saved plan lists, if planning again gives the same.
func (f *runFlags) applySaved(cmd *cobra.Command, paths []string, file string) error {
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	saved, err := engine.DecodeSaved(data)
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	if paths, err = f.adopt(saved.Request, paths); err != nil {
		return err
	}
	f.options.Expect = saved
	f.first = func(ctx context.Context) *report.Document {
		graph, problems := f.graph(ctx, cmd.InOrStdin(), paths, true)
		doc := report.New("apply")
		if doc.Name, doc.Problems = graph.Name(), problems; len(problems) > 0 {
			return doc
		}
		if !saved.RecallPrivate(f.options.CacheDir) {
			f.output.notify("the plan was made with another cache, so a hidden change from a var-file or a private source would not be noticed")
		}
		options := f.options
		options.Apply, options.Expect, options.Digests = false, nil, true
		now := graph.Run(ctx, options)
		doc.Problems, doc.Interrupted = now.Problems, now.Interrupted
		differences := saved.Differences(graph.Save(ctx, now, engine.Request{}, false))
		for _, r := range now.Resources {
			if r.Status == report.Failed {
				differences = []string{"planning again fails: " + r.Error}
			}
		}
		for _, difference := range differences {
			doc.Problems = append(doc.Problems, schema.Problem{Message: "the saved plan no longer holds, so plan again: " + difference})
		}
		return doc
	}
	return f.run(cmd, paths)
}

// adopt takes over from a saved plan what the command line does not say itself.
func (f *runFlags) adopt(r engine.Request, paths []string) ([]string, error) {
	for _, name := range r.Withheld {
		if !slices.ContainsFunc(f.Vars, func(flag string) bool { return strings.HasPrefix(flag, name+"=") }) {
			return nil, fmt.Errorf("the plan was made with --var %s, whose value it does not keep since that may be secret; give it again", name)
		}
	}
	f.Vars, f.options.Prune = slices.Concat(r.Vars, f.Vars), f.options.Prune || r.Prune
	if f.VarFiles == nil {
		f.VarFiles = r.VarFiles
	}
	if f.Name == "" {
		f.Name = r.Name
	}
	if s := f.selection; len(s.Only)+len(s.Tags)+len(s.SkipTags) == 0 {
		f.selection = r.Selection
	}
	if len(paths) == 0 {
		return r.Paths, nil
	}
	return paths, nil
}
