package journal

import (
	"bufio"
	"bytes"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/durable"
)

// log is a file of JSON lines: a header, then records that each change one
// fact. A run appends, and rewrites the file compactly at its end. A last line
// without its newline is a write that a crash cut short.
type log struct {
	path string
	// snapshot gives each line of the file for what is in memory. It is final at the end of a run.
	snapshot func(final bool, line func([]byte))

	unwritten []byte
	file      *os.File
}

func lineOf[T any](value T) []byte { return append(modules.JSON(value), '\n') }

var errNewer = errors.New("from a newer trueup; upgrade this one")

// checkFormat judges the version in a header.
func checkFormat(err error, found, known int) error {
	if err != nil || found < 1 {
		return errors.New("line 1 is damaged")
	}
	if found > known {
		return fmt.Errorf("it has format %d, %w", found, errNewer)
	}
	return nil
}

// replay reads a log. A missing one is empty.
func replay[R any](path string, header func(line []byte) error, apply func(R) bool) error {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	first, rest, _ := bytes.Cut(data, []byte("\n"))
	if err := header(first); err != nil {
		return err
	}
	number := 1
	for line := range bytes.Lines(rest[:bytes.LastIndexByte(rest, '\n')+1]) {
		var record R
		number++
		if json.Unmarshal(line, &record) != nil || !apply(record) {
			return fmt.Errorf("line %d is damaged", number)
		}
	}
	return nil
}

func (l *log) rewrite(final bool) error {
	if err := os.MkdirAll(filepath.Dir(l.path), 0o700); err != nil {
		return err
	}
	return durable.Write(l.path, 0o600, func(w io.Writer) error {
		buffered := bufio.NewWriterSize(w, 64<<10)
		l.snapshot(final, func(line []byte) { _, _ = buffered.Write(line) }) // Flush reports it
		return buffered.Flush()
	})
}

// Sync makes the changes so far durable. The caller must hold the lock.
func (l *log) Sync() error {
	if len(l.unwritten) == 0 {
		return nil
	}
	if l.file == nil || l.append() != nil {
		if err := l.restart(); err != nil {
			return fmt.Errorf("cannot write the journal: %w", err)
		}
	}
	l.unwritten = nil
	return nil
}

func (l *log) append() error {
	_, err := l.file.Write(l.unwritten)
	return errors.Join(err, l.file.Sync())
}

// restart opens the file for appending after a rewrite, which drops what a crash or a failed write has left half done.
func (l *log) restart() (err error) {
	if l.file != nil {
		_ = l.file.Close() // the rewrite replaces it
		l.file = nil
	}
	if err := l.rewrite(false); err != nil {
		return err
	}
	l.file, err = os.OpenFile(l.path, os.O_WRONLY|os.O_APPEND, 0)
	return err
}

// Close writes the file compactly, if it has changed.
func (l *log) Close() error {
	if l.file == nil && len(l.unwritten) == 0 {
		return nil
	}
	var err error
	if l.file != nil {
		err = l.file.Close()
	}
	if err := errors.Join(err, l.rewrite(true)); err != nil {
		return fmt.Errorf("cannot write the journal: %w", err)
	}
	l.file = nil
	l.unwritten = nil
	return nil
}
