package cache

import (
	"fmt"
	"os"
	"slices"
	"strings"
)

// LockFile is the name of a stack's dependency lock file.
const LockFile = ".terraform.lock.hcl"

// Locked is a lock file's entry.
type Locked struct {
	Provider
	Version string   `json:"version"`
	Hashes  []string `json:"hashes"`
}

// For is the locked version's package for a platform.
func (l Locked) For(platform string) Package { return Package{l.Provider, l.Version, platform} }

func (l Locked) lists(hash string) bool { return slices.Contains(l.Hashes, hash) }

// covers reports whether the entry lists every checksum of a SHA256SUMS file, so that init would add none.
func (l Locked) covers(sums []byte) bool {
	for line := range strings.Lines(string(sums)) {
		fields := strings.Fields(line)
		if len(fields) > 0 && !l.lists("zh:"+fields[0]) {
			return false
		}
	}
	return len(sums) > 0
}

// ReadLock reads a lock file.
func ReadLock(path string) ([]Locked, error) {
	source, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	locks, err := ParseLock(source)
	if err != nil {
		return nil, fmt.Errorf("%s is not a lock file: %w", path, err)
	}
	return locks, nil
}

// ParseLock reads the text of a lock file.
func ParseLock(source []byte) ([]Locked, error) {
	blocks, err := parseBlocks(source)
	if err != nil {
		return nil, err
	}
	var locks []Locked
	for _, b := range blocks {
		if b.keys[0] != "provider" || len(b.keys) != 2 {
			continue
		}
		provider, err := ParseProvider(b.keys[1], "")
		if err != nil {
			return nil, err
		}
		version := b.child("version").text()
		if err := CheckVersion(version); err != nil {
			return nil, err
		}
		locks = append(locks, Locked{Provider: provider, Version: version, Hashes: b.child("hashes").texts})
	}
	return locks, nil
}

func formatLock(locks []Locked) []byte {
	var out []byte
	for _, l := range locks {
		hashes := make([]string, len(l.Hashes))
		for i, hash := range l.Hashes {
			hashes[i] = quote(hash)
		}
		out = fmt.Appendf(out, "provider %q {\n  version = %q\n  hashes = [%s]\n}\n", l.Provider, l.Version, strings.Join(hashes, ", "))
	}
	return out
}
