package plugin

import (
	"bytes"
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
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	if err := lock.decode(data); err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	return lock, nil
}

func (l *Lock) decode(data []byte) error {
	err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\uFEFF")), l)
	// A newer format need not fit Lock, so its number counts for more than the error.
	if err != nil && l.Format <= lockVersion {
		return err
	}
	if l.Format != lockVersion {
		return fmt.Errorf("it has format %d, and this trueup reads %d", l.Format, lockVersion)
	}
	return nil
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
	if l.Source != PublicSource(p) {
		return false
	}
	if l.Version == p.Version {
		return true
	}
	return isRange(p) && newest(p.Version, []string{l.Version}) != ""
}

// newest is the highest of some versions that is in a range, if any is.
func newest(wanted string, versions []string) string {
	constraint, err := semver.NewConstraint(wanted)
	if err != nil {
		return ""
	}
	var best *semver.Version
	for _, text := range versions {
		v, err := semver.NewVersion(text)
		// A tag such as 1.2 moves with each patch release.
		exact := strings.Count(text, ".") >= 2
		if err != nil || !exact || !constraint.Check(v) {
			continue
		}
		if best == nil || v.GreaterThan(best) {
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
	before, err = ReadLock(doc)
	if err != nil {
		return nil, nil, err
	}
	after = &Lock{Format: lockVersion, Plugins: map[string]Locked{}}
	for _, name := range slices.Sorted(maps.Keys(doc.Plugins)) {
		p := doc.Plugins[name]
		if p.Source == "" {
			continue
		}
		locked, err := h.lockOne(ctx, h.originOf(doc, p), p, before.Plugins[name], platforms, upgrade(name))
		if err != nil {
			return nil, nil, p.Problem(err)
		}
		after.Plugins[name] = locked
	}
	data := modules.JSON(after)
	_ = data.Indent(jsontext.WithIndent("  ")) // The JSON has just been encoded, so it is valid.
	return before, after, durable.WriteFile(filepath.Join(doc.Dir, schema.LockName), 0o644, append(data, '\n'))
}

// chooseVersion gives the version to lock. It asks the origin only for a range whose locked version does not stay.
func chooseVersion(ctx context.Context, from origin, p *schema.Plugin, old Locked, upgrade bool) (string, error) {
	if old.suits(p) && !upgrade {
		return old.Version, nil
	}
	if !isRange(p) {
		return p.Version, nil
	}
	versions, err := from.versions(ctx)
	if err != nil {
		return "", err
	}
	version := newest(p.Version, versions)
	if version == "" {
		return "", fmt.Errorf("none of its %d tags is a version in %q", len(versions), p.Version)
	}
	return version, nil
}

// lockOne gives a plugin's entry of the lock file. Each of the named platforms must have an archive.
func (h *Host) lockOne(ctx context.Context, from origin, p *schema.Plugin, old Locked, named []string, upgrade bool) (Locked, error) {
	version, err := chooseVersion(ctx, from, p, old, upgrade)
	if err != nil {
		return Locked{}, err
	}
	locked := Locked{Source: PublicSource(p), Version: version, SHA256: map[string]string{}}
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
		if err != nil {
			return locked, err
		}
		declared := p.SHA256[platform]
		if platform == Platform {
			declared = cmp.Or(declared, p.SHA256[""])
		}
		switch {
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
