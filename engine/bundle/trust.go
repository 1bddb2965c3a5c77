package bundle

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/cache"
	"github.com/trueup-dev/trueup/modules/lib/durable"
	"github.com/trueup-dev/trueup/modules/lib/registry"
)

// Memory is what a host knows of a repository and must not lose with its cache: the keys that it trusts, and what it has applied and undone.
type Memory struct {
	stateDir string
	// dir is the repository's own folder. It is made when there is something to remember.
	dir string
}

// Memory gives that of the reference's repository.
func (r *Remote) Memory(stateDir string) *Memory {
	return &Memory{stateDir: stateDir, dir: r.folder(stateDir)}
}

func (m *Memory) makeFolder() error {
	if _, err := os.Stat(m.dir); err == nil {
		return nil
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(m.stateDir), 0o755), os.MkdirAll(m.dir, 0o700)); err != nil {
		return fmt.Errorf("cannot use the state directory (TRUEUP_STATE_DIR moves it): %w", err)
	}
	return errors.Join(durable.SyncDir(filepath.Dir(m.dir)), durable.SyncDir(m.stateDir))
}

func (m *Memory) keysFile() string { return filepath.Join(m.dir, "keys.pem") }

// Trusted gives the keys that are remembered. A file that cannot be read is an error, and never the lack of keys.
func (m *Memory) Trusted() (Keys, error) {
	text, err := os.ReadFile(m.keysFile())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the trusted keys: %w", err)
	}
	keys, err := ParseKeys(text)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged; name the keys again with `trueup bundle trust`", m.keysFile())
	}
	return keys, nil
}

// Trust remembers some keys in place of the others. With none, the repository's bundles need no signature.
func (m *Memory) Trust(ctx context.Context, keys Keys) error {
	if err := m.makeFolder(); err != nil {
		return err
	}
	lock, err := lockFile(ctx, m.dir, "keys.lock")
	if err != nil {
		return err
	}
	defer lock.Close()
	if keys == nil {
		return errors.Join(os.RemoveAll(m.keysFile()), durable.SyncDir(m.dir))
	}
	return durable.WriteFile(m.keysFile(), 0o600, []byte(keys.Encode()))
}

// chooseKeys takes the keys that are given, or else those that are remembered. The first that a host is given are remembered at once.
func (v *Version) chooseKeys(ctx context.Context) error {
	remembered, err := v.memory.Trusted()
	if v.host.Keys == nil {
		v.keys = remembered
		return err
	}
	v.keys = v.host.Keys
	if err == nil && remembered == nil {
		return v.memory.Trust(ctx, v.keys)
	}
	v.ReplacedKeys = remembered.Encode() != v.keys.Encode()
	return nil
}

// Verified reports whether the version has had to be signed.
func (v *Version) Verified() bool { return v.keys != nil }

// verify requires a signature, if the host has keys. One that has served is kept beside the manifest, which spares
// the requests for it. It is verified anew each time, so it counts for nothing once its key is no longer trusted.
func (v *Version) verify(ctx context.Context, digest v1.Hash, repository *registry.Repository) error {
	if v.keys == nil {
		return nil
	}
	accept := func(s signature) error { return s.verify(v.keys, v.remote.ref.Context(), digest) }
	file := v.manifestEntry.Path("signature-" + v.remote.shortName())
	if err := accept(cache.Get[signature](file)); err == nil {
		return nil
	}
	if repository == nil {
		return fmt.Errorf("%s has not been verified with the keys that are trusted now", digest)
	}
	found, err := findSignature(ctx, repository, digest, accept)
	if err != nil {
		return err
	}
	lock, err := lockFile(ctx, v.home, "good.lock")
	if err != nil {
		return err
	}
	defer lock.Close()
	return durable.WriteFile(file, 0o600, modules.JSON(found))
}
