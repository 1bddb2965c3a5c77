package registry

import (
	"os"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/trueup-dev/trueup/modules/lib/regular"
)

// Cached keeps a manifest or a configuration under its digest, unless cacheDir is empty. An entry is verified
// when it is read, so it needs no lock and no sync, and a cache that cannot be written only costs time.
func Cached(cacheDir string, digest v1.Hash, fetch func() ([]byte, error)) ([]byte, error) {
	if cacheDir == "" {
		return fetch()
	}
	path := filepath.Join(cacheDir, "manifests", digest.Algorithm, digest.Hex)
	data, err := regular.Read(path, MaxManifest)
	if err == nil && Check(digest, data) == nil {
		return data, nil
	}
	data, err = fetch()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err == nil {
		_ = os.WriteFile(path, data, 0o600)
	}
	return data, nil
}
