package plugin

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/trueup-dev/trueup/modules/lib/cache"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/download"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/progress"
	"github.com/trueup-dev/trueup/modules/lib/unpack"
	"github.com/trueup-dev/trueup/schema"
)

// Platform is this machine, as a lock file names it.
const Platform = runtime.GOOS + "_" + runtime.GOARCH

var archiveLimits = unpack.Limits{Bytes: 1 << 30, Entries: 10_000}

// Pinned gives the version and the checksum that a plugin's download must have here.
func Pinned(doc *schema.Document, p *schema.Plugin) (version, sum string, err error) {
	lock, err := ReadLock(doc)
	if err != nil {
		return "", "", declarationError{err}
	}
	declared := cmp.Or(p.SHA256[Platform], p.SHA256[""])
	locked, isLocked := lock.Plugins[p.Name]
	sum = cmp.Or(locked.SHA256[Platform], locked.SHA256[anyPlatform])
	switch {
	case declared != "" && !isRange(p):
		return p.Version, declared, nil
	case !isLocked:
		err = fmt.Errorf("neither a `sha256` nor %s vouches for it; run `trueup plugin lock`", schema.LockName)
	case !locked.suits(p):
		err = fmt.Errorf("%s has it as %s %s, which is not what is declared now; run `trueup plugin lock`", schema.LockName, locked.Source, locked.Version)
	case sum == "":
		err = fmt.Errorf("%s has no checksum for %s; run `trueup plugin lock --platform %[2]s`", schema.LockName, Platform)
	case declared != "" && declared != sum:
		err = fmt.Errorf("its `sha256` is not the one in %s", schema.LockName)
	default:
		return locked.Version, sum, nil
	}
	return "", "", declarationError{err}
}

// Install gives a plugin's executable and its entry in the store, downloading it if it must.
func (h *Host) Install(ctx context.Context, doc *schema.Document, p *schema.Plugin) (string, *download.Entry, error) {
	if p.Path != "" {
		entry, err := h.localEntry(ctx, p.Path)
		return p.Path, entry, err
	}
	version, sum, err := Pinned(doc, p)
	if err != nil {
		return "", nil, err
	}
	entry, err := download.Open(h.CacheDir, sum)
	if err != nil {
		return "", nil, err
	}
	executable := entry.Path("plugin/" + p.Name)
	intact := func(string) bool {
		now, err := stamp(executable)
		return err == nil && now == cache.Get[string](entry.Path("stamp-"+p.Name))
	}
	if intact("") {
		return executable, entry, nil
	}
	if h.NoExec {
		return "", nil, errors.New("it is not there yet, and nothing is downloaded with --no-exec")
	}
	ctx = progress.For(ctx, "plugin "+p.Name)
	defer progress.Report(ctx, "")
	label, source := h.originOf(doc, p).archive(version, Platform)
	archive, err := entry.Content(ctx, label, source)
	_, swapped := errors.AsType[*download.SumError](err)
	if swapped {
		return "", nil, fmt.Errorf("%w; the archive has changed since it was pinned: find out why, and only then take the plugin out of %s and lock again",
			err, schema.LockName)
	}
	if err != nil {
		return "", nil, err
	}
	_, err = entry.Tree(ctx, "plugin", intact, func(dir string) error { return unpackPlugin(entry, archive, dir, p.Name) })
	return executable, entry, err
}

func unpackPlugin(entry *download.Entry, archive, dir, name string) error {
	if err := unpack.Extract(archive, dir, archiveLimits); err != nil {
		return fmt.Errorf("its archive: %w", err)
	}
	executable := filepath.Join(dir, name)
	info, err := os.Lstat(executable)
	if err != nil || !info.Mode().IsRegular() {
		return fmt.Errorf("its archive has no file named %s at its top", name)
	}
	// A zip from Windows has no modes.
	if err := os.Chmod(executable, 0o755); err != nil {
		return err
	}
	mark, err := stamp(executable)
	if err != nil {
		return err
	}
	remember(entry.Path("stamp-"+name), mark)
	return nil
}

// stamp changes whenever a file does. It spares each run the reading of a large executable.
func stamp(path string) (string, error) {
	node, err := hostfs.Lstat(path)
	if err != nil {
		return "", err
	}
	if node == nil {
		return "", fmt.Errorf("%s does not exist", path)
	}
	return fmt.Sprint(node.Device, node.Inode, node.Size, node.Modified, node.Changed), nil
}

// localEntry is the entry of an executable that is on this machine already.
func (h *Host) localEntry(ctx context.Context, path string) (*download.Entry, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil, declarationError{err}
	}
	info, err := os.Stat(resolved)
	if err != nil || info.Mode()&0o111 == 0 || info.IsDir() {
		return nil, declarationErrorf("%s is not an executable; chmod +x may be all it needs", path)
	}
	mark, err := stamp(resolved)
	if err != nil {
		return nil, err
	}
	known, err := download.Open(h.CacheDir, fmt.Sprintf("%x", sha256.Sum256([]byte("checksum of "+resolved))))
	if err != nil {
		return nil, err
	}
	sum, current := strings.CutPrefix(cache.Get[string](known.Path("checksum")), mark+"=")
	if !current {
		sum, err = new(content.Opener).Sum(ctx, &content.Content{File: resolved})
		if err != nil {
			return nil, err
		}
		known.Label("the checksum of " + path)
		remember(known.Path("checksum"), mark+"="+sum)
	}
	entry, err := download.Open(h.CacheDir, sum)
	if err == nil && !current {
		entry.Label("the schemas of " + path)
	}
	return entry, err
}

// Installed reports whether a plugin can run without a download.
func (h *Host) Installed(ctx context.Context, doc *schema.Document, p *schema.Plugin) bool {
	offline := &Host{CacheDir: h.CacheDir, NoExec: true}
	_, _, err := offline.Install(ctx, doc, p)
	return err == nil
}
