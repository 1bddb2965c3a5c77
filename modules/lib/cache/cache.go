// Package cache keeps values on disk that can be had again. Losing one costs only time.
package cache

import (
	"encoding/json/v2"
	"os"
	"path/filepath"

	"github.com/trueup-dev/trueup/modules/lib/durable"
)

// Put keeps a value in a file, and makes the folders above it.
func Put[T any](path string, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return durable.WriteCached(path, data)
}

// Get reads what Put has kept. It is the zero value if that is missing or damaged.
func Get[T any](path string) T {
	var value, none T
	data, err := os.ReadFile(path)
	if err != nil {
		return none
	}
	if err := json.Unmarshal(data, &value); err != nil {
		return none
	}
	return value
}
