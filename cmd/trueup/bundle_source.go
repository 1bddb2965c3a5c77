package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/trueup-dev/trueup/engine/bundle"
	"github.com/trueup-dev/trueup/engine/report"
)

// bundleSource is the bundle that a command runs, if it runs one. It is fetched once,
// however often the state is loaded, and its folder is held until the program ends.
type bundleSource struct {
	insecure, noExec bool
	// fallBack takes the last good version if the registry is down.
	fallBack bool
	// wait is how long to wait for another run that holds the folder.
	wait time.Duration

	remote   *bundle.Remote
	version  *bundle.Version
	checkout *bundle.Checkout
	// err is why a bundle whose reference is valid cannot be had.
	err error
}

func (b *bundleSource) register(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&b.insecure, "insecure-registry", false, "reach a bundle's registry by plain HTTP, or by TLS that is not verified")
}

func (b *bundleSource) parse(reference string) error {
	remote, err := bundle.Parse(reference)
	if err != nil {
		return err
	}
	remote.Insecure = b.insecure
	remote.NoExec = b.noExec
	b.remote = remote
	return nil
}

func (b *bundleSource) fetch(ctx context.Context) error {
	dirs, err := directories()
	if err != nil {
		return err
	}
	b.version, err = b.remote.Fetch(ctx, dirs.cache, b.fallBack)
	return err
}

// open gives the state files of the bundle that paths name.
func (b *bundleSource) open(ctx context.Context, paths []string) ([]string, error) {
	if len(paths) > 1 {
		return nil, errors.New("a bundle is a whole state, so name it alone; --var-file adds a host's own variables")
	}
	if b.remote == nil {
		if err := b.parse(paths[0]); err != nil {
			return nil, err
		}
		b.err = b.checkOut(ctx)
	}
	if b.err != nil {
		return nil, b.err
	}
	return b.checkout.Paths, nil
}

func (b *bundleSource) checkOut(ctx context.Context) (err error) {
	if err := b.fetch(ctx); err != nil {
		return err
	}
	b.checkout, err = b.version.Checkout(ctx, b.wait)
	return err
}

// keep makes the bundle the last good one. The state must have proved valid.
func (b *bundleSource) keep(ctx context.Context) error {
	if b.checkout == nil {
		return nil
	}
	if err := b.version.Keep(ctx); err != nil {
		return fmt.Errorf("cannot keep the bundle as the last good one: %w", err)
	}
	return nil
}

// described is nil if no bundle has been fetched.
func (b *bundleSource) described() *report.Bundle {
	if b.version == nil {
		return nil
	}
	return &report.Bundle{Reference: b.remote.String(), Digest: b.version.Digest, Stale: b.version.Outage != nil}
}

// annotate says in a report which version was run.
func (b *bundleSource) annotate(doc *report.Document) {
	doc.Bundle = b.described()
	if doc.Bundle != nil && doc.Bundle.Stale {
		notice := fmt.Sprintf("the registry is down, so this run used the last good bundle, %s: %v", b.version.Digest, b.version.Outage)
		doc.Notices = append(doc.Notices, notice)
	}
}

// refusalCode is how the program ends for a state that has problems. A bundle that cannot be had is not invalid.
func (b *bundleSource) refusalCode() exitCode {
	switch {
	case b.err == nil:
		return exitInvalid
	case errors.Is(b.err, bundle.ErrBusy):
		return exitLocked
	}
	return exitFailed
}
