package bundle

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/trueup-dev/trueup/modules/lib/cache"
	"github.com/trueup-dev/trueup/modules/lib/download"
	"github.com/trueup-dev/trueup/modules/lib/registry"
)

const (
	// lookupLimit is how long a registry has to say what a tag names.
	lookupLimit = 30 * time.Second
	// rateLimitWait is how long a host that has a last good bundle puts up with a rate limit. Its retries only add to the load.
	rateLimitWait = 2 * time.Second
	// pingFile holds the registry's last answer to a ping, in the repository's folder.
	pingFile = "greeting"
)

var errNoTag = errors.New("the registry has no such tag; `trueup bundle push` makes it")

// Host is the machine that fetches a bundle, and what it asks of one.
type Host struct {
	CacheDir, StateDir string
	// Keys, if there are any, take the place of those that the host remembers for the repository.
	Keys Keys
	// FallBack takes the last good version if the registry is down.
	FallBack bool
	// SkipUndone takes it in place of a version that this host has undone.
	SkipUndone bool
}

// Version is one version of a bundle, verified and in the store of downloads.
type Version struct {
	Digest string
	// Archive is the file for Unpack.
	Archive string
	// Outage is why the registry could not be asked, if this is the last good version and maybe not the newest.
	Outage error
	// Undone is the digest that the reference names, if this host has undone that and this is the last good version.
	Undone string
	// ReplacedKeys is set if the host has trusted other keys until now.
	ReplacedKeys bool

	remote *Remote
	host   Host
	memory *Memory
	// keys are those of which one has signed it. Without any, no signature is asked for.
	keys Keys
	// home is the repository's own folder in the cache.
	home string
	// manifestEntry and archiveEntry are the version's places in the store.
	manifestEntry, archiveEntry *download.Entry
}

// Fetch gives the version that the reference names, or the last good one where the host asks for that.
func (r *Remote) Fetch(ctx context.Context, host Host) (*Version, error) {
	v := &Version{remote: r, host: host, memory: r.Memory(host.StateDir), home: r.folder(host.CacheDir)}
	if err := errors.Join(os.MkdirAll(host.CacheDir, 0o755), os.MkdirAll(filepath.Join(v.home, "good"), 0o700)); err != nil {
		return nil, fmt.Errorf("cannot use the cache (TRUEUP_CACHE_DIR moves it): %w", err)
	}
	err := v.chooseKeys(ctx)
	if err == nil {
		err = v.memory.settleTrial()
	}
	if err == nil {
		err = v.fetchOrFallBack(ctx)
	}
	// Keys that have signed nothing here may be the wrong ones, and must not lock the right ones out.
	if err == nil && v.ReplacedKeys {
		err = v.memory.Trust(ctx, host.Keys)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r, err)
	}
	return v, nil
}

func (v *Version) fetchOrFallBack(ctx context.Context) error {
	fallBack := v.host.FallBack && !v.remote.Pinned()
	var maxWait time.Duration
	if _, err := os.Stat(v.record()); err == nil && fallBack {
		maxWait = rateLimitWait
	}
	err := v.fetch(ctx, maxWait)
	// A refusal is no outage: a host whose access was taken away must not go on as before.
	if err != nil && fallBack && ctx.Err() == nil && registry.Down(err) {
		v.Outage = err
		if err = v.lastGood(ctx); err != nil {
			err = fmt.Errorf("%w; and there is no last good bundle to use instead: %w", v.Outage, err)
		}
	}
	return err
}

// fetch starts from what the registry last said about itself, which spares a request.
func (v *Version) fetch(ctx context.Context, maxWait time.Duration) error {
	file := filepath.Join(v.home, pingFile)
	known := cache.Get[registry.Ping](file)
	repository, err := v.remote.open(maxWait)
	if err != nil {
		return err
	}
	if known.Scheme == "" {
		err = v.fetchFrom(ctx, repository)
	} else {
		repository, err = v.resume(ctx, repository, known, maxWait)
	}
	if err != nil {
		_ = os.Remove(file) // There may be none.
		return err
	}
	if v.remote.Pinned() {
		return nil
	}
	now, err := repository.Ping(ctx)
	if err == nil && !now.Equal(known) {
		_ = cache.Put(file, now) // Without it, the registry is asked.
	}
	return nil
}

