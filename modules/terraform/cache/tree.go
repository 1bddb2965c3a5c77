package cache

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/sumdb/dirhash"
	"golang.org/x/sys/unix"

	"github.com/trueup-dev/trueup/modules/lib/cache"
	"github.com/trueup-dev/trueup/modules/lib/download"
)

// tree is an unpacked package. Its entry in the store is that of its own h1 hash,
// so a lock file leads straight to it, and no stack can put anything else in its place.
type tree struct {
	entry     *download.Entry
	dir, hash string
}

// sumOfHash is the digest in an h1 hash, in hexadecimal, or "".
func sumOfHash(hash string) string {
	encoded, isH1 := strings.CutPrefix(hash, "h1:")
	sum, err := base64.StdEncoding.DecodeString(encoded)
	if isH1 && err == nil && len(sum) == sha256.Size {
		return hex.EncodeToString(sum)
	}
	return ""
}

// tree gives the store's copy of a package with one of some hashes, if it has one that is intact.
func (c *Cache) tree(p Package, hashes ...string) *tree {
	for _, hash := range hashes {
		sum := sumOfHash(hash)
		if sum == "" || !exists(c.stored(sum, p.name())) {
			continue
		}
		e, err := download.Open(c.dir, sum)
		if err == nil && isIntact(e.Path(p.name()), hash) {
			return &tree{entry: e, dir: e.Path(p.name()), hash: hash}
		}
	}
	return nil
}

// makeTree has fill make the tree with a hash, unless it is there.
func (c *Cache) makeTree(ctx context.Context, p Package, hash string, fill func(dir string) error) (*tree, error) {
	e, err := download.Open(c.dir, sumOfHash(hash))
	if err != nil {
		return nil, err
	}
	e.Label(p.String() + ", unpacked")
	dir, err := e.Tree(ctx, p.name(), func(dir string) bool { return isIntact(dir, hash) }, fill)
	if err != nil {
		return nil, err
	}
	if !isIntact(dir, hash) {
		return nil, errors.New("it has no program to run, or changed while it was copied")
	}
	return &tree{entry: e, dir: dir, hash: hash}, nil
}

// adopt gives the tree for a copy elsewhere, if a lock vouches for that copy. Otherwise it is nil.
func (c *Cache) adopt(ctx context.Context, l Locked, dir string) (*tree, error) {
	hash, _ := hashTree(dir) // What cannot be read is not reused.
	if hash == "" || !l.lists(hash) {
		return nil, nil
	}
	return c.makeTree(ctx, l.For(Native), hash, func(stage string) error { return os.CopyFS(stage, os.DirFS(dir)) })
}

// isIntact reports whether a folder has a hash and a program. It reads the files only if they have been touched since it last did.
func isIntact(dir, hash string) bool {
	if isSealed(dir) {
		return true
	}
	before := fingerprint(dir)
	entries, _ := os.ReadDir(dir) // If it cannot be read, hashing fails too.
	runs := slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		info, err := entry.Info()
		return err == nil && info.Mode()&0o100 != 0 && strings.HasPrefix(entry.Name(), "terraform-provider-")
	})
	got, err := hashTree(dir)
	if err != nil || got != hash || !runs {
		return false
	}
	_ = cache.Put(dir+sealSuffix, before) // Without it, the next look reads the files again.
	return true
}

const sealSuffix = ".seal"

// seal notes that a file has been verified as it is now.
func seal(path string) error { return cache.Put(path+sealSuffix, fingerprint(path)) }

func isSealed(path string) bool {
	sealed := cache.Get[string](path + sealSuffix)
	return sealed != "" && sealed == fingerprint(path)
}

// fingerprint changes whenever anything at or below a path is written. It is "" if that cannot be read.
func fingerprint(root string) string {
	var lines []string
	err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		var st unix.Stat_t
		if err := unix.Lstat(path, &st); err != nil {
			return err
		}
		lines = append(lines, fmt.Sprint(path, " ", st.Ino, st.Size, st.Mode, st.Ctim))
		return nil
	})
	if err != nil {
		return ""
	}
	return digest(lines...)
}

// hashTree is a folder's h1 hash, which is that of Go's modules.
func hashTree(dir string) (string, error) {
	var names []string
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if !entry.Type().IsRegular() {
			return fmt.Errorf("%s is not a regular file", name)
		}
		names = append(names, name)
		return nil
	})
	if err != nil {
		return "", err
	}
	return dirhash.Hash1(names, func(name string) (io.ReadCloser, error) { return os.Open(filepath.Join(dir, name)) })
}
