package cache

import (
	"cmp"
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
	return slices.DeleteFunc(locks, func(l Locked) bool {
		if t := c.tree(l.For(Native), l.Hashes...); t != nil && t.dir == c.target(s.place(l)) {
			return true
		}
		hash, err := hashTree(s.place(l))
		return err == nil && l.lists(hash)
	}), err
}

// target is where a link leads, if that is into the store or a session's plugin cache, and else "".
func (c *Cache) target(link string) string {
	if target, err := os.Readlink(link); err == nil && (strings.HasPrefix(target, c.stored()+"/") || strings.HasPrefix(target, c.path("scratch")+"/")) {
		return target
	}
	return ""
}

// links lists a stack's links into the store.
func (c *Cache) links(s Stack) (links []string) {
	root := filepath.Join(s.DataDir, "providers")
	names, _ := fs.Glob(os.DirFS(root), "*/*/*/*/"+Native) // the pattern is well formed
	for _, name := range names {
		if link := filepath.Join(root, name); c.target(link) != "" {
			links = append(links, link)
		}
	}
	return links
}

// unlink removes the links that the locks do not vouch for, or that lead to damage: init
// would fail at them, or write through them. It removes the folders that this empties.
func (c *Cache) unlink(s Stack, locks []Locked) (err error) {
	for _, link := range c.links(s) {
		if slices.ContainsFunc(locks, func(l Locked) bool {
			return s.place(l) == link && cmp.Or(c.tree(l.For(Native), l.Hashes...), &tree{}).dir == c.target(link)
		}) {
			continue
		}
		if removeErr := os.Remove(link); !errors.Is(removeErr, fs.ErrNotExist) {
			err = errors.Join(err, removeErr)
		}
		for dir := filepath.Dir(link); dir != s.DataDir && os.Remove(dir) == nil; {
			dir = filepath.Dir(dir)
		}
	}
	return err
}

// link puts a link to a tree at a place, instead of the copy that may be there.
func (t *tree) link(place string) error {
	if err := errors.Join(t.entry.Pin(place), os.MkdirAll(filepath.Dir(place), 0o755)); err != nil {
		return err
	}
	aside := durable.TempName(place)
	if info, err := os.Lstat(place); err == nil && info.IsDir() {
		if err := errors.Join(os.RemoveAll(aside), os.Rename(place, aside)); err != nil {
			return err
		}
	}
	err := os.Symlink(t.dir, place)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		_ = os.Rename(aside, place) // there may have been no copy
		return err
	}
	return os.RemoveAll(aside)
}

// provide gives the tree for a lock's entry: the store's, one that the user has, or the origin's. It is
// nil if the entry does not vouch for the package; or, if whole is set, lacks a hash that init would add.
func (c *Cache) provide(ctx context.Context, l Locked, auth string, whole bool) (*tree, error) {
	p := l.For(Native)
	t, release := c.tree(p, l.Hashes...), c.recall(releaseOf(p, auth))
	for _, dir := range c.localFolders() {
		if t == nil {
			if adopted, err := c.adopt(ctx, l, filepath.Join(dir, p.folder())); err == nil {
				t = adopted
			}
		}
	}
	var err error
	// The address in an earlier answer may have expired.
	if release == nil || t == nil && !c.holdsArchive(release) {
		if release, err = c.release(ctx, p, auth); err != nil {
			return nil, err
		}
	}
	if whole && !l.covers(release.Sums) {
		return nil, nil
	}
	if t == nil {
		if t, err = c.unpack(ctx, release); err != nil || !l.lists(t.hash) {
			return nil, err
		}
	}
	return t, nil
}

// Mend restores the trees that a stack's links lead to, where they are damaged or gone.
func (c *Cache) Mend(ctx context.Context, s Stack) {
	locks, _ := ReadLock(s.lockFile()) // the binary will say what is wrong with it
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
