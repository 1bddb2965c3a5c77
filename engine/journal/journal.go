// Package journal is the state directory: the lock, the history, what each state
// manages, and the journal proper, which holds the triggers that are owed,
// which objects have held a secret or are protected, and the last outputs of
// commands. Everything else is read from the live system.
package journal

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
)

// version 2 adds sealed outputs.
const version = 2

type header struct {
	Format int `json:"trueup_journal"`
}

// The facts that a record can state.
const (
	owed      = "owed"
	secret    = "secret"
	protected = "protected"
	outputs   = "outputs"
	sealed    = "sealed"
)

// record states a fact about the object with Key, or with Drop takes it back.
type record struct {
	Fact string `json:"fact"`
	Key  string `json:"key"`
	Drop bool   `json:"drop,omitzero"`
	Trigger
	Outputs map[string]jsontext.Value `json:"outputs,omitempty"`
	Sealed  []byte                    `json:"sealed,omitempty"`
}

// Trigger is a reaction that a watcher owes.
type Trigger struct {
	// State is the name of the state that recorded it.
	State   string `json:"state,omitempty"`
	Watcher string `json:"watcher,omitempty"`
	// File is the real path of the file that declares the watcher.
	File   string `json:"file,omitempty"`
	Cause  string `json:"cause,omitempty"`
	Action string `json:"action,omitempty"`
}

// Journal is the facts in memory. Changes reach the disk only through Sync and
// Close, so a plan, which calls neither, may change it freely. It is not safe for concurrent use.
type Journal struct {
	log
	triggers  map[string]map[Trigger]bool
	secrets   map[string]bool
	protected map[string]string // by object, the state that protects it
	outputs   map[string]map[string]jsontext.Value
	sealed    map[string][]byte
}

// Open reads the journal in a state directory. A missing one is empty.
func Open(dir string) (*Journal, error) {
	j := &Journal{
		triggers:  map[string]map[Trigger]bool{},
		secrets:   map[string]bool{},
		protected: map[string]string{},
		outputs:   map[string]map[string]jsontext.Value{},
		sealed:    map[string][]byte{},
	}
	j.log = log{path: filepath.Join(dir, "journal"), snapshot: j.snapshot}
	err := replay(j.path, func(line []byte) error {
		var h header
		err := json.Unmarshal(line, &h)
		return checkFormat(err, h.Format, version)
	}, j.apply)
	if errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("cannot read the journal: %w. Run as the user that it belongs to", err)
	}
	if errors.Is(err, errNewer) {
		return nil, fmt.Errorf("cannot read the journal %s: %w", j.path, err)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the journal %s: %w. It holds the triggers that are owed and what is protected or secret, "+
			"so nothing was done. Restore it, or move it away to start without those", j.path, err)
	}
	return j, nil
}

func (j *Journal) apply(r record) bool {
	switch r.Fact {
	case owed:
		if j.triggers[r.Key] == nil {
			j.triggers[r.Key] = map[Trigger]bool{}
		}
		set(j.triggers[r.Key], r.Trigger, true, r.Drop)
	case secret:
		set(j.secrets, r.Key, true, r.Drop)
	case protected:
		set(j.protected, r.Key, r.State, r.Drop)
	case outputs:
		set(j.outputs, r.Key, r.Outputs, r.Drop)
	case sealed:
		set(j.sealed, r.Key, r.Sealed, r.Drop)
	default:
		return false
	}
	return true
}

func set[K comparable, V any](m map[K]V, key K, value V, drop bool) {
	if drop {
		delete(m, key)
	} else {
		m[key] = value
	}
}

func (j *Journal) change(r record) {
	j.apply(r)
	j.unwritten = append(j.unwritten, lineOf(r)...)
}

func (j *Journal) snapshot(_ bool, line func([]byte)) {
	line(lineOf(header{version}))
	for _, key := range slices.Sorted(maps.Keys(j.triggers)) {
		for _, trigger := range j.Owed(key) {
			line(lineOf(record{Fact: owed, Key: key, Trigger: trigger}))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(j.secrets)) {
		line(lineOf(record{Fact: secret, Key: key}))
	}
	for _, key := range slices.Sorted(maps.Keys(j.protected)) {
		line(lineOf(record{Fact: protected, Key: key, Trigger: Trigger{State: j.protected[key]}}))
	}
	for _, key := range slices.Sorted(maps.Keys(j.outputs)) {
		line(lineOf(record{Fact: outputs, Key: key, Outputs: j.outputs[key]}))
	}
	for _, key := range slices.Sorted(maps.Keys(j.sealed)) {
		line(lineOf(record{Fact: sealed, Key: key, Sealed: j.sealed[key]}))
	}
}

// Owed lists the triggers of a watcher's object, by cause.
func (j *Journal) Owed(key string) []Trigger {
	if len(j.triggers[key]) == 0 {
		return nil
	}
	return slices.SortedFunc(maps.Keys(j.triggers[key]), func(a, b Trigger) int {
		return cmp.Or(cmp.Compare(a.Cause, b.Cause), cmp.Compare(a.Action, b.Action), cmp.Compare(a.State, b.State), cmp.Compare(a.Watcher, b.Watcher))
	})
}
