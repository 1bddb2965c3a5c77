package hostfs

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/durable"
)

const backupVersion = 1

// Saved is one operation in a run's backup. The folder holds them as the lines
// of the file "changes", beside a file for each old content.
type Saved struct {
	Format   int    `json:"trueup_backup"`
	Resource string `json:"resource,omitempty"`
	Path     string `json:"path,omitempty"`
	// Old has its attributes, and its Content if a copy was kept. New has only the checksum of what was written.
	Old *Node `json:"old,omitempty"`
	New *Node `json:"new,omitempty"`
	// Lost is set if the old content went, and no copy was kept.
	Lost bool `json:"lost,omitzero"`
	// Staging, in a line that is no operation, lists paths that are about to get temporary files beside them.
	Staging []string `json:"staging,omitempty"`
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

func (c *Commit) record(record Saved, path string) error {
	log, err := c.backupLog()
	if err == nil {
		var line []byte
		if line, err = json.Marshal(record); err == nil {
			_, err = log.Write(durable.AppendRecord(nil, line))
		}
	}
	return backupError(path, err)
}

func backupError(path string, err error) error {
	if err != nil {
		return fmt.Errorf("cannot keep a backup of %s, so it is left as it is: %w", path, err)
	}
	return nil
}

// RemoveLeftovers removes the temporary files of the killed run that has this backup. What stays is harmless.
func RemoveLeftovers(backupDir string) {
	saved, _ := ReadBackup(backupDir)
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
	record := Saved{Format: backupVersion, Resource: change.Resource, Path: op.Path, Old: op.Old, New: op.New, Lost: op.NoCopy}
	if file := change.staged[op.Path]; file != nil {
		record.New = new(*op.New)
		record.New.Content = &content.Content{SHA256: file.sum}
	}
	_, err := c.backupLog()
	if err == nil && op.Destroys() && !op.NoCopy && op.Old.Type != Link {
		record.Old = new(*op.Old)
		err = inDir(op.Path, func(dir int, name string) error { return c.copyOld(ctx, dir, name, op.Path, record.Old) })
	}
	if err != nil {
		return backupError(op.Path, err)
	}
	return c.record(record, op.Path)
}

func (c *Commit) backupLog() (*os.File, error) {
	c.backupOnce.Do(func() {
		if c.backupErr = os.MkdirAll(c.BackupDir, 0o700); c.backupErr != nil {
			return
		}
		path := filepath.Join(c.BackupDir, "changes")
		c.backup, c.backupErr = os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
		for ; c.backupErr == nil && len(path) >= len(filepath.Dir(c.BackupDir)); path = filepath.Dir(path) {
			c.backupErr = c.mark(path, int(c.backup.Fd()))
		}
	})
	return c.backup, c.backupErr
}

// Close releases the backup. Sync has made it durable, or reported that it could not.
func (c *Commit) Close() {
	if c.backup != nil {
		_ = c.backup.Close()
	}
}

// copyOld gives a node the attributes of what is at name, and for a file a copy of its bytes.
func (c *Commit) copyOld(ctx context.Context, dir int, name, path string, old *Node) error {
	source, err := openAt(dir, name, unix.O_RDONLY)
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ELOOP) {
		return ErrStale
	} else if err != nil {
		return err
	}
	defer source.Close()
	if old.Attributes, err = attributes(int(source.Fd())); err != nil || old.Type != File {
		return err
	}
	if old.Torn {
		if source, err = os.Open(rescuePath(c.RescueDir, path, old)); err != nil {
			return err
		}
		defer source.Close()
	}
	kept, err := os.CreateTemp(c.BackupDir, "content-")
	if err != nil {
		return err
	}
	old.Content = &content.Content{File: filepath.Base(kept.Name())}
	old.Content.SHA256, old.Content.Size, err = content.Hash(ctx, io.TeeReader(source, kept))
	if err = errors.Join(err, c.mark(kept.Name(), int(kept.Fd())), kept.Close()); err != nil {
		return errors.Join(err, os.Remove(kept.Name()))
	}
	return nil
}

// ReadBackup lists the operations of a run, in order. Some may not have been carried out.
func ReadBackup(dir string) ([]Saved, error) {
	all, err := durable.ReadRecords[Saved](filepath.Join(dir, "changes"))
	for _, record := range all {
		if record.Format != backupVersion {
			return nil, fmt.Errorf("the backup in %s has format %d, from a newer trueup", dir, record.Format)
		}
		if record.Old != nil && record.Old.Content != nil {
			record.Old.Content.File = filepath.Join(dir, record.Old.Content.File)
		}
	}
	return all, err
}

// History is what one run did to one path: what it found, and each state that it may have left.
type History struct {
	Path   string  `json:"path"`
	Before *Node   `json:"before"`
	After  []*Node `json:"after"`
	Lost   bool    `json:"lost,omitzero"`
	// Resources are those that changed it.
	Resources []string `json:"resources"`
}

// Histories gathers operations by path.
func Histories(saved []Saved) []*History {
	var all []*History
	byPath := map[string]*History{}
	for _, s := range saved {
		if s.Staging != nil {
			continue
		}
		h := byPath[s.Path]
		if h == nil {
			h = &History{Path: s.Path, Before: s.Old}
			byPath[s.Path], all = h, append(all, h)
		} else if last := h.After[len(h.After)-1]; s.New != nil && s.New.Content == nil && last != nil {
			s.New.Content = last.Content
		}
		// The first operation may have changed only the mode, and a later one the bytes.
		if h.Before != nil && h.Before.Content == nil && !h.Lost && s.Old != nil {
			h.Before.Content, h.Before.Attributes, h.Lost = s.Old.Content, s.Old.Attributes, s.Lost
		}
		h.After, h.Resources = append(h.After, s.New), append(h.Resources, s.Resource)
	}
	return all
}
