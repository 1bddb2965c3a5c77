package main

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	"github.com/trueup-dev/trueup/engine/bundle"
	"github.com/trueup-dev/trueup/engine/graph"
	"github.com/trueup-dev/trueup/engine/pack"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/schema/facts"
	"github.com/trueup-dev/trueup/schema/filescan"
	"github.com/trueup-dev/trueup/schema/source"
)

func bundleCommand() *cobra.Command {
	return group("bundle", "Keep a state in a registry, for hosts to pull",
		bundlePushCommand(), bundlePullCommand(), bundleLogCommand(), bundleRollbackCommand(), bundleTrustCommand(), bundleRetryCommand())
}

// packFlags say what goes into a bundle.
type packFlags struct {
	stateFlags
	root, facts string
	extra       []string
	list        bool
	// keyFiles hold the private keys that sign it.
	keyFiles []string
	keys     []*ecdsa.PrivateKey
}

func bundlePushCommand() *cobra.Command {
	var f packFlags
	cmd := &cobra.Command{
		Use:   "push [PATH...] oci://REF",
		Short: "Pack a state with the files of all its branches, and print the bundle's reference",
		Long: `Pack a state with the files of all its branches, and print the bundle's reference by digest.
The state must be valid. --var, --var-file and --facts serve that check, and are not packed.`,
		Example: "  trueup bundle push site.yaml oci://registry.example/states/site:prod",
		Args:    cobra.MinimumNArgs(1),
		RunE:    f.push,
	}
	f.registerVars(cmd)
	f.bundle.registerRegistry(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.root, "root", "", "the `folder` that holds all the files; by default that of the state")
	flags.Var(repeated(&f.extra), "add", "also pack this `path`, which the state does not name")
	flags.StringVar(&f.facts, "facts", "", "check the state with the facts in this JSON `file`, not with this machine's")
	flags.Var(repeated(&f.keyFiles), "sign", "sign with the private key in this `file`, or in env://NAME; COSIGN_PASSWORD opens a key of cosign's")
	flags.BoolVar(&f.list, "list", false, "only list what would be packed")
	return cmd
}

func (f *packFlags) push(cmd *cobra.Command, args []string) error {
	paths := args[:len(args)-1]
	target := bundleSource{insecure: f.bundle.insecure}
	if err := target.parse(cmd.Context(), args[len(args)-1]); err != nil {
		return err
	}
	if target.remote.Pinned() || slices.Contains(paths, source.Stdin) || slices.ContainsFunc(paths, bundle.Is) {
		return errors.New("a bundle is made from files, and pushed to a tag")
	}
	if err := f.readFacts(); err != nil {
		return fmt.Errorf("--facts: %w", err)
	}
	if err := f.readSigningKeys(cmd.Context()); err != nil {
		return err
	}
	state, err := f.valid(cmd.Context(), paths)
	if err != nil {
		return err
	}
	if state.Doc.IsSpread() {
		return errors.New("a bundle runs on the host that pulls it, so its includes cannot have `host`")
	}
	ctx, release := interruptible(cmd.Context())
	defer release()
	scan, problems := filescan.Scan(state.Doc, state.Registry.Catalog)
	if problems.Len() > 0 {
		return invalid(problems.Sorted())
	}
	files, err := f.gather(ctx, state.Graph, scan)
	if err != nil {
		return err
	}
	return failed(f.send(ctx, target.remote, files, scan.Top))
}

func (f *packFlags) readFacts() error {
	if f.facts == "" {
		return nil
	}
	text, err := os.ReadFile(f.facts)
	if err != nil {
		return err
	}
	var given map[string]jsontext.Value
	err = json.Unmarshal(text, &given)
	f.job.Facts = facts.Given(given)
	return err
}

// send packs the files and pushes them, or with --list names them.
func (f *packFlags) send(ctx context.Context, remote *bundle.Remote, files *pack.Pack, top []string) error {
	archive, err := os.CreateTemp("", "trueup-bundle-")
	if err != nil {
		return err
	}
	defer os.Remove(archive.Name()) //nolint:errcheck // it is a temporary file
	index, err := bundle.Write(ctx, archive, files, top)
	if err := errors.Join(err, archive.Close()); err != nil {
		return fmt.Errorf("cannot pack the bundle: %w", err)
	}
	if f.list {
		for _, e := range index.Entries {
			fmt.Println(report.Printable(e.Path))
		}
		return nil
	}
	digest, err := remote.Push(ctx, archive.Name(), f.keys...)
	if err != nil {
		return err
	}
	_, err = fmt.Println(remote.Repository() + "@" + digest)
	return err
}

// gather lists what the state reads here, and what it may read on other hosts.
func (f *packFlags) gather(ctx context.Context, g *graph.Graph, scan *filescan.Result) (*pack.Pack, error) {
	paths, err := g.SourceFiles()
	if err != nil {
		return nil, err
	}
	for _, doubt := range scan.Doubts {
		warn(doubt + "; if a host needs a file for it, pack that with --add")
	}
	paths = slices.DeleteFunc(paths, func(path string) bool { return slices.Contains(g.Doc.VarFiles, path) })
	paths = append(paths, scan.Files...)
	for _, given := range f.extra {
		path, err := existing(given)
		if err != nil {
			return nil, fmt.Errorf("--add: %w", err)
		}
		paths = append(paths, path)
		scan.Without[path] = scan.Withheld // it may be, or hold, a folder that only a host can tell
	}
	root, err := filepath.Abs(cmp.Or(f.root, g.Doc.Dir))
	if err != nil {
		return nil, err
	}
	packer := pack.Packer{Without: scan.Without}
	files, err := packer.Pack(ctx, root, paths, append(g.Doc.SecretFiles(), scan.Secrets...))
	if err != nil {
		return nil, err
	}
	// A root that followed from the files would move the state's folder on every host when one of them is added.
	if files.Base != root {
		return nil, fmt.Errorf("the state refers to files outside %s; pass --root %s, now and for later versions", root, files.Base)
	}
	return files, f.checkKeysLeftOut(files)
}

// existing makes the path of something that exists absolute.
func existing(path string) (string, error) {
	if _, err := os.Stat(path); err != nil {
		return "", err
	}
	return filepath.Abs(path)
}

func bundlePullCommand() *cobra.Command {
	var p bundleSource
	cmd := &cobra.Command{
		Use:     "pull oci://REF FOLDER",
		Short:   "Unpack a bundle, and print its reference",
		Long:    "Unpack a bundle, and print its reference by digest. FOLDER is new or empty, or holds an earlier pull, which this one replaces.",
		Example: "  trueup bundle pull oci://registry.example/states/site:prod site/",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := p.parse(cmd.Context(), args[0]); err != nil {
				return err
			}
			present, _ := os.ReadDir(args[1]) // unpacking reports a folder that cannot be used
			if len(present) > 0 && !slices.ContainsFunc(present, func(e os.DirEntry) bool { return e.Name() == hostfs.PackList }) {
				return fmt.Errorf("%s holds other files, which the bundle might overwrite; name a new or an empty folder", args[1])
			}
			if err := p.fetch(cmd.Context()); err != nil {
				return failed(err)
			}
			if _, err := bundle.Unpack(cmd.Context(), p.version.Archive, args[1]); err != nil {
				return failed(fmt.Errorf("%s: %w", p.remote, err))
			}
			_, err := fmt.Println(p.remote.Repository() + "@" + p.version.Digest)
			return failed(err)
		},
	}
	p.register(cmd)
	return cmd
}
