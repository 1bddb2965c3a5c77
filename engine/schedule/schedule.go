// Package schedule runs a state again and again: it describes the timer or the
// cron entry as a state of its own, and keeps the pause and each schedule's last outcome.
package schedule

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/durable"
)

const version = 1

// Schedule is an installed schedule. Its file is the only one here that outlasts a run, so it has the version.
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

// CheckName refuses a name that could not be part of a unit's or a cron file's.
func CheckName(name string) error {
	if !regexp.MustCompile(`^[A-Za-z0-9][\w-]{0,63}$`).MatchString(name) {
		return fmt.Errorf("%q cannot name a schedule; use letters, digits, - and _", name)
	}
	return nil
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

// List gives the installed schedules. One that cannot be read costs only itself: the error names it, and the others are given all the same.
func List(stateDir string) ([]*Schedule, error) {
	entries, err := os.ReadDir(path(stateDir, ""))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var all []*Schedule
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".json" {
			continue
		}
		s, readErr := readSchedule(path(stateDir, entry.Name()))
		if readErr != nil {
			err = errors.Join(err, readErr)
			continue
		}
		all = append(all, s)
	}
	return all, err
}

func readSchedule(path string) (*Schedule, error) {
	const remedy = "`trueup schedule install` with that --id writes it again"
	s, err := read[Schedule](path)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w; %s", err, remedy)
	case s != nil && s.Format > version:
		return nil, fmt.Errorf("%s has format %d, from a newer trueup", path, s.Format)
	case s == nil || len(s.Argv) < 3 || s.Every <= 0:
		return nil, fmt.Errorf("%s is damaged; %s", path, remedy)
	}
	return s, nil
}

// Record keeps the outcome of a scheduled run, in place of the one before.
func Record(stateDir, name string, doc *report.Document) error {
	if err := CheckName(name); err != nil {
		return err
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
func (s *Schedule) Last(stateDir string) (*Outcome, error) {
	return read[Outcome](path(stateDir, s.Name+".last"))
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
