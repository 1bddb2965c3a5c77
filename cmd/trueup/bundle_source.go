package main

import (
	"context"
	"errors"
	"fmt"
	"io"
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
	// forHosts is set if it is sent to other machines.
	forHosts bool
	// wait is how long to wait for another run that holds the folder.
	wait time.Duration
	// keyFiles hold the public keys of which one must have signed it.
	keyFiles []string
	// command is the one that runs it. Its flags say how.
	command *cobra.Command

	remote   *bundle.Remote
	keys     bundle.Keys
	version  *bundle.Version
	checkout *bundle.Checkout
	// turn is held until the program ends, if the bundle is on trial.
	turn io.Closer
	// err is why a bundle whose reference is valid cannot be had.
	err error
}

func (b *bundleSource) register(cmd *cobra.Command) {
	b.registerRegistry(cmd)
	cmd.Flags().Var(repeated(&b.keyFiles), "verify-key", "from now on, refuse the repository's bundles unless a public key in this `file` has signed them")
}

func (b *bundleSource) registerRegistry(cmd *cobra.Command) {
	b.command = cmd
	cmd.Flags().BoolVar(&b.insecure, "insecure-registry", false, "reach a bundle's registry by plain HTTP, or by TLS that is not verified")
}

// isOn reports whether the command has a switch, and that is on.
func (b *bundleSource) isOn(name string) bool {
	on, _ := b.command.Flags().GetBool(name) // one that it lacks is off
	return on
}

// runsHere reports whether the bundle is planned or applied on this machine, and not just read or sent to others.
func (b *bundleSource) runsHere() bool {
	return b.fallBack && b.command != nil && !b.forHosts
}

// onTrial reports whether it is applied here, and undone if that fails.
func (b *bundleSource) onTrial() bool { return b.runsHere() && b.isOn("undo-on-failure") }

func (b *bundleSource) parse(ctx context.Context, reference string) error {
	remote, err := bundle.Parse(reference)
	if err != nil {
		return err
	}
	b.keys, err = readPublicKeys(ctx, b.keyFiles)
	if err != nil {
		return fmt.Errorf("--verify-key %w", err)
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
	if b.onTrial() {
		b.turn, err = b.remote.Memory(dirs.state).AwaitTurn(ctx, b.wait)
		if err != nil {
			return fmt.Errorf("%s: %w", b.remote, err)
		}
	}
	host := bundle.Host{CacheDir: dirs.cache, StateDir: dirs.state, Keys: b.keys, FallBack: b.fallBack, SkipUndone: b.runsHere()}
	b.version, err = b.remote.Fetch(ctx, host)
	return err
}

// open gives the state files of the bundle that paths name.
func (b *bundleSource) open(ctx context.Context, paths []string) ([]string, error) {
	if len(paths) > 1 {
		return nil, errors.New("a bundle is a whole state, so name it alone; --var-file adds a host's own variables")
	}
	if b.remote == nil {
		if err := b.parse(ctx, paths[0]); err != nil {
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
	if b.checkout == nil && b.keyFiles != nil {
		return errors.New("--verify-key goes with a bundle, and this state is in files, which have no signature")
	}
	if b.checkout == nil {
		return nil
	}
	if b.onTrial() {
		b.version.BeginTrial()
	}
	if err := b.version.Keep(ctx); err != nil {
		return fmt.Errorf("cannot keep the bundle as the last good one: %w", err)
	}
	return nil
}

// described is nil if no bundle has been fetched, unless that is because this host has undone it.
func (b *bundleSource) described() *report.Bundle {
	if undone, ok := errors.AsType[*bundle.UndoneError](b.err); ok {
		return &report.Bundle{Reference: b.remote.String(), Digest: undone.Digest, Undone: undone.Digest}
	}
	v := b.version
	if v == nil {
		return nil
	}
	return &report.Bundle{Reference: b.remote.String(), Digest: v.Digest, Stale: v.Outage != nil, Verified: v.Verified(), Undone: v.Undone}
}

// annotate says in the report of a finished run which version was run, and has the host remember what has come of an apply.
func (b *bundleSource) annotate(doc *report.Document) {
	doc.Bundle = b.described()
	v := b.version
	if v == nil {
		return
	}
	note := func(format string, args ...any) { doc.Notices = append(doc.Notices, fmt.Sprintf(format, args...)) }
	if v.Outage != nil {
		note("the registry is down, so this run used the last good bundle, %s: %v", v.Digest, v.Outage)
	}
	if v.ReplacedKeys {
		note("the keys of --verify-key have replaced those that this host trusted for %s", b.remote.Repository())
	}
	if !b.runsHere() {
		return
	}
	if doc.Mode == "apply" {
		if err := v.EndApply(context.Background(), doc, b.onTrial()); err != nil {
			note("cannot remember what has come of the bundle: %v", err)
		}
	}
	const remedy = "and does not try it again; push another version, or run `trueup bundle retry` here"
	// The run that has undone it has said so. A schedule must not mail that again each time.
	staysQuiet := b.isOn("quiet") && !doc.IsNews()
	switch {
	case doc.Undone && !doc.Interrupted:
		doc.Bundle.Undone = v.Digest
		note("this host has undone %s, %s", v.Digest, remedy)
	case v.Undone != "" && !staysQuiet:
		note("this run used the last good bundle, %s, since this host has undone %s, %s", v.Digest, v.Undone, remedy)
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
