package cache

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/trueup-dev/trueup/modules/lib/cache"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/download"
	"github.com/trueup-dev/trueup/modules/lib/durable"
	"github.com/trueup-dev/trueup/modules/lib/unpack"
)

// proof names the file which says that an entry's bytes have come from a provider's own address. Checksums
// are no secret, so without it any publisher could name that of a private package, and have a server hand it out.
func proof(p Provider) string { return "from-" + digest(p.String())[:32] }

// holdsArchive reports whether a release's zip is in the store, untouched since it was verified.
func (c *Cache) holdsArchive(release *answer) bool {
	if !isSealed(c.stored(release.SHA256, "content")) {
		return false
	}
	return !c.shared() || exists(c.stored(release.SHA256, proof(release.Package.Provider)))
}

// archive gives the path of a release's zip in its entry, fetching it if it is missing or damaged.
func (c *Cache) archive(ctx context.Context, e *download.Entry, release *answer) (string, error) {
	// Content takes the entry's own lock, so those who wait for the whole job queue at a folder inside it.
	queue := &download.Entry{Dir: e.Path("queue")}
	if err := os.MkdirAll(queue.Dir, 0o700); err != nil {
		return "", err
	}
	held := func() bool { return c.holdsArchive(release) }
	fetch := func() error { return c.fetchArchive(ctx, e, release) }
	if err := queue.Once(ctx, held, fetch); err != nil {
		return "", err
	}
	return e.Path("content"), nil
}

// fetchArchive fills an entry with a release's zip. If every byte has come from the provider's own address, it writes the proof.
func (c *Cache) fetchArchive(ctx context.Context, e *download.Entry, release *answer) error {
	source := c.source(release)
	proven := false
	path, err := e.Content(ctx, release.Package.String(), func(ctx context.Context, offset int64) (io.ReadCloser, int64, int64, error) {
		if c.shared() && !proven {
			// What is staged may have come from elsewhere.
			offset = 0
		}
		body, start, size, err := source(ctx, offset)
		if err == nil && start == 0 {
			proven = true
		}
		return body, start, size, err
	})
	if err != nil {
		return err
	}
	marker := e.Path(proof(release.Package.Provider))
	if !proven && c.shared() && !exists(marker) {
		if err := checkSource(ctx, source, release); err != nil {
			return fmt.Errorf("cannot download %s: %w", release.Package, err)
		}
		proven = true
	}
	if proven {
		if err := cache.Put(marker, true); err != nil {
			return err
		}
	}
	return seal(path)
}

// source is the user's own copy of a release's zip, if there is one with its checksum, and else the origin's.
func (c *Cache) source(release *answer) download.Source {
	return func(ctx context.Context, offset int64) (io.ReadCloser, int64, int64, error) {
		for _, dir := range c.localFolders() {
			path := filepath.Join(dir, release.Package.Provider.String(), release.Package.zipName())
			sum, err := new(content.Opener).Sum(ctx, &content.Content{File: path})
			if err == nil && sum == release.SHA256 {
				f, err := os.Open(path)
				return f, 0, -1, err
			}
		}
		c.downloads.Add(1)
		address := release.Archive
		if !c.shared() {
			address = c.Settings.withLogin(address)
		}
		return download.HTTP(address)(ctx, offset)
	}
}

func (c *Cache) localFolders() []string {
	if c.shared() {
		return nil
	}
	return c.Settings.localFolders()
}

// checkSource reads a source to its end, to show that it has the release's zip.
func checkSource(ctx context.Context, source download.Source, release *answer) error {
	body, _, _, err := source(ctx, 0)
	if err != nil {
		return err
	}
	defer body.Close()
	got, _, err := content.Hash(ctx, body)
	if err != nil {
		return err
	}
	if got != release.SHA256 {
		return &download.SumError{Got: got, Want: release.SHA256}
	}
	return nil
}

// unpacked gives the tree that a release's zip has been unpacked to, if that is intact.
func (c *Cache) unpacked(release *answer) *tree {
	return c.tree(release.Package, cache.Get[string](c.stored(release.SHA256, "h1")))
}

// unpack gives the tree of a release, downloading and unpacking it once however many ask.
func (c *Cache) unpack(ctx context.Context, release *answer) (*tree, error) {
	t := c.unpacked(release)
	if t != nil {
		return t, nil
	}
	e, done, err := c.entry(release.SHA256)
	if err != nil {
		return nil, err
	}
	defer done()
	archive, err := c.archive(ctx, e, release)
	if err != nil {
		return nil, err
	}
	isUnpacked := func() bool {
		t = c.unpacked(release)
		return t != nil
	}
	err = e.Once(ctx, isUnpacked, func() error {
		made, err := c.extract(ctx, archive, durable.TempName(e.Path("tree")), release.Package)
		if err != nil {
			return fmt.Errorf("cannot unpack %s: %w", release.Package, err)
		}
		t = made
		return cache.Put(e.Path("h1"), t.hash)
	})
	return t, err
}

// extract makes the tree of a zip. The tree's place depends on its hash, so it is unpacked at stage first.
func (c *Cache) extract(ctx context.Context, archive, stage string, p Package) (*tree, error) {
	defer os.RemoveAll(stage) //nolint:errcheck // after success it is gone
	if err := errors.Join(os.RemoveAll(stage), os.Mkdir(stage, 0o755)); err != nil {
		return nil, err
	}
	if err := unpack.Extract(archive, stage, unpack.Limits{Bytes: 8 << 30, Entries: 100_000}); err != nil {
		return nil, err
	}
	hash, err := hashTree(stage)
	if err != nil {
		return nil, err
	}
	return c.makeTree(ctx, p, hash, func(dir string) error {
		return errors.Join(os.Remove(dir), os.Rename(stage, dir))
	})
}
