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
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o700)
	}
	if err != nil {
		return err
	}
	return durable.WriteCached(path, data)
}

// Get reads what Put has kept. It is the zero value if that is missing or damaged.
func Get[T any](path string) T {
	var value, none T
	if data, err := os.ReadFile(path); err != nil || json.Unmarshal(data, &value) != nil {
		return none
	}
	return value
}
