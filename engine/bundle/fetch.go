package bundle

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/trueup-dev/trueup/modules/lib/cache"
	"github.com/trueup-dev/trueup/modules/lib/download"
	"github.com/trueup-dev/trueup/modules/lib/durable"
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

// Version is one version of a bundle, verified and in the store of downloads.
type Version struct {
	Digest string
	// Archive is the file for Unpack.
	Archive string
	// Outage is why the registry could not be asked, if this is the last good version and maybe not the newest.
	Outage error

	remote *Remote
	// home is the repository's own folder.
	home     string
	cacheDir string
	// manifestEntry and archiveEntry are the version's places in the store.
	manifestEntry, archiveEntry *download.Entry
}

// Fetch gives the version that the reference names. With fallBack, it gives the last good one if the registry is down.
func (r *Remote) Fetch(ctx context.Context, cacheDir string, fallBack bool) (*Version, error) {
	repository := r.ref.Context().Name()
	home := filepath.Join(cacheDir, "bundles", fmt.Sprintf("%.40s-%.8x", path.Base(repository), sha256.Sum256([]byte(repository))))
	v := &Version{remote: r, home: home, cacheDir: cacheDir}
	if err := errors.Join(os.MkdirAll(cacheDir, 0o755), os.MkdirAll(filepath.Join(home, "good"), 0o700)); err != nil {
		return nil, fmt.Errorf("cannot use the cache (TRUEUP_CACHE_DIR moves it): %w", err)
	}
	fallBack = fallBack && !r.Pinned()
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
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r, err)
	}
	return v, nil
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
	if failure == nil || registry.Down(failure) {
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
	if v.remote.Pinned() {
		return v.load(ctx, v.remote.ref.Identifier(), repository)
	}
	digest, err := v.resolve(ctx, repository)
	if err != nil {
		return err
	}
	return v.load(ctx, digest, repository)
}

func (v *Version) resolve(ctx context.Context, repository *registry.Repository) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupLimit)
	defer cancel()
	found, err := repository.Resolve(ctx, v.remote.ref.Identifier())
	if err != nil {
		return "", err
	}
	if found == nil {
		return "", errors.New("the registry has no such tag; `trueup bundle push` makes it")
	}
	return found.Digest.String(), nil
}

// load verifies a version in the store, and fetches what is missing of it unless repository is nil.
func (v *Version) load(ctx context.Context, digest string, repository *registry.Repository) error {
	hash, err := v1.NewHash(digest)
	if err != nil {
		return err
	}
	v.Digest = digest
	v.manifestEntry, err = download.Open(v.cacheDir, hash.Hex)
	if err != nil {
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
	v.archiveEntry, err = download.Open(v.cacheDir, layer.Digest.Hex)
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

// link is where the reference's last good manifest, or its archive, is pinned in the store.
func (v *Version) link(part string) string {
	return filepath.Join(v.home, "good", v.remote.ref.Identifier()+"@"+part)
}

// record is the file that holds the digest of the reference's last good version.
func (v *Version) record() string { return v.link("digest") }

func (v *Version) lastGood(ctx context.Context) error {
	digest, err := os.ReadFile(v.record())
	if errors.Is(err, fs.ErrNotExist) {
		return errors.New("this host has not run it before")
	}
	if err != nil {
		return err
	}
	return v.load(ctx, string(digest), nil)
}

// Keep makes this the last good version of its tag, and shields it from `cache clean`.
func (v *Version) Keep(ctx context.Context) error {
	before, _ := os.ReadFile(v.record()) // There is none before the first good run.
	if string(before) == v.Digest || v.Outage != nil || v.remote.Pinned() {
		return nil
	}
	lock, err := v.lock(ctx, "good.lock")
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := pin(v.manifestEntry, v.link("manifest")); err != nil {
		return err
	}
	if err := pin(v.archiveEntry, v.link("archive")); err != nil {
		return err
	}
	return durable.WriteFile(v.record(), 0o600, []byte(v.Digest))
}

// pin points a link at an entry's content, which keeps the entry in the store.
func pin(entry *download.Entry, link string) error {
	_ = os.Remove(link) // If it stays, the next line fails.
	return errors.Join(os.Symlink(entry.Path("content"), link), entry.Pin(link))
}
