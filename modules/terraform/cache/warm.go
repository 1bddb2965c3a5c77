package cache

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
)

// anyone stands for the user's credentials where only the store is read, which needs no helper to run.
const anyone = "any"

// Holds reports whether the store has a package's zip, and whether it has all that an init needs with the origin down. It asks nobody.
func (c *Cache) Holds(l Locked, platform string) (archive, all bool) {
	release := c.lastAnswer(releaseOf(l.For(platform), anyone))
	if release == nil || !exists(c.stored(release.SHA256, "content")) {
		return false, false
	}
	// Opening it counts as a use, so that cleaning spares it.
	_, done, err := c.entry(release.SHA256)
	if err == nil {
		done()
	}
	var t *tree
	if platform == Native {
		t = c.unpacked(release)
	}
	// Only a package that runs here is unpacked.
	intact := c.holdsArchive(release) && (t != nil || platform != Native)
	listed := c.lastAnswer(versionsOf(l.Provider, anyone)).offers(l.Version)
	return true, intact && listed && l.accepts(release, t)
}

// accepts reports whether no hash of the entry speaks against a release. The tree is nil for another platform's.
func (l Locked) accepts(release *answer, t *tree) bool {
	switch {
	case len(l.Hashes) == 0 || l.lists("zh:"+release.SHA256):
		return true
	case t != nil:
		return l.lists(t.hash)
	}
	return !slices.ContainsFunc(l.Hashes, func(hash string) bool { return strings.HasPrefix(hash, "zh:") })
}

// Warm fetches all that an init needs for a package, and unpacks it if it runs here. The entry may have no hashes.
func (c *Cache) Warm(ctx context.Context, l Locked, platform string) error {
	p := l.For(platform)
	auth, err := c.Settings.authorization(ctx, l.Host)
	if err != nil {
		return err
	}
	versions, err := c.versions(ctx, l.Provider, auth)
	if err != nil {
		return err
	}
	if !versions.offers(l.Version) {
		return fmt.Errorf("%s has no version %s", l.Provider, l.Version)
	}
	release, err := c.release(ctx, p, auth)
	if err != nil {
		return err
	}
	e, done, err := c.entry(release.SHA256)
	if err != nil {
		return err
	}
	defer done()
	if _, err := c.archive(ctx, e, release); err != nil {
		return err
	}
	var t *tree
	if platform == Native {
		t, err = c.unpack(ctx, release)
		if err != nil {
			return err
		}
	}
	if !l.accepts(release, t) {
		return fmt.Errorf("the registry's %s matches no hash in the lock file; if that is expected, run `providers lock`", p)
	}
	return nil
}

// Drop removes a package's zip. Its unpacked copy stays for `cache clean`, which knows whether a stack links to it.
func (c *Cache) Drop(ctx context.Context, p Package) error {
	release := c.lastAnswer(releaseOf(p, anyone))
	if release == nil {
		return nil
	}
	e, done, err := c.entry(release.SHA256)
	if err != nil {
		return err
	}
	defer done()
	zip := e.Path("content")
	gone := func() bool { return !exists(zip) }
	return e.Once(ctx, gone, func() error { return os.Remove(zip) })
}
