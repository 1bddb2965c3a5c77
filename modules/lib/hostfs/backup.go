package hostfs

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/durable"
)

// backupVersion 2 has withdrawals, links in place of large copies, one copy of a file however often it changes,
// changes by several resources, and names that are not UTF-8.
const backupVersion = 2

// ChangesFile is the name of a backup's list of operations.
const ChangesFile = "changes"

// Saved is one operation in a run's backup. The folder holds them as the lines
// of the file "changes", beside a file for each old content.
type Saved struct {
	Format   int    `json:"trueup_backup"`
	Resource string `json:"resource,omitempty"`
	// With are the other resources, if several have made the change together.
	With []string `json:"with,omitempty"`
	Path string   `json:"path,omitempty"`
	// Old has its attributes, and its Content if that was kept: a copy with its checksum, or a link with none.
	// What the same run has written is not kept, and has only its checksum.
	// New has only the checksum of what was written.
	Old *Node `json:"old,omitempty"`
	New *Node `json:"new,omitempty"`
	// Lost is set if the old content went, and no copy was kept.
	Lost bool `json:"lost,omitzero"`
	// Staging, in a line that is no operation, lists paths that are about to get temporary files beside them.
	Staging []string `json:"staging,omitempty"`
	// Withdrawn, in a line that is no operation, says that the last one on Path was not carried out.
	Withdrawn bool `json:"withdrawn,omitzero"`
}

// announce records where a change will stage, for RemoveLeftovers.
func (c *Commit) announce(change *Change) error {
	record := Saved{Format: backupVersion}
	for _, op := range change.Ops {
		if op.New != nil {
			record.Staging = append(record.Staging, op.Path)
		}
	}
	if c.BackupDir == "" || record.Staging == nil {
		return nil
	}
	return c.record(record, record.Staging[0])
}

// record appends a line to the backup. Its error names path.
func (c *Commit) record(record Saved, path string) error {
	log, err := c.backupLog()
	if err != nil {
		return backupError(path, err)
	}
	if _, err := log.Write(durable.AppendRecord(nil, record)); err != nil {
		return backupError(path, err)
	}
	return backupError(path, c.mark(log.Name(), int(log.Fd())))
}

// withdraw takes back the records of a change's operations that were not carried out.
func (c *Commit) withdraw(change *Change) error {
	for path := range change.undone {
		if err := c.record(Saved{Format: backupVersion, Path: path, Withdrawn: true}, path); err != nil {
			return err
		}
	}
	return nil
}

func backupError(path string, err error) error {
	if err != nil {
		return fmt.Errorf("cannot keep a backup of %s, so it is left as it is: %w", path, err)
	}
	return nil
}

// RemoveLeftovers removes the temporary files of the killed run that has this backup. What stays is harmless.
func RemoveLeftovers(backupDir string) {
	saved, _, _ := durable.ReadRecords[Saved](filepath.Join(backupDir, ChangesFile))
	for _, record := range saved {
		for _, path := range record.Staging {
			_ = inDir(durable.TempName(path), func(dir int, name string) error {
				return errors.Join(unix.Unlinkat(dir, name, 0), unix.Unlinkat(dir, name, unix.AT_REMOVEDIR))
			})
		}
	}
}

// save records an operation before it is carried out, with a copy of what it destroys.
func (c *Commit) save(ctx context.Context, change *Change, op Op) error {
	if c.BackupDir == "" {
		return nil
	}
	record := Saved{
		Format:   backupVersion,
		Resource: change.Resource,
		With:     change.With,
		Path:     op.Path,
		Old:      op.Old,
		New:      op.New,
		Lost:     op.Destroys() && op.Old.Type == Special,
	}
	file := change.staged[op.Path]
	if file != nil {
		record.New = new(*op.New)
		record.New.Content = &content.Content{SHA256: file.sum}
	}
	if _, err := c.backupLog(); err != nil {
		return backupError(op.Path, err)
	}
	keepable := op.Old.Is(File) || op.Old.Is(Dir)
	if op.Destroys() && keepable {
		record.Old = new(*op.Old)
		err := inDir(op.Path, func(dir int, name string) error { return c.keepOld(ctx, dir, name, op, record.Old) })
		if err != nil {
			return backupError(op.Path, err)
		}
	}
	change.undone[op.Path] = true
	return c.record(record, op.Path)
}

// backupLog gives the backup's list of operations, and makes the backup's folder at the first call.
func (c *Commit) backupLog() (*os.File, error) {
	c.backupOnce.Do(func() { c.backupErr = c.openBackup() })
	return c.backup, c.backupErr
}

func (c *Commit) openBackup() error {
	if err := os.MkdirAll(c.BackupDir, 0o700); err != nil {
		return err
	}
	path := filepath.Join(c.BackupDir, ChangesFile)
	log, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	c.backup = log
	if c.Earlier != nil && c.Earlier.listIsDurable.Load() {
		return nil
	}
	// The file is found after a crash only if the names that lead to it are durable too.
	dir := filepath.Dir(path)
	for _, made := range []string{path, dir, filepath.Dir(dir)} {
		if err := c.mark(made, int(log.Fd())); err != nil {
			return err
		}
	}
	return nil
}

// Close releases the backup. Sync has made it durable, or reported that it could not.
func (c *Commit) Close() {
	if c.backup != nil {
		_ = c.backup.Close()
	}
}

// keepOld gives a node the attributes of what is at name, and for a file its bytes.
func (c *Commit) keepOld(ctx context.Context, dir int, name string, op Op, old *Node) error {
	source, err := openAt(dir, name, unix.O_RDONLY)
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ELOOP) {
		return ErrStale
	}
	if err != nil {
		return err
	}
	defer source.Close()
	old.Attributes, err = attributes(int(source.Fd()))
	if err != nil || old.Type != File {
		return err
	}
	if old.Torn {
		source, err = os.Open(rescuePath(c.RescueDir, op.Path, old))
		if err != nil {
			return err
		}
		defer source.Close()
	}
	isOwn, err := c.Earlier.hasWritten(ctx, op.Path, source, old)
	if isOwn || err != nil {
		return err
	}
	// A file that has another name could still be changed by that.
	if op.KeepByLink && !old.Torn && old.Links <= 1 {
		kept := "linked-" + rand.Text()
		// A link cannot cross a mount, and some file systems have none. The file is then copied.
		if err := unix.Linkat(dir, name, unix.AT_FDCWD, filepath.Join(c.BackupDir, kept), 0); err == nil {
			old.Content = &content.Content{File: kept, Size: old.Size}
			return c.mark(c.BackupDir, int(source.Fd()))
		}
	}
	old.Content, err = c.keepCopy(ctx, source)
	return err
}

func (c *Commit) keepCopy(ctx context.Context, source io.Reader) (*content.Content, error) {
	file, err := os.CreateTemp(c.BackupDir, "content-")
	if err != nil {
		return nil, err
	}
	kept := &content.Content{File: filepath.Base(file.Name())}
	kept.SHA256, kept.Size, err = content.Hash(ctx, io.TeeReader(source, file))
	err = errors.Join(err, c.mark(file.Name(), int(file.Fd())), c.mark(c.BackupDir, int(file.Fd())), file.Close())
	if err != nil {
		return nil, errors.Join(err, os.Remove(file.Name()))
	}
	return kept, nil
}
