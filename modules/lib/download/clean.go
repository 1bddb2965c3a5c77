package download

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Listed is an entry, as a listing shows it.
type Listed struct {
	SHA256 string    `json:"sha256"`
	Label  string    `json:"label"`
	Bytes  int64     `json:"bytes"`
	Used   time.Time `json:"used"`
	// Linked is set if a link elsewhere leads into it.
	Linked bool `json:"linked"`
}

// List gives the entries of the store, the least recently used first.
func List(cacheDir string) ([]Listed, error) {
	dirs, err := os.ReadDir(storeDir(cacheDir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var all []Listed
	for _, dir := range dirs {
		info, err := dir.Info()
		if err != nil || len(dir.Name()) != 64 {
			continue // A cleaning has taken it.
		}
		e := &Entry{Dir: filepath.Join(storeDir(cacheDir), dir.Name())}
		label, _ := os.ReadFile(e.Path("label")) // It may have none.
		all = append(all, Listed{
			SHA256: dir.Name(),
			Label:  string(label),
			Bytes:  e.size(),
			Used:   info.ModTime(),
			Linked: e.pinned(),
		})
	}
	slices.SortFunc(all, func(a, b Listed) int { return a.Used.Compare(b.Used) })
	return all, err
}

// size adds up the entry's files. What goes meanwhile counts as nothing.
func (e *Entry) size() (bytes int64) {
	_ = filepath.Walk(e.Dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() {
			bytes += info.Size()
		}
		return nil
	})
	return bytes
}

// Clean removes the entries that were last used longer ago than age, and that no process has open and no link leads into.
func Clean(cacheDir string, age time.Duration) (removed, spared []Listed, err error) {
	all, err := List(cacheDir)
	for _, listed := range all {
		if time.Since(listed.Used) < age {
			continue
		}
		e := &Entry{Dir: filepath.Join(storeDir(cacheDir), listed.SHA256)}
		gone, removeErr := e.remove(age)
		if err = errors.Join(err, removeErr); gone {
			removed = append(removed, listed)
		} else {
			spared = append(spared, listed)
		}
	}
	return removed, spared, errors.Join(err, emptyTrash(cacheDir))
}

func emptyTrash(cacheDir string) (err error) {
	dirs, _ := os.ReadDir(storeDir(cacheDir)) // There may be no store.
	for _, dir := range dirs {
		if strings.Contains(dir.Name(), ".trash") {
			err = errors.Join(err, os.RemoveAll(filepath.Join(storeDir(cacheDir), dir.Name())))
		}
	}
	return err
}

// remove takes an entry away in one step, by renaming it, if nothing uses it.
func (e *Entry) remove(age time.Duration) (bool, error) {
	dir, err := os.Open(e.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return true, nil
	}
	if err != nil {
		return false, err
	}
	defer dir.Close()
	lockErr := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	free := lockErr == nil && e.isStill(dir)
	info, err := dir.Stat()
	if err != nil {
		return false, err
	}
	if !free || time.Since(info.ModTime()) < age || e.pinned() {
		return false, nil
	}
	err = os.Rename(e.Dir, e.Dir+time.Now().Format(".trash.150405.000000000"))
	return err == nil, err
}
