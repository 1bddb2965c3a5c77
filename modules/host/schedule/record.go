package schedule

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/trueup-dev/trueup/modules"
)

const version = 1

// Schedule is an installed schedule. It is kept as a file in the state directory.
type Schedule struct {
	Format int    `json:"trueup_schedule"`
	Name   string `json:"name"`
	// Backend is "systemd" or "cron".
	Backend string           `json:"backend"`
	Every   modules.Duration `json:"every"`
	Argv    []string         `json:"argv"`
	// Env holds the variables that say where trueup's folders are.
	Env map[string]string `json:"env,omitempty"`
}

func recordsDir(stateDir string) string { return filepath.Join(stateDir, "schedules") }

// List gives the installed schedules. One that cannot be read costs only itself: the error names it, and the others are given all the same.
func List(stateDir string) ([]*Schedule, error) {
	entries, err := os.ReadDir(recordsDir(stateDir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var all []*Schedule
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".json" {
			continue
		}
		s, readErr := readRecord(filepath.Join(recordsDir(stateDir), entry.Name()))
		if readErr != nil {
			err = errors.Join(err, readErr)
			continue
		}
		all = append(all, s)
	}
	return all, err
}

func readRecord(path string) (*Schedule, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	return decodeRecord(path, data)
}

var errNewer = errors.New("from a newer trueup")

func decodeRecord(path string, data []byte) (*Schedule, error) {
	s := &Schedule{}
	err := json.Unmarshal(data, s)
	switch {
	case s.Format > version:
		return nil, fmt.Errorf("%s has format %d, %w", path, s.Format, errNewer)
	case err != nil || len(s.Argv) < 3 || s.Every <= 0:
		return nil, fmt.Errorf("%s is damaged; `trueup schedule install` with that --id writes it again", path)
	}
	return s, nil
}
