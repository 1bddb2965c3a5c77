package plugin

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/download"
	"github.com/trueup-dev/trueup/modules/lib/durable"
	"github.com/trueup-dev/trueup/schema"
)

const (
	lockVersion = 1
	// anyPlatform names the checksum of an archive that serves every platform.
	anyPlatform = "any"
)

// Lock is the lock file.
type Lock struct {
	Format  int               `json:"trueup_lock"`
	Plugins map[string]Locked `json:"plugins"`
}

// Locked is the one version of a plugin that may run.
type Locked struct {
	// Source is without credentials.
	Source  string            `json:"source"`
	Version string            `json:"version"`
	SHA256  map[string]string `json:"sha256"`
}

// ReadLock reads a state's lock file. A missing one is empty.
func ReadLock(doc *schema.Document) (*Lock, error) {
	path := filepath.Join(doc.Dir, schema.LockName)
	lock := &Lock{Plugins: map[string]Locked{}}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return lock, nil
	}
	if err == nil {
		err = json.Unmarshal([]byte(strings.TrimPrefix(string(data), "\uFEFF")), lock)
	}
	if lock.Format > lockVersion || err == nil && lock.Format != lockVersion {
		err = fmt.Errorf("it has format %d, and this trueup reads %d", lock.Format, lockVersion)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	return lock, nil
}

// isRange reports whether a plugin's version leaves a choice.
func isRange(p *schema.Plugin) bool {
	return strings.ContainsAny(p.Version, "^~<>=*|, ") || strings.HasSuffix(p.Version, ".x")
}

// PublicSource is a plugin's source without credentials.
func PublicSource(p *schema.Plugin) string {
	return strings.NewReplacer("%7B", "{", "%7D", "}").Replace(download.Display(p.Source))
}

// suits reports whether the locked version is still one that the declaration asks for.
func (l Locked) suits(p *schema.Plugin) bool {
	return l.Source == PublicSource(p) && (l.Version == p.Version || isRange(p) && newest(p.Version, []string{l.Version}) != "")
}

// newest is the highest of some versions that is in a range, if any is.
func newest(wanted string, versions []string) string {
	constraint, err := semver.NewConstraint(wanted)
	var best *semver.Version
	for i := 0; err == nil && i < len(versions); i++ {
		if v, err := semver.NewVersion(versions[i]); err == nil && strings.Count(versions[i], ".") >= 2 && constraint.Check(v) && (best == nil || v.GreaterThan(best)) {
			best = v
		}
	}
	if best == nil {
		return ""
	}
	return best.Original()
}

// Relock writes the lock file. It keeps each version that still suits, except for the plugins that upgrade picks.
// Beside the usual platforms, those that are named must be there.
func (h *Host) Relock(ctx context.Context, doc *schema.Document, platforms []string, upgrade func(name string) bool) (before, after *Lock, err error) {
	if before, err = ReadLock(doc); err != nil {
		return nil, nil, err
	}
	after = &Lock{Format: lockVersion, Plugins: map[string]Locked{}}
	for _, name := range slices.Sorted(maps.Keys(doc.Plugins)) {
		if p := doc.Plugins[name]; p.Source != "" {
			if after.Plugins[name], err = h.lockOne(ctx, h.originOf(doc, p), p, before.Plugins[name], platforms, upgrade(name)); err != nil {
				return nil, nil, p.Problem(err)
			}
		}
	}
	data := modules.JSON(after)
	_ = data.Indent(jsontext.WithIndent("  ")) // it is valid
	return before, after, durable.WriteFile(filepath.Join(doc.Dir, schema.LockName), 0o644, append(data, '\n'))
}

func (h *Host) lockOne(ctx context.Context, from origin, p *schema.Plugin, old Locked, named []string, upgrade bool) (Locked, error) {
	locked := Locked{Source: PublicSource(p), Version: p.Version, SHA256: map[string]string{}}
	if old.suits(p) && !upgrade {
		locked.Version = old.Version
	} else if isRange(p) {
		versions, err := from.versions(ctx)
		if locked.Version = newest(p.Version, versions); err != nil || locked.Version == "" {
			return locked, cmp.Or(err, fmt.Errorf("none of its %d tags is a version in %q", len(versions), p.Version))
		}
	}
	platforms := append([]string{Platform, "linux_amd64", "linux_arm64", "darwin_amd64", "darwin_arm64"}, named...)
	// A checksum that was locked is never taken anew for the same version: that is what would let an archive be swapped.
	if old.Source == locked.Source && old.Version == locked.Version {
		maps.Copy(locked.SHA256, old.SHA256)
		platforms = named
	}
	for _, platform := range platforms {
		if locked.SHA256[platform] != "" || locked.SHA256[anyPlatform] != "" {
			continue
		}
		sum, serves, err := from.checksum(ctx, h.CacheDir, locked.Version, platform)
		declared := p.SHA256[platform]
		if platform == Platform {
			declared = cmp.Or(declared, p.SHA256[""])
		}
		switch {
		case err != nil:
			return locked, err
		case sum == "" && slices.Contains(named, platform):
			return locked, fmt.Errorf("version %s has no archive for %s", locked.Version, platform)
		case sum != "" && declared != "" && declared != sum:
			return locked, &download.SumError{Got: sum, Want: declared}
		case sum != "":
			locked.SHA256[serves] = sum
		}
	}
	if len(locked.SHA256) == 0 {
		return locked, fmt.Errorf("%s has no archive of version %s for any platform", locked.Source, locked.Version)
	}
	return locked, nil
}
