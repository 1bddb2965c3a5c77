package download

import (
	"encoding/json/v2"
	"os"
	"path/filepath"

	"github.com/trueup-dev/trueup/modules/lib/durable"
)

// Remember keeps in the cache a value that can be had again, and makes the folders above it.
func Remember[T any](path string, value T) error {
	data, err := json.Marshal(value)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o700)
	}
	if err != nil {
		return err
	}
	return durable.WriteCached(path, data)
}

// Recall reads what Remember has kept. It is the zero value if that is missing or damaged.
func Recall[T any](path string) T {
	var value, none T
	if data, err := os.ReadFile(path); err != nil || json.Unmarshal(data, &value) != nil {
		return none
	}
	return value
}
