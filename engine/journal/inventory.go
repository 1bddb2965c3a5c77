package journal

import (
	"bufio"
	"crypto/sha256"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// inventoryVersion 2 adds Created.Vars.
const inventoryVersion = 2

// Inventory is what one state declares, and what it has created. It is a file
// of its own, since it is as large as the state and most runs need only its first line.
type Inventory struct {
	log
	header   inventoryHeader
	declared []string
	created  map[string]*Created
	loaded   bool
}

type inventoryHeader struct {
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
}

// Watcher is a resource that watches an object, and the action that it asks for.
type Watcher struct {
	ID     string `json:"id"`
	Action string `json:"action,omitempty"`
}

type inventoryRecord struct {
	Declared []string `json:"declared,omitempty"`
	Created  *Created `json:"created,omitempty"`
	Drop     string   `json:"drop,omitempty"`
}

func inventoryAt(path, state string) *Inventory {
	v := &Inventory{header: inventoryHeader{Format: inventoryVersion, State: state}, created: map[string]*Created{}}
	v.log = log{path: path, snapshot: v.snapshot}
	return v
}

// OpenInventory prepares the inventory of a state. It reads nothing yet.
func OpenInventory(dir, state string) *Inventory {
	sum := sha256.Sum256([]byte(state))
	return inventoryAt(filepath.Join(dir, "states", fmt.Sprintf("%x", sum[:12])), state)
}

// IsSettled reports whether the declarations with this digest are the last that were recorded, and cover all that was created.
func (v *Inventory) IsSettled(digest string) bool {
	f, err := os.Open(v.path)
	if err != nil {
		return false
	}
	defer f.Close()
	var h inventoryHeader
	first, _ := bufio.NewReader(f).ReadBytes('\n') // Load reports a fault
	return json.Unmarshal(first, &h) == nil && h.Format == inventoryVersion && h.Settled == digest
}

// Load reads the inventory, once.
func (v *Inventory) Load() error {
	if v.loaded {
		return nil
	}
	err := replay(v.path, func(line []byte) error {
		var h inventoryHeader
		err := json.Unmarshal(line, &h)
		v.header.State, v.header.Settled = h.State, h.Settled
		return checkFormat(err, h.Format, inventoryVersion)
	}, func(r inventoryRecord) bool {
		v.apply(r)
		return true
	})
	if v.loaded = err == nil; err != nil {
		return fmt.Errorf("cannot read %s: %w. It lists what a state has created, so nothing was done. "+
			"Restore it, or move it away; those objects are then never pruned", v.path, err)
	}
	return nil
}

func (v *Inventory) apply(r inventoryRecord) {
	switch {
	case r.Created != nil:
		v.created[r.Created.Key] = r.Created
	case r.Drop != "":
		delete(v.created, r.Drop)
	default:
		v.declared = r.Declared
	}
}

func (v *Inventory) change(r inventoryRecord) {
	v.apply(r)
	v.unwritten = append(v.unwritten, lineOf(r)...)
}

func (v *Inventory) snapshot(final bool, line func([]byte)) {
	header := v.header
	if !final {
		header.Settled = ""
	}
	line(lineOf(header))
	line(lineOf(inventoryRecord{Declared: v.declared}))
	for _, created := range v.All() {
		line(lineOf(inventoryRecord{Created: created}))
	}
}

// All lists what the state has created, by key.
func (v *Inventory) All() []*Created {
	return slices.SortedFunc(maps.Values(v.created), func(a, b *Created) int { return strings.Compare(a.Key, b.Key) })
}

// Has reports whether the state created an object.
func (v *Inventory) Has(key string) bool { return v.created[key] != nil }

// Add records that the state creates an object, or how it declares it now.
func (v *Inventory) Add(c *Created) {
	if old := v.created[c.Key]; old == nil || string(lineOf(old)) != string(lineOf(c)) {
		v.change(inventoryRecord{Created: c})
	}
}

// Drop records that an object is gone, or is no longer the state's.
func (v *Inventory) Drop(key string) {
	if v.Has(key) {
		v.change(inventoryRecord{Drop: key})
	}
}

// Declare records the keys that the state declares, and their digest if they cover all that it has created.
func (v *Inventory) Declare(keys []string, settled string) {
	if !slices.Equal(keys, v.declared) || settled != v.header.Settled {
		v.header.Settled = settled
		v.change(inventoryRecord{Declared: keys})
	}
}

// Others gives the keys that the other states declare, with the name of one
// such state for each. A state that is named after files that are gone does not count.
func (v *Inventory) Others() (map[string]string, error) {
	entries, err := os.ReadDir(filepath.Dir(v.path))
	if os.IsNotExist(err) {
		return nil, nil
	}
	declared := map[string]string{}
	for _, entry := range entries {
		other := inventoryAt(filepath.Join(filepath.Dir(v.path), entry.Name()), "")
		if other.path == v.path || strings.HasPrefix(entry.Name(), ".") {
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

func (v *Inventory) abandoned() bool {
	path, _, _ := strings.Cut(v.header.State, ",")
	_, err := os.Stat(strings.TrimSuffix(path, "/-"))
	return filepath.IsAbs(path) && os.IsNotExist(err)
}

// Tidy removes the inventories of states that are named after files that are gone, such as old checkouts.
func (v *Inventory) Tidy() {
	paths, _ := filepath.Glob(filepath.Join(filepath.Dir(v.path), "[0-9a-f]*")) // the pattern is valid
	for _, path := range paths {
		other := inventoryAt(path, "")
		if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()) > maxAge && other.Load() == nil && other.abandoned() {
			_ = os.Remove(path) // the next run tries again
		}
	}
}
