// Package journal is what trueup remembers between runs: the triggers that are
// owed, which objects have held a secret or are protected, and the last outputs
// of commands. Everything else is read from the live system.
//
// The file is JSON lines: a header with the format's version, then records that
// each change one fact. A run appends, and rewrites the file compactly at its
// end. A last line without its newline is a write that a crash cut short.
package journal

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/trueup-dev/trueup/modules/lib/durable"
)

const version = 1

type header struct {
	Format int `json:"trueup_journal"`
}

// The facts that a record can state.
const (
	owed      = "owed"
	secret    = "secret"
	protected = "protected"
	outputs   = "outputs"
)

// record states a fact about the object with Key, or with Drop takes it back.
type record struct {
	Fact string `json:"fact"`
	Key  string `json:"key"`
	Drop bool   `json:"drop,omitzero"`
	Trigger
	Outputs map[string]jsontext.Value `json:"outputs,omitempty"`
}

// Trigger is a reaction that a watcher owes.
type Trigger struct {
	// State is the name of the state that recorded it.
	State   string `json:"state,omitempty"`
	Watcher string `json:"watcher,omitempty"`
	Cause   string `json:"cause,omitempty"`
	Action  string `json:"action,omitempty"`
}

// Journal is the facts in memory. Changes reach the disk only through Sync and
// Close, so a plan, which calls neither, may change it freely. It is not safe for concurrent use.
type Journal struct {
	path      string
	triggers  map[string]map[Trigger]bool
	secrets   map[string]bool
	protected map[string]string // by object, the state that protects it
	outputs   map[string]map[string]jsontext.Value

	unwritten []byte
	file      *os.File
}

// Open reads the journal in a state directory. A missing one is empty.
func Open(dir string) (*Journal, error) {
	j := &Journal{
		path: filepath.Join(dir, "journal"), triggers: map[string]map[Trigger]bool{}, secrets: map[string]bool{},
		protected: map[string]string{}, outputs: map[string]map[string]jsontext.Value{},
	}
	data, err := os.ReadFile(j.path)
	if errors.Is(err, fs.ErrNotExist) {
		return j, nil
	}
	if err == nil {
		err = j.replay(data)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the journal %s: %w. It holds the triggers that are owed and what is protected or secret, "+
			"so nothing was done. Restore it, or move it away to start without those", j.path, err)
	}
	return j, nil
}

func (j *Journal) replay(data []byte) error {
	first, rest, _ := bytes.Cut(data, []byte("\n"))
	var h header
	if err := json.Unmarshal(first, &h); err != nil || h.Format == 0 {
		return errors.New("line 1 is damaged")
	}
	if h.Format != version {
		return fmt.Errorf("it has format %d, from a newer trueup", h.Format)
	}
	number := 1
	for line := range bytes.Lines(rest[:bytes.LastIndexByte(rest, '\n')+1]) {
		var r record
		if number++; json.Unmarshal(line, &r) != nil || !j.apply(r) {
			return fmt.Errorf("line %d is damaged", number)
		}
	}
	return nil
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
	j.unwritten = appendLine(j.unwritten, r)
}

func appendLine[T header | record](out []byte, value T) []byte {
	line, err := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		panic(err) // both types always encode
	}
	return append(append(out, line...), '\n')
}

// Sync makes the changes so far durable. The caller must hold the lock.
func (j *Journal) Sync() (err error) {
	if len(j.unwritten) == 0 {
		return nil
	}
	if j.file == nil {
		// Starting from a rewrite drops what a crash, or a failed write, left half done.
		if err = j.rewrite(); err == nil {
			j.file, err = os.OpenFile(j.path, os.O_WRONLY|os.O_APPEND, 0)
		}
	} else if _, appendErr := j.file.Write(j.unwritten); errors.Join(appendErr, j.file.Sync()) != nil {
		_ = j.file.Close() // the rewrite replaces it
		j.file = nil
		return j.Sync()
	}
	if err != nil {
		return fmt.Errorf("cannot write the journal: %w", err)
	}
	j.unwritten = nil
	return nil
}

// Close writes the journal compactly, if it has changed.
func (j *Journal) Close() error {
	if j.file == nil && len(j.unwritten) == 0 {
		return nil
	}
	var err error
	if j.file != nil {
		err = j.file.Close()
	}
	if err = errors.Join(err, j.rewrite()); err != nil {
		return fmt.Errorf("cannot write the journal: %w", err)
	}
	j.file, j.unwritten = nil, nil
	return nil
}

func (j *Journal) rewrite() error {
	out := appendLine(nil, header{version})
	for _, key := range slices.Sorted(maps.Keys(j.triggers)) {
		for _, trigger := range j.Owed(key) {
			out = appendLine(out, record{Fact: owed, Key: key, Trigger: trigger})
		}
	}
	for _, key := range slices.Sorted(maps.Keys(j.secrets)) {
		out = appendLine(out, record{Fact: secret, Key: key})
	}
	for _, key := range slices.Sorted(maps.Keys(j.protected)) {
		out = appendLine(out, record{Fact: protected, Key: key, Trigger: Trigger{State: j.protected[key]}})
	}
	for _, key := range slices.Sorted(maps.Keys(j.outputs)) {
		out = appendLine(out, record{Fact: outputs, Key: key, Outputs: j.outputs[key]})
	}
	return durable.WriteFile(j.path, 0o600, out)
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
