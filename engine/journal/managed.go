package journal

import (
	"bufio"
	"crypto/sha256"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// managedVersion 2 adds Created.Vars.
const managedVersion = 2

// Managed is what one state declares, and what it has created. It is a file
// of its own, since it is as large as the state and most runs need only its first line.
type Managed struct {
	log
	header   managedHeader
	declared []string
	created  map[string]*Created
	loaded   bool
}

type managedHeader struct {
	Format int    `json:"trueup_inventory"`
	State  string `json:"state"`
	// Settled is a digest of the declarations, if they are all that the state has created.
	Settled string `json:"settled,omitempty"`
}

// Created is an object that a state made, with what it takes to remove it.
type Created struct {
	Key  string `json:"key"`
	Kind string `json:"kind,omitempty"`
	// Identity is the fields that say which object it is.
	Identity jsontext.Value `json:"identity,omitzero"`
	// Filled is set if others write what it holds.
	Filled bool `json:"filled,omitzero"`
	// ID, File, Position and After tell how it was last declared. File is
	// set for an included one, and After holds the objects of its prerequisites.
	ID       string   `json:"id,omitempty"`
	File     string   `json:"file,omitempty"`
	Position int      `json:"position,omitzero"`
	After    []string `json:"after,omitempty"`
	// OfSeveral is set if the state was a folder, or several files. File is then set too.
	OfSeveral bool `json:"of_several,omitzero"`
	// Watchers are the resources that its changes triggered.
	Watchers []Watcher `json:"watchers,omitempty"`
	// VarFiles, Vars and Endpoints are those of the run that last declared it. Vars holds a digest of each --var.
	Vars      map[string]string `json:"vars,omitempty"`
	VarFiles  string            `json:"var_files,omitempty"`
	Endpoints string            `json:"endpoints,omitempty"`
	// Host is what a controller called this machine in that run.
	Host string `json:"host,omitempty"`
}

// Watcher is a resource that watches an object, and the action that it asks for.
type Watcher struct {
	ID     string `json:"id"`
	Action string `json:"action,omitempty"`
}

type managedRecord struct {
	Declared []string `json:"declared,omitempty"`
	Created  *Created `json:"created,omitempty"`
	Drop     string   `json:"drop,omitempty"`
}

func managedAt(path, state string) *Managed {
	m := &Managed{header: managedHeader{Format: managedVersion, State: state}, created: map[string]*Created{}}
	m.log = log{path: path, snapshot: m.snapshot}
	return m
}

// OpenManaged prepares the list of a state. It reads nothing yet.
func OpenManaged(dir, state string) *Managed {
	sum := sha256.Sum256([]byte(state))
	return managedAt(filepath.Join(dir, "states", fmt.Sprintf("%x", sum[:12])), state)
}

// IsSettled reports whether the declarations with this digest are the last that were recorded, and cover all that was created.
func (m *Managed) IsSettled(digest string) bool {
	f, err := os.Open(m.path)
	if err != nil {
		return false
	}
	defer f.Close()
	var h managedHeader
	first, _ := bufio.NewReader(f).ReadBytes('\n') // Load reports a fault
	return json.Unmarshal(first, &h) == nil && h.Format == managedVersion && h.Settled == digest
}

// Load reads the list, once.
func (m *Managed) Load() error {
	if m.loaded {
		return nil
	}
	err := replay(m.path, func(line []byte) error {
		var h managedHeader
		err := json.Unmarshal(line, &h)
		m.header.State = h.State
		m.header.Settled = h.Settled
		return checkFormat(err, h.Format, managedVersion)
	}, func(r managedRecord) bool {
		m.apply(r)
		return true
	})
	if errors.Is(err, errNewer) {
		return fmt.Errorf("cannot read %s: %w", m.path, err)
	}
	if err != nil {
		return fmt.Errorf("cannot read %s: %w. It lists what a state has created, so nothing was done. "+
			"Restore it, or move it away; those objects are then never pruned", m.path, err)
	}
	m.loaded = true
	return nil
}

func (m *Managed) apply(r managedRecord) {
	switch {
	case r.Created != nil:
		m.created[r.Created.Key] = r.Created
	case r.Drop != "":
		delete(m.created, r.Drop)
	default:
		m.declared = r.Declared
	}
}

func (m *Managed) change(r managedRecord) {
	m.apply(r)
	m.unwritten = append(m.unwritten, lineOf(r)...)
}

func (m *Managed) snapshot(final bool, line func([]byte)) {
	header := m.header
	if !final {
		header.Settled = ""
	}
	line(lineOf(header))
	line(lineOf(managedRecord{Declared: m.declared}))
	for _, created := range m.All() {
		line(lineOf(managedRecord{Created: created}))
	}
}

// All lists what the state has created, by key.
func (m *Managed) All() []*Created {
	return slices.SortedFunc(maps.Values(m.created), func(a, b *Created) int { return strings.Compare(a.Key, b.Key) })
}

// Has reports whether the state created an object.
func (m *Managed) Has(key string) bool { return m.created[key] != nil }

// Add records that the state creates an object, or how it declares it now.
func (m *Managed) Add(c *Created) {
	old := m.created[c.Key]
	if old == nil || string(lineOf(old)) != string(lineOf(c)) {
		m.change(managedRecord{Created: c})
	}
}

// Drop records that an object is gone, or is no longer the state's.
func (m *Managed) Drop(key string) {
	if m.Has(key) {
		m.change(managedRecord{Drop: key})
	}
}

// Declare records the keys that the state declares, and their digest if they cover all that it has created.
func (m *Managed) Declare(keys []string, settled string) {
	if !slices.Equal(keys, m.declared) || settled != m.header.Settled {
		m.header.Settled = settled
		m.change(managedRecord{Declared: keys})
	}
}

// Others gives the keys that the other states declare, with the name of one
// such state for each. A state that is named after files that are gone does not count.
func (m *Managed) Others() (map[string]string, error) {
	entries, err := os.ReadDir(filepath.Dir(m.path))
	if os.IsNotExist(err) {
		return nil, nil
	}
	declared := map[string]string{}
	for _, entry := range entries {
		other := managedAt(filepath.Join(filepath.Dir(m.path), entry.Name()), "")
		if other.path == m.path || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		if err := other.Load(); err != nil {
			return nil, err
		}
		if !other.abandoned() {
			for _, key := range other.declared {
				declared[key] = other.header.State
			}
		}
	}
	return declared, err
}

func (m *Managed) abandoned() bool {
	path, _, _ := strings.Cut(m.header.State, ",")
	_, err := os.Stat(strings.TrimSuffix(path, "/-"))
	return filepath.IsAbs(path) && os.IsNotExist(err)
}

// Tidy removes the lists of states that are named after files that are gone, such as old checkouts.
func (m *Managed) Tidy() {
	paths, _ := filepath.Glob(filepath.Join(filepath.Dir(m.path), "[0-9a-f]*")) // the pattern is valid
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil || time.Since(info.ModTime()) <= maxAge {
			continue
		}
		other := managedAt(path, "")
		if other.Load() == nil && other.abandoned() {
			_ = os.Remove(path) // the next run tries again
		}
	}
}
