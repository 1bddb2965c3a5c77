package journal

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/trueup-dev/trueup/modules/lib/durable"
)

// log is a file of JSON lines: a header, then records that each change one
// fact. A run appends, and rewrites the file compactly at its end. A last line
// without its newline is a write that a crash cut short.
type log struct {
	path string
	// snapshot gives the whole file for what is in memory. It is final at the end of a run.
	snapshot func(final bool) []byte

	unwritten []byte
	file      *os.File
}

func appendLine[T any](out []byte, value T) []byte {
	line, err := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		panic(err) // the records are plain data
	}
	return append(append(out, line...), '\n')
}

// checkFormat judges the version in a header.
func checkFormat(err error, found, known int) error {
	if err != nil || found == 0 {
		return errors.New("line 1 is damaged")
	}
	if found != known {
		return fmt.Errorf("it has format %d, from a newer trueup", found)
	}
	return nil
}

// replay reads a log. A missing one is empty.
func replay[R any](path string, header func(line []byte) error, apply func(R) bool) error {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	first, rest, _ := bytes.Cut(data, []byte("\n"))
	if err := header(first); err != nil {
		return err
	}
	number := 1
	for line := range bytes.Lines(rest[:bytes.LastIndexByte(rest, '\n')+1]) {
		var record R
		if number++; json.Unmarshal(line, &record) != nil || !apply(record) {
			return fmt.Errorf("line %d is damaged", number)
		}
	}
	return nil
}

// Sync makes the changes so far durable. The caller must hold the lock.
func (l *log) Sync() (err error) {
	if len(l.unwritten) == 0 {
		return nil
	}
	if l.file == nil {
		// Starting from a rewrite drops what a crash, or a failed write, left half done.
		if err = durable.WriteFile(l.path, 0o600, l.snapshot(false)); err == nil {
			l.file, err = os.OpenFile(l.path, os.O_WRONLY|os.O_APPEND, 0)
		}
	} else if _, appendErr := l.file.Write(l.unwritten); errors.Join(appendErr, l.file.Sync()) != nil {
		_ = l.file.Close() // the rewrite replaces it
		l.file = nil
		return l.Sync()
	}
	if err != nil {
		return fmt.Errorf("cannot write the journal: %w", err)
	}
	l.unwritten = nil
	return nil
}

// Close writes the file compactly, if it has changed.
func (l *log) Close() error {
	if l.file == nil && len(l.unwritten) == 0 {
		_ = os.Remove(durable.TempName(l.path)) // a killed rewrite may have left one
		return nil
	}
	var err error
	if l.file != nil {
		err = l.file.Close()
	}
	if err = errors.Join(err, durable.WriteFile(l.path, 0o600, l.snapshot(true))); err != nil {
		return fmt.Errorf("cannot write the journal: %w", err)
	}
	l.file, l.unwritten = nil, nil
	return nil
}
