package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/trueup-dev/trueup/engine/bundle"
	"github.com/trueup-dev/trueup/engine/pack"
	"github.com/trueup-dev/trueup/modules/lib/regular"
	"golang.org/x/term"
)

const maxKeyFile = 1 << 20

// readPublicKeys gives the keys in all the files. Its error starts with the file's name.
func readPublicKeys(ctx context.Context, files []string) (bundle.Keys, error) {
	var all bundle.Keys
	for _, file := range files {
		text, err := regular.ReadOrDrain(ctx, file, maxKeyFile)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		keys, err := bundle.ParseKeys(text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		all = append(all, keys...)
	}
	return all, nil
}

func (f *packFlags) readSigningKeys(ctx context.Context) error {
	if f.list {
		return nil
	}
	for _, source := range f.keyFiles {
		if strings.Contains(source, "PRIVATE KEY") {
			return errors.New("--sign takes the key's file, or env://NAME, and not the key itself")
		}
		text, err := signingKeyText(ctx, source)
		if err != nil {
			return fmt.Errorf("--sign %s: %w", source, err)
		}
		key, err := bundle.ParseSigningKey(text, func() ([]byte, error) { return keyPassword(source) })
		if err != nil {
			return fmt.Errorf("--sign %s: %w", source, err)
		}
		f.keys = append(f.keys, key)
	}
	return nil
}

func signingKeyText(ctx context.Context, source string) ([]byte, error) {
	variable, inEnvironment := strings.CutPrefix(source, "env://")
	switch {
	case inEnvironment && os.Getenv(variable) == "":
		return nil, errors.New("the variable is not set")
	case inEnvironment:
		return []byte(os.Getenv(variable)), nil
	case strings.Contains(source, "://"):
		return nil, errors.New("the key must be in a file or in env://NAME; for one that a service holds, sign with cosign")
	}
	return regular.ReadOrDrain(ctx, source, maxKeyFile)
}

// keyPassword asks for one only at a terminal. Elsewhere, a key may well have none.
func keyPassword(source string) ([]byte, error) {
	password, isSet := os.LookupEnv("COSIGN_PASSWORD")
	if isSet || !isTerminal(os.Stdin) {
		return []byte(password), nil
	}
	fmt.Fprintf(os.Stderr, "Password for %s: ", source)
	defer fmt.Fprintln(os.Stderr)
	return term.ReadPassword(int(os.Stdin.Fd()))
}

// checkKeysLeftOut keeps a signing key that lies in a packed folder from reaching every host.
func (f *packFlags) checkKeysLeftOut(files *pack.Pack) error {
	for _, source := range f.keyFiles {
		key, err := os.Stat(source)
		if err != nil {
			continue // it is in the environment
		}
		for _, e := range files.Entries {
			packed, err := os.Lstat(filepath.Join(files.Base, e.Path))
			if err == nil && os.SameFile(key, packed) {
				return fmt.Errorf("--sign %s: the key would be packed, as %s; move it out of the state's files", source, e.Path)
			}
		}
	}
	return nil
}

func bundleTrustCommand() *cobra.Command {
	var forget bool
	cmd := &cobra.Command{
		Use:   "trust oci://REPOSITORY [PUB...]",
		Short: "Show, replace or forget the keys that may sign a repository's bundles for this host",
		Long: `Show the keys that may sign a repository's bundles for this host, or replace them with those in the files PUB.
A schedule that has --verify-key brings its own keys back, so change that too.`,
		Example: "  trueup bundle trust oci://registry.example/states/site old.pub new.pub",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			remote, err := bundle.Parse(args[0])
			if err != nil {
				return err
			}
			keys, err := readPublicKeys(cmd.Context(), args[1:])
			if err != nil {
				return err
			}
			if forget && keys != nil {
				return errors.New("--forget drops every key; to keep some, name those and leave it out")
			}
			dirs, err := directories()
			if err != nil {
				return failed(err)
			}
			memory := remote.Memory(dirs.state)
			if forget || keys != nil {
				if err := memory.Trust(cmd.Context(), keys); err != nil {
					return failed(err)
				}
			}
			return sayTrusted(remote, memory)
		},
	}
	cmd.Flags().BoolVar(&forget, "forget", false, "drop every key, so that this host runs unsigned bundles again")
	return cmd
}

func sayTrusted(remote *bundle.Remote, memory *bundle.Memory) error {
	keys, err := memory.Trusted()
	if err != nil {
		return failed(err)
	}
	if keys == nil {
		return say("This host has no key for " + remote.Repository() + ", so it runs bundles that are not signed.")
	}
	lines := []string{"This host runs a bundle of " + remote.Repository() + " only if one of these keys has signed it:"}
	for _, key := range keys {
		lines = append(lines, "  "+key.String())
	}
	return say(lines...)
}
