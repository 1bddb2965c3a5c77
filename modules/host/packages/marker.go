package packages

import (
	"os"
	"path/filepath"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/durable"
)

// RefreshMarker is a file in the state folder that says that a refresh is still to be done.
// It is set before the work starts, so that neither a failure nor a kill loses the refresh.
type RefreshMarker struct {
	path string
}

// NewRefreshMarker gives the marker of one of a manager's repositories.
func NewRefreshMarker(env modules.Env, manager, repository string) RefreshMarker {
	return RefreshMarker{path: filepath.Join(env.StateDir, manager, repository+".refresh")}
}

// IsSet reports whether the refresh is still to be done.
func (m RefreshMarker) IsSet() (bool, error) {
	_, err := os.Stat(m.path)
	return err == nil, tool.IgnoreNotExist(err)
}

// Set durably records that the refresh is to be done.
func (m RefreshMarker) Set() error {
	if err := os.MkdirAll(filepath.Dir(m.path), 0o700); err != nil {
		return err
	}
	return durable.WriteFile(m.path, 0o600, nil)
}

// Clear records that the refresh has been done.
func (m RefreshMarker) Clear() error {
	return os.Remove(m.path)
}
