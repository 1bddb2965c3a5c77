package durable

import (
	"bytes"
	"encoding/json/v2"
	"errors"
	"io/fs"
	"os"
)

// AppendRecord adds a line of JSON to what is about to be appended to a file. It starts
// with a newline too, which ends a line that a crash or a full disk has cut short.
func AppendRecord(out, record []byte) []byte {
	return append(append(append(out, '\n'), record...), '\n')
}

// ReadRecords reads such a file, less the lines that were cut short. A missing one has none.
func ReadRecords[T any](path string) ([]T, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var all []T
	for line := range bytes.Lines(data) {
		var record T
		if json.Unmarshal(line, &record) == nil {
			all = append(all, record)
		}
	}
	return all, err
}