// resume fetches with an earlier ping. If that fails, the registry may have changed its scheme or its way to
// log in. Only then is it asked again, since that sends a refused password again too. It gives the repository that served.
func (v *Version) resume(ctx context.Context, repository *registry.Repository, known registry.Ping, maxWait time.Duration) (*registry.Repository, error) {
	if err := repository.Resume(ctx, known); err != nil {
		return nil, err
	}
	failure := v.fetchFrom(ctx, repository)
	_, unsigned := errors.AsType[*refusedError](failure)
	_, undone := errors.AsType[*UndoneError](failure)
	if failure == nil || unsigned || undone || registry.Down(failure) {
		return repository, failure
	}
	fresh, err := v.remote.open(maxWait)
	if err != nil {
		return nil, err
	}
	pingCtx, cancel := context.WithTimeout(ctx, lookupLimit)
	defer cancel()
	now, err := fresh.Ping(pingCtx)
	switch {
	case registry.Down(err):
		// An outage does not undo a refusal.
		return nil, failure
	case err != nil:
		return nil, err
	case now.Equal(known):
		return nil, failure
	}
	return fresh, v.fetchFrom(ctx, fresh)
}

func (v *Version) fetchFrom(ctx context.Context, repository *registry.Repository) error {
	digest, err := v.resolve(ctx, repository)
	if err != nil {
		return err
	}
	if v.host.SkipUndone && v.memory.hasUndone(digest) {
		return v.loadInPlaceOf(ctx, digest, repository)
	}
	return v.load(ctx, digest, repository)
}

func (v *Version) resolve(ctx context.Context, repository *registry.Repository) (string, error) {
	if v.remote.Pinned() {
		return v.remote.ref.Identifier(), nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookupLimit)
	defer cancel()
	found, err := repository.Resolve(ctx, v.remote.ref.Identifier())
	if err != nil {
		return "", err
	}
	if found == nil {
		return "", errNoTag
	}
	return found.Digest.String(), nil
}

// load verifies a version in the store, its signature first, and fetches what is missing of it unless repository is nil.
func (v *Version) load(ctx context.Context, digest string, repository *registry.Repository) error {
	hash, err := v1.NewHash(digest)
	if err != nil {
		return err
	}
	v.Digest = digest
	v.manifestEntry, err = download.Open(v.host.CacheDir, hash.Hex)
	if err != nil {
		return err
	}
	if err := v.verify(ctx, hash, repository); err != nil {
		return err
	}
	file, err := v.stored(ctx, v.manifestEntry, repository, func() (io.ReadCloser, error) {
		data, err := repository.Manifest(ctx, hash)
		return io.NopCloser(bytes.NewReader(data)), err
	})
	if err != nil {
		return err
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	layer, err := layerOf(data)
	if err != nil {
		return err
	}
	v.archiveEntry, err = download.Open(v.host.CacheDir, layer.Digest.Hex)
	if err != nil {
		return err
	}
	v.Archive, err = v.stored(ctx, v.archiveEntry, repository, func() (io.ReadCloser, error) {
		return repository.OpenBlob(ctx, layer)
	})
	return err
}

// stored gives the verified file of an entry. It calls open if the file is missing or damaged, unless repository is nil.
func (v *Version) stored(ctx context.Context, entry *download.Entry, repository *registry.Repository, open func() (io.ReadCloser, error)) (string, error) {
	return entry.Content(ctx, v.remote.String(), func(context.Context, int64) (io.ReadCloser, int64, int64, error) {
		if repository == nil {
			return nil, 0, 0, errors.New("its copy is damaged")
		}
		body, err := open()
		return body, 0, -1, err
	})
}
