// Package scheduled keeps what scheduled runs share: the pause, and each schedule's last outcome.
// They lie beside the records of the kind that installs a schedule.
package scheduled

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/durable"
)

const version = 1

// Outcome is how a schedule's last run went.
type Outcome struct {
	Time      time.Time `json:"time"`
	Succeeded bool      `json:"succeeded"`
	Headline  string    `json:"headline"`
	// Bundle is the one that it ran, if its state is one.
	Bundle *report.Bundle `json:"bundle,omitzero"`
}

// Pause holds every schedule back until a time.
type Pause struct {
	Format int       `json:"trueup_pause"`
	Until  time.Time `json:"until"`
	Reason string    `json:"reason"`
}

func (p Pause) String() string {
	return strings.TrimSuffix("paused until "+p.Until.Local().Format(time.DateTime)+": "+p.Reason, ": ")
}

func path(stateDir, name string) string { return filepath.Join(stateDir, "schedules", name) }

// read gives nil if there is no such file.
func read[T any](path string) (*T, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	value := new(T)
	if err := json.Unmarshal(data, value); err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	return value, nil
}

func write[T any](path string, value T) error {
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), durable.WriteFile(path, 0o600, modules.JSON(value)))
}

// Record keeps the outcome of a scheduled run, in place of the one before.
func Record(stateDir, name string, doc *report.Document) error {
	if filepath.Base(name) != name {
		return fmt.Errorf("%q cannot name a schedule", name)
	}
	outcome := Outcome{
		Time:      time.Now().UTC().Truncate(time.Second),
		Succeeded: doc.Succeeded(),
		Headline:  doc.Headline(),
		Bundle:    doc.Bundle,
	}
	return write(path(stateDir, name+".last"), outcome)
}

// Last is the outcome of a schedule's last run, or nil.
func Last(stateDir, name string) (*Outcome, error) {
	return read[Outcome](path(stateDir, name+".last"))
}

// Paused says why scheduled runs are to do nothing now, if they are.
// A pause that cannot be read has no known end, so it holds nothing back, and gives an error to report.
func Paused(stateDir string) (string, error) {
	file := path(stateDir, "pause")
	pause, err := read[Pause](file)
	if pause != nil && pause.Until.IsZero() {
		err = fmt.Errorf("%s does not say when it ends", file)
	}
	switch {
	case err != nil:
		return "", fmt.Errorf("a damaged pause is ignored: %w; `trueup schedule pause` replaces it, and `resume` removes it", err)
	case pause == nil || time.Now().After(pause.Until):
		return "", nil
	}
	return pause.String(), nil
}

// SetPause pauses every schedule.
func SetPause(stateDir string, length time.Duration, reason string) (Pause, error) {
	pause := Pause{Format: version, Until: time.Now().Add(length).UTC(), Reason: reason}
	return pause, write(path(stateDir, "pause"), pause)
}

// Resume ends a pause.
func Resume(stateDir string) error {
	if err := os.Remove(path(stateDir, "pause")); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
