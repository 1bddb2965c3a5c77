package bundle

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/trueup-dev/trueup/modules/lib/download"
	"github.com/trueup-dev/trueup/modules/lib/durable"
	"github.com/trueup-dev/trueup/modules/lib/registry"
)

// A host keeps two versions of a tag: the last one that it has found valid, for an outage, and the last one that it has
// applied. The first is recorded before it runs and may yet be undone, so both are passed over once they have been.

// link is where a part of a kept version is pinned in the store.
func (v *Version) link(part string) string {
	return filepath.Join(v.home, "good", v.remote.ref.Identifier()+"@"+part)
}

// record is the file that holds the digest of the last valid version.
func (v *Version) record() string { return v.link("digest") }

// appliedRecord is the file that holds the digest of the last applied version.
func (v *Version) appliedRecord() string {
	return filepath.Join(v.memory.dir, v.remote.ref.Identifier()+"@applied")
}

// usable gives the digest in the first record that holds one which has not been undone, or "".
func (v *Version) usable(records ...string) (string, error) {
	for _, record := range records {
		digest, err := os.ReadFile(record)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
		if err == nil && !v.memory.hasUndone(string(digest)) {
			return string(digest), nil
		}
	}
	return "", nil
}

// lastGood loads the version for an outage.
func (v *Version) lastGood(ctx context.Context) error {
	digest, err := v.usable(v.record(), v.appliedRecord())
	if err != nil {
		return err
	}
	if digest == "" {
		return errors.New("this host has not run it before, or has undone it")
	}
	return v.load(ctx, digest, nil)
}

// UndoneError says that the reference names a version which this host has undone, and that no other can be run.
type UndoneError struct {
	Digest string
	// cause is why the last good version cannot be run, if there is one.
	cause error
}

func (e *UndoneError) Error() string {
	other := "has no last good bundle to run instead"
	if e.cause != nil {
		other = fmt.Sprintf("cannot run its last good bundle (%v)", e.cause)
	}
	return fmt.Sprintf("this host has undone %s, and %s; push another version, or run `trueup bundle retry` here", e.Digest, other)
}

// Unwrap lets an outage be told from a refusal.
func (e *UndoneError) Unwrap() error { return e.cause }

// loadInPlaceOf loads the version that the host had before one that it has undone.
func (v *Version) loadInPlaceOf(ctx context.Context, undone string, repository *registry.Repository) error {
	v.Undone = undone
	digest, err := v.usable(v.appliedRecord(), v.record())
	if digest != "" {
		err = v.load(ctx, digest, repository)
	}
	if digest == "" || err != nil {
		return &UndoneError{Digest: undone, cause: err}
	}
	return nil
}

// Keep makes this the last valid version of its tag, and shields it from `cache clean`.
func (v *Version) Keep(ctx context.Context) error {
	before, _ := os.ReadFile(v.record()) // There is none before the first good run.
	isCandidate := v.Outage == nil && !v.remote.Pinned() && !v.memory.hasUndone(v.Digest)
	if string(before) == v.Digest || !isCandidate {
		return nil
	}
	if _, err := os.Stat(v.appliedRecord()); err != nil && before != nil {
		// Version 0.1.0 did not record what it applied, so what it last found valid stands in for that.
		_ = v.adoptAsApplied(ctx, string(before)) // It may be gone, and a plan needs no right to write the state directory.
	}
	return v.keepAs(ctx, v.record(), "")
}

// adoptAsApplied is keepAsApplied for another version in the store. That is verified when it comes to be run.
func (v *Version) adoptAsApplied(ctx context.Context, digest string) error {
	other := &Version{remote: v.remote, host: v.host, memory: v.memory, home: v.home}
	if err := other.load(ctx, digest, nil); err != nil {
		return err
	}
	return other.keepAsApplied(ctx)
}

// keepAsApplied makes this the version to go back to if a later one is undone.
func (v *Version) keepAsApplied(ctx context.Context) error {
	before, _ := os.ReadFile(v.appliedRecord()) // There is none before the first apply.
	if string(before) == v.Digest || v.remote.Pinned() {
		return nil
	}
	if err := v.memory.makeFolder(); err != nil {
		return err
	}
	return v.keepAs(ctx, v.appliedRecord(), "applied-")
}

// keepAs pins the version with the links that have a prefix, and then writes its digest to a record.
func (v *Version) keepAs(ctx context.Context, record, prefix string) error {
	lock, err := lockFile(ctx, v.home, "good.lock")
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := pin(v.manifestEntry, v.link(prefix+"manifest")); err != nil {
		return err
	}
	if err := pin(v.archiveEntry, v.link(prefix+"archive")); err != nil {
		return err
	}
	return durable.WriteFile(record, 0o600, []byte(v.Digest))
}

// pin points a link at an entry's content, which keeps the entry in the store.
func pin(entry *download.Entry, link string) error {
	_ = os.Remove(link) // If it stays, the next line fails.
	return errors.Join(os.Symlink(entry.Path("content"), link), entry.Pin(link))
}
