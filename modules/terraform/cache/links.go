package cache

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/lib/durable"
	"github.com/trueup-dev/trueup/modules/lib/parallel"
)

// fetchJobs is how many of a stack's providers are fetched at once.
const fetchJobs = 8

// Missing lists the providers of a stack's lock file that are not installed as it says.
func (c *Cache) Missing(s Stack) ([]Locked, error) {
	locks, err := ReadLock(s.lockFile())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(locks, func(l Locked) bool {
		if c.isLinked(s, l) {
			return true
		}
		hash, err := hashTree(s.place(l))
		return err == nil && l.lists(hash)
	}), nil
}

// isLinked reports whether a stack links to an intact tree that a lock's entry vouches for.
func (c *Cache) isLinked(s Stack, l Locked) bool {
	t := c.tree(l.For(Native), l.Hashes...)
	return t != nil && t.dir == c.target(s.place(l))
}

// target is where a link leads, if that is into the store or a session's plugin cache, and else "".
func (c *Cache) target(link string) string {
	target, err := os.Readlink(link)
	if err != nil {
		return ""
	}
	if strings.HasPrefix(target, c.stored()+"/") || strings.HasPrefix(target, c.path("scratch")+"/") {
		return target
	}
	return ""
}

// links lists a stack's links into the store.
func (c *Cache) links(s Stack) (links []string) {
	root := filepath.Join(s.DataDir, "providers")
	names, _ := fs.Glob(os.DirFS(root), "*/*/*/*/"+Native) // The pattern is well formed.
	for _, name := range names {
		link := filepath.Join(root, name)
		if c.target(link) != "" {
			links = append(links, link)
		}
	}
	return links
}

// unlink removes the links that the locks do not vouch for, or that lead to damage: init
// would fail at them, or write through them. It removes the folders that this empties.
func (c *Cache) unlink(s Stack, locks []Locked) (err error) {
	for _, link := range c.links(s) {
		vouchesForIt := func(l Locked) bool { return s.place(l) == link && c.isLinked(s, l) }
		if slices.ContainsFunc(locks, vouchesForIt) {
			continue
		}
		removeErr := os.Remove(link)
		if !errors.Is(removeErr, fs.ErrNotExist) {
			err = errors.Join(err, removeErr)
		}
		removeEmptyFolders(filepath.Dir(link), s.DataDir)
	}
	return err
}

// removeEmptyFolders removes a folder and those above it, up to but without top, as long as they are empty.
func removeEmptyFolders(dir, top string) {
	for dir != top {
		if err := os.Remove(dir); err != nil {
			return
		}
		dir = filepath.Dir(dir)
	}
}

// link puts a link to a tree at a place, instead of the copy that may be there.
func (t *tree) link(place string) error {
	if err := errors.Join(t.entry.Pin(place), os.MkdirAll(filepath.Dir(place), 0o755)); err != nil {
		return err
	}
	aside := durable.TempName(place)
	if isFolder(place) {
		if err := errors.Join(os.RemoveAll(aside), os.Rename(place, aside)); err != nil {
			return err
		}
	}
	err := os.Symlink(t.dir, place)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		_ = os.Rename(aside, place) // There may have been no copy.
		return err
	}
	return os.RemoveAll(aside)
}

// provide gives the tree for a lock's entry: the store's, one that the user has, or the origin's. It is
// nil if the entry does not vouch for the package; or, if whole is set, lacks a hash that init would add.
func (c *Cache) provide(ctx context.Context, l Locked, auth string, whole bool) (*tree, error) {
	p := l.For(Native)
	t := c.tree(p, l.Hashes...)
	if t == nil {
		t = c.adoptLocal(ctx, l)
	}
	release := c.lastAnswer(releaseOf(p, auth))
	// The address in an earlier answer may have expired, so a download needs a fresh one.
	usable := release != nil && (t != nil || c.holdsArchive(release))
	if !usable {
		fresh, err := c.release(ctx, p, auth)
		if err != nil {
			return nil, err
		}
		release = fresh
	}
	if whole && !l.covers(release.Sums) {
		return nil, nil
	}
	if t != nil {
		return t, nil
	}
	t, err := c.unpack(ctx, release)
	if err != nil || !l.lists(t.hash) {
		return nil, err
	}
	return t, nil
}

// adoptLocal gives the tree for the first of the user's own copies that a lock's entry vouches for, or nil.
func (c *Cache) adoptLocal(ctx context.Context, l Locked) *tree {
	for _, dir := range c.localFolders() {
		t, err := c.adopt(ctx, l, filepath.Join(dir, l.For(Native).folder()))
		if err == nil && t != nil {
			return t
		}
	}
	return nil
}

// Mend restores the trees that a stack's links lead to, where they are damaged or gone.
func (c *Cache) Mend(ctx context.Context, s Stack) {
	locks, _ := ReadLock(s.lockFile()) // The binary will say what is wrong with it.
	parallel.Each(len(locks), fetchJobs, func(i int) {
		l := locks[i]
		if c.target(s.place(l)) == "" || c.tree(l.For(Native), l.Hashes...) != nil || !c.Settings.Allows(l.Provider) {
			return
		}
		auth, err := c.Settings.authorization(ctx, l.Host)
		if err == nil {
			_, err = c.provide(ctx, l, auth, false)
		}
		if err != nil {
			c.warn("%v", err)
		}
	})
}
