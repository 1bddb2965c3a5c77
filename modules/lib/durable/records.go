package durable

import (
	"bytes"
	"errors"
	"io/fs"
	"os"

	"github.com/trueup-dev/trueup/modules/lib/lossless"
)

// AppendRecord adds a line of JSON to what is about to be appended to a file. It starts
// with a newline too, which ends a line that a crash or a full disk has cut short.
func AppendRecord[T any](out []byte, record T) []byte {
	out = append(out, '\n')
	out = append(out, lossless.JSON(record)...)
	return append(out, '\n')
}

// ReadRecords reads such a file, and counts the lines that are cut short or damaged. A missing file has no records.
func ReadRecords[T any](path string) (records []T, unreadable int, err error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, 0, nil
	}
	for line := range bytes.Lines(data) {
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		var record T
		if err := lossless.Unmarshal(line, &record); err != nil {
			unreadable++
			continue
		}
		records = append(records, record)
	}
	return records, unreadable, err
}
