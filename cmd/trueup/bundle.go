package main

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/trueup-dev/trueup/engine"
	"github.com/trueup-dev/trueup/engine/bundle"
	"github.com/trueup-dev/trueup/engine/pack"
	"github.com/trueup-dev/trueup/engine/report"
)

func bundleCommand() *cobra.Command {
	return group("bundle", "Keep a state in a registry, for hosts to pull", bundlePushCommand(), bundlePullCommand())
}

// packFlags say what goes into a bundle.
type packFlags struct {
	loadFlags
	root, facts string
	extra       []string
	list        bool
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
	f.bundle.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.root, "root", "", "the `folder` that holds all the files; by default that of the state")
	flags.StringArrayVar(&f.extra, "add", nil, "also pack this `path`, which the state does not name")
	flags.StringVar(&f.facts, "facts", "", "check the state with the facts in this JSON `file`, not with this machine's")
	flags.BoolVar(&f.list, "list", false, "only list what would be packed")
	return cmd
}

func (f *packFlags) push(cmd *cobra.Command, args []string) error {
	paths, target := args[:len(args)-1], pulled{insecure: f.bundle.insecure}
	if err := target.parse(args[len(args)-1]); err != nil {
		return err
	}
	if target.remote.Pinned() || slices.Contains(paths, "-") || slices.ContainsFunc(paths, bundle.Is) {
		return errors.New("a bundle is made from files, and pushed to a tag")
	}
	if f.facts != "" {
		text, err := os.ReadFile(f.facts)
		if err = cmp.Or(err, json.Unmarshal(text, &f.Facts)); err != nil {
			return fmt.Errorf("--facts: %w", err)
		}
	}
	graph, problems := f.graph(cmd.Context(), cmd.InOrStdin(), paths, false)
	if len(problems) > 0 {
		return invalid(problems)
	}
	ctx, release := interruptible(cmd.Context())
	defer release()
	files, top, err := f.gather(ctx, graph)
	if err != nil {
		return err
	}
	archive, err := os.CreateTemp("", "trueup-bundle-")
	if err != nil {
		return failed(err)
	}
	defer os.Remove(archive.Name()) //nolint:errcheck // it is a temporary file
	index, err := bundle.Write(ctx, archive, files, top)
	if err = errors.Join(err, archive.Close()); err != nil {
		return failed(fmt.Errorf("cannot pack the bundle: %w", err))
	}
	if f.list {
		for _, e := range index.Entries {
			fmt.Println(report.Printable(e.Path))
		}
		return nil
	}
	digest, err := target.remote.Push(ctx, archive.Name())
	if err == nil {
		_, err = fmt.Println(target.remote.Repository() + "@" + digest)
	}
	return failed(err)
}

// gather lists what the state reads here, and what it may read on other hosts. It also gives the state files.
func (f *packFlags) gather(ctx context.Context, graph *engine.Graph) (*pack.Pack, []string, error) {
	doc := graph.Document()
	paths, secrets, err := graph.Luggage()
	if err != nil {
		return nil, nil, err
	}
	reach, problems := doc.Reach(f.Options)
	if problems.Len() > 0 {
		return nil, nil, invalid(problems.Sorted())
	}
	for _, doubt := range reach.Doubts {
		fmt.Fprintln(os.Stderr, "trueup: warning:", report.Printable(doubt)+"; if a host needs a file for it, pack that with --add")
	}
	paths = append(slices.DeleteFunc(paths, func(path string) bool { return slices.Contains(doc.VarFiles, path) }), reach.Files...)
	for _, path := range f.extra {
		_, missing := os.Stat(path)
		path, err := filepath.Abs(path)
		if paths, err = append(paths, path), cmp.Or(missing, err); err != nil {
			return nil, nil, fmt.Errorf("--add: %w", err)
		}
		reach.Without[path] = reach.Withheld // it may be, or hold, a folder that only a host can tell
	}
	root, err := filepath.Abs(cmp.Or(f.root, doc.Dir))
	if err != nil {
		return nil, nil, err
	}
	files, err := (&pack.Packer{Without: reach.Without}).Pack(ctx, root, paths, append(secrets, reach.Secrets...))
	if err != nil {
		return nil, nil, err
	}
	// A root that followed from the files would move the state's folder on every host when one of them is added.
	if files.Base != root {
		return nil, nil, fmt.Errorf("the state refers to files outside %s; pass --root %s, now and for later versions", root, files.Base)
	}
	return files, reach.Top, nil
}

func bundlePullCommand() *cobra.Command {
	var p pulled
	cmd := &cobra.Command{
		Use:   "pull oci://REF FOLDER",
		Short: "Unpack a bundle, and print its reference",
		Long:  "Unpack a bundle, and print its reference by digest. FOLDER is new or empty, or holds an earlier pull, which this one replaces.",
		Args:  cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := p.parse(args[0]); err != nil {
				return err
			}
			present, _ := os.ReadDir(args[1]) // unpacking reports a folder that cannot be used
			if len(present) > 0 && !slices.ContainsFunc(present, func(e os.DirEntry) bool { return e.Name() == ".trueup-pack" }) {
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
