package cache

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// Scratch is a private folder for files that may hold secrets. What a killed process leaves, the next one removes.
type Scratch struct {
	Dir  string
	held *os.File
}

// NewScratch makes one in the cache folder.
func NewScratch(cacheDir string) (*Scratch, error) {
	parent := filepath.Join(cacheDir, "terraform", "scratch")
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return nil, fmt.Errorf("cannot use the cache (TRUEUP_CACHE_DIR moves it): %w", err)
	}
	// Nobody sweeps between the making of a folder and its locking.
	gate, err := lockFolder(parent, syscall.LOCK_EX)
	if err != nil {
		return nil, err
	}
	defer gate.Close()
	entries, _ := gate.ReadDir(0) // If it cannot be read, sweeping can wait.
	for _, entry := range entries {
		// A folder that can be locked has no owner any more.
		held, err := lockFolder(filepath.Join(parent, entry.Name()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			abandoned := &Scratch{Dir: held.Name(), held: held}
			_ = abandoned.Close()
		}
	}
	dir, err := os.MkdirTemp(parent, "")
	if err != nil {
		return nil, err
	}
	held, err := lockFolder(dir, syscall.LOCK_EX)
	if err != nil {
		return nil, err
	}
	return &Scratch{Dir: dir, held: held}, nil
}

func lockFolder(path string, how int) (*os.File, error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(dir.Fd()), how); err != nil {
		return nil, errors.Join(err, dir.Close())
	}
	return dir, nil
}

// Write makes a file that only this user can read, and gives its path.
func (s *Scratch) Write(name string, data []byte) (string, error) {
	path := filepath.Join(s.Dir, name)
	return path, os.WriteFile(path, data, 0o600)
}

// Close removes the folder.
func (s *Scratch) Close() error { return errors.Join(os.RemoveAll(s.Dir), s.held.Close()) }
