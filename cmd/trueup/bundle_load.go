package main

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/trueup-dev/trueup/engine/bundle"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/engine/schedule"
)

// pulled is the bundle that a command runs. It is fetched once, however often the state is loaded, and its folder is held until the program ends.
type pulled struct {
	insecure, noExec, fallBack bool
	wait                       time.Duration

	remote   *bundle.Remote
	version  *bundle.Version
	checkout *bundle.Checkout
	err      error
}

func (p *pulled) register(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&p.insecure, "insecure-registry", false, "reach a bundle's registry by plain HTTP, or by TLS that is not verified")
}

func (p *pulled) parse(reference string) (err error) {
	if p.remote, err = bundle.Parse(reference); err == nil {
		p.remote.Insecure, p.remote.NoExec = p.insecure, p.noExec
	}
	return err
}

func (p *pulled) fetch(ctx context.Context) error {
	_, cacheDir, err := directories()
	if err == nil {
		p.version, err = p.remote.Fetch(ctx, cacheDir, p.fallBack)
	}
	return err
}

// open gives the state files of the bundle that paths name.
func (p *pulled) open(ctx context.Context, paths []string) ([]string, error) {
	if len(paths) > 1 {
		return nil, errors.New("a bundle is a whole state, so name it alone; --var-file adds a host's own variables")
	}
	if p.remote == nil {
		if err := p.parse(paths[0]); err != nil {
			return nil, err
		}
		if p.err = p.fetch(ctx); p.err == nil {
			p.checkout, p.err = p.version.Checkout(ctx, p.wait)
		}
	}
	if p.err != nil {
		return nil, p.err
	}
	return p.checkout.Paths, nil
}

// keep makes the bundle, if there is one, the last good one. The state must have proved valid.
func (p *pulled) keep(ctx context.Context) error {
	if p.checkout == nil {
		return nil
	}
	return p.version.Keep(ctx)
}

// register adds the flags that say which state is meant, and makes the command's reports and exit code tell of its bundle.
func (f *runFlags) register(cmd *cobra.Command) {
	f.loadFlags.register(cmd)
	run, p := cmd.RunE, &f.bundle
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		p.noExec, p.wait, p.fallBack = f.options.NoExec, f.lockWait, cmd.Name() == "plan" || cmd.Name() == "apply"
		f.output.DefaultName = cmp.Or(f.Name, defaultName(paths))
		f.output.edits = append(f.output.edits, func(doc *report.Document) { p.annotate(cmd.Context(), doc) })
		if f.yields(cmd.Context(), paths) {
			return exitCode(exitLocked)
		}
		switch err := run(cmd, paths); {
		case p.err == nil || !errors.Is(err, exitCode(exitInvalid)):
			return err
		case errors.Is(p.err, bundle.ErrBusy):
			return exitCode(exitLocked)
		default:
			return exitCode(exitFailed)
		}
	}
}

// defaultName is what the state at paths is called if it has no name of its own.
func defaultName(paths []string) string {
	if len(paths) == 0 {
		paths = []string{defaultFile}
	}
	if remote, err := bundle.Parse(paths[0]); err == nil {
		return remote.Repository()
	}
	absolute := make([]string, len(paths))
	for i, path := range paths {
		absolute[i], _ = filepath.Abs(path) // the load reports a working directory that is gone
	}
	return strings.Join(absolute, ",")
}

// yields reports whether a scheduled run leaves the work, and the report, to a run that holds its bundle's folder.
func (f *runFlags) yields(ctx context.Context, paths []string) bool {
	stateDir, _, err := directories()
	if f.scheduled == "" || !slices.ContainsFunc(paths, bundle.Is) || err != nil {
		return false
	}
	paused, _ := schedule.Paused(stateDir) // the run reports a damaged one
	if paused != "" {
		return false
	}
	_, err = f.bundle.open(ctx, paths)
	return errors.Is(err, bundle.ErrBusy)
}

// described is nil if no bundle has been fetched.
func (p *pulled) described() *report.Bundle {
	if p.version == nil {
		return nil
	}
	return &report.Bundle{Reference: p.remote.String(), Digest: p.version.Digest, Stale: p.version.Outage != nil}
}

// annotate says in a report which version was run.
func (p *pulled) annotate(ctx context.Context, doc *report.Document) {
	if doc.Bundle = p.described(); doc.Bundle == nil {
		return
	}
	if doc.Bundle.Stale {
		doc.Notices = append(doc.Notices, "the registry is down, so this run used the last good bundle, "+p.version.Digest+": "+p.version.Outage.Error())
	}
	// Only the hosts can tell whether the state is valid for them.
	if len(doc.Hosts) > 0 && doc.Succeeded() {
		if err := p.keep(ctx); err != nil {
			doc.Notices = append(doc.Notices, "cannot keep the bundle as the last good one: "+err.Error())
		}
	}
}
