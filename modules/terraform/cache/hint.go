package cache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/trueup-dev/trueup/modules/lib/cache"
	"github.com/trueup-dev/trueup/modules/lib/download"
)

// Without a lock file, init must read each zip to learn its hashes, which is most of its time. A hint spares it
// that. It is a stand-in lock file with the entries that the same binary has lately verified and written for other
// stacks, and a private plugin cache that links to their trees. (Terraform would leave out the constraints of a provider
// that it found in the stack already.) Given -upgrade, init chooses versions as if there were no lock file, keeps a
// hinted entry only if it chooses that very version, and writes the real file itself. A wrong guess only saves no time.
//
// The hint is a link that leads through /proc and this process, so it reads as no file once the process is gone.

// hintLife is how long a verified signature is relied on.
const hintLife = 24 * time.Hour

const hintName = "trueup-hint"

// verified is the folder of the entries that this session's binary has written.
func (s *Session) verified() string {
	path, _ := exec.LookPath(s.in.Argv[0]) // If it is not there, neither is an init.
	path, _ = filepath.EvalSymlinks(path)
	validation := s.in.Env.Get("OPENTOFU_ENFORCE_GPG_VALIDATION")
	expiration := s.in.Env.Get("OPENTOFU_ENFORCE_GPG_EXPIRATION")
	return s.cache.path("verified", digest(fingerprint(path), validation, expiration))
}

// remember keeps an entry that init has just made from nothing but the origin's signed checksums.
func (s *Session) remember(l Locked) error {
	release, served := s.proxy.served.Load(l.For(Native))
	if !s.unlocked || !served || !l.covers(release.(*answer).Sums) {
		return nil
	}
	return cache.Put(filepath.Join(s.verified(), digest(l.For(Native).String())), &l)
}

// source is the text of all the stack's own files.
func (s *Session) source() string {
	var source strings.Builder
	paths, _ := Sources(s.stack.Dir) // Init reports a folder that cannot be read.
	for _, path := range paths {
		text, _ := os.ReadFile(path)
		source.Write(text)
	}
	return source.String()
}

// guesses picks, for each provider that a stack's source may use, the verified version that it is likeliest to choose.
func (s *Session) guesses(source string) []Locked {
	mentions := func(word string) bool { return strings.Contains(source, word) }
	type guess struct {
		Locked
		rank int64
	}
	var all []guess
	dir := s.verified()
	entries, _ := os.ReadDir(dir) // At first there are none.
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		info, err := entry.Info()
		if err != nil || time.Since(info.ModTime()) > hintLife {
			_ = os.Remove(path) // Another process may have removed it.
			continue
		}
		l := cache.Get[*Locked](path)
		if l == nil {
			continue
		}
		// A module may need any provider.
		mayUse := mentions(l.Type) || mentions("module")
		if !mayUse || !s.manages(l.Provider) {
			continue
		}
		// A version that the stack mentions beats all others, and then a later entry beats an earlier one.
		rank := info.ModTime().Unix()
		if mentions(l.Version) {
			rank *= 2
		}
		all = append(all, guess{Locked: *l, rank: rank})
	}
	slices.SortFunc(all, func(a, b guess) int { return cmp.Compare(b.rank, a.rank) })
	var locks []Locked
	for _, g := range all {
		if !slices.ContainsFunc(locks, func(l Locked) bool { return l.Provider == g.Provider }) {
			locks = append(locks, g.Locked)
		}
	}
	return locks
}

// hint sets up an init that has no lock file.
func (s *Session) hint(ctx context.Context) error {
	if err := s.cache.unlink(s.stack, nil); err != nil {
		return err
	}
	// With modules in place, -upgrade would move them on.
	hasModules := exists(filepath.Join(s.stack.DataDir, "modules"))
	if hasModules || s.in.hasFlag("lockfile", "upgrade", "get") {
		return nil
	}
	source := s.source()
	guesses := s.guesses(source)
	if guesses == nil {
		s.leadOrFollow(ctx, source)
		guesses = s.guesses(source)
	}
	var locks []Locked
	for _, l := range guesses {
		t := s.cache.tree(l.For(Native), l.Hashes...)
		if t != nil && !exists(s.stack.place(l)) {
			link := filepath.Join(s.pluginCache(), l.For(Native).folder())
			if err := errors.Join(os.MkdirAll(filepath.Dir(link), 0o700), os.Symlink(t.dir, link)); err != nil {
				return err
			}
			locks = append(locks, l)
		}
	}
	if locks == nil {
		return nil
	}
	// Init rewrites a lock file only if something has changed, so it is given an entry to drop.
	unused := Locked{
		Provider: Provider{Host: "trueup.invalid", Namespace: "hint", Type: "unused"},
		Version:  "1.0.0",
		Hashes:   locks[0].Hashes,
	}
	name := hintName + filepath.Base(s.scratch.Dir)
	if _, err := s.scratch.Write(name, formatLock(append(slices.Clip(locks), unused))); err != nil {
		return err
	}
	target := fmt.Sprintf("/proc/%d/fd/%d/%s", os.Getpid(), s.scratch.held.Fd(), name)
	if !exists(target) {
		// This system has no /proc.
		return nil
	}
	if err := os.Symlink(target, s.stack.lockFile()); err != nil {
		return nil //nolint:nilerr // init does without a hint
	}
	_, i := s.in.subcommand()
	s.Argv = slices.Insert(slices.Clone(s.Argv), i+1, "-upgrade")
	s.Env = append(s.Env, "TF_PLUGIN_CACHE_DIR="+s.pluginCache())
	s.hinted = true
	return nil
}

func (s *Session) pluginCache() string { return filepath.Join(s.scratch.Dir, "plugins") }

func isHint(path string) bool {
	target, err := os.Readlink(path)
	return err == nil && strings.HasPrefix(target, "/proc/") && strings.HasPrefix(filepath.Base(target), hintName)
}

func dropDeadHint(path string) {
	if isHint(path) && !exists(path) {
		_ = os.Remove(path) // If it stays, init replaces it.
	}
}

// endHint frees the stack of the private plugin cache, and of the stand-in if init has not replaced it.
func (s *Session) endHint() (err error) {
	path := s.stack.lockFile()
	// A stack that needs no provider gets no lock file from a plain init.
	locks, lockErr := ReadLock(path)
	isEmpty := lockErr == nil && locks == nil
	if isHint(path) || isEmpty {
		err = os.Remove(path)
	}
	for _, link := range s.cache.links(s.stack) {
		err = errors.Join(err, s.replaceHintLink(link))
	}
	return err
}

// replaceHintLink puts in the place of a link into the private plugin cache what init has found or installed there.
func (s *Session) replaceHintLink(link string) error {
	cached, err := filepath.EvalSymlinks(link)
	if err = errors.Join(err, os.Remove(link)); err != nil {
		return err
	}
	switch {
	case strings.HasPrefix(cached, s.cache.stored()+"/"):
		t := &tree{entry: &download.Entry{Dir: filepath.Dir(cached)}, dir: cached}
		return t.link(link)
	case !strings.HasPrefix(cached, s.scratch.Dir+"/"):
		// It is in an unpacked mirror.
		return os.Symlink(cached, link)
	}
	if err := os.Rename(cached, link); err != nil {
		// The stack may be on another file system.
		return os.CopyFS(link, os.DirFS(cached))
	}
	return nil
}
