package terraform

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"golang.org/x/sys/unix"
)

const (
	// backendRecord is the file of a data folder in which init keeps the backend's settings.
	backendRecord = "terraform.tfstate"

	// localState and workspaces are where the local backend keeps its states by default. It makes a workspace's folder even to plan.
	localState = "terraform.tfstate"
	workspaces = "terraform.tfstate.d"
	// unsavedState is where an apply leaves a state that the backend did not take.
	unsavedState = "errored.tfstate"
)

// workspace is empty for the default one.
func (r *runner) workspace() string {
	name := r.environ().Get("TF_WORKSPACE")
	if name != "default" {
		return name
	}
	return ""
}

// forgetBackend keeps the backend's credentials off the disk, and lets the next init have other settings.
func (r *runner) forgetBackend() error {
	if err := os.Remove(filepath.Join(r.home, "data", backendRecord)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

type localBackend struct {
	Path         string `json:"path"`
	WorkspaceDir string `json:"workspace_dir"`
}

// localBackend gives the settings that init has recorded, or nil if the backend is of another type.
func (r *runner) localBackend() *localBackend {
	var record struct {
		Backend struct {
			Type   string       `json:"type"`
			Config localBackend `json:"config"`
		} `json:"backend"`
	}
	data, err := os.ReadFile(filepath.Join(r.stack.DataDir, backendRecord))
	if err != nil {
		// A stack without a backend block has no record, and uses the local backend's defaults.
		return &localBackend{}
	}
	if err := json.Unmarshal(data, &record); err != nil {
		return nil
	}
	if cmp.Or(record.Backend.Type, "local") != "local" {
		return nil
	}
	return &record.Backend.Config
}

// checkUnsaved refuses to go on from a state that is known to be behind. The
// plan would make all of it once more, and another failure would overwrite the only record.
func (r *runner) checkUnsaved() error {
	path := filepath.Join(r.folder, unsavedState)
	if _, err := os.Stat(path); err == nil && !r.Spec.InitOnly {
		return modules.Fail("", "an earlier apply could not save its state, and left it in %s; run `%s state push %s` there, and then remove that file",
			path, filepath.Base(r.binary), unsavedState)
	}
	return nil
}

// checkWritable refuses a folder that could not take a state which the backend refuses. The binary would have nowhere else to keep it.
func (r *runner) checkWritable() error {
	if err := unix.Access(r.folder, unix.W_OK); err != nil {
		return modules.Fail("path", "an apply must be able to write in %s (%v), or a state that the backend refuses would be lost; "+
			"make the folder writable, or apply a copy of it", r.folder, err)
	}
	return nil
}

// checkStatePlace refuses a local state in the cache, where a bundle's stack would have it by default.
func (r *runner) checkStatePlace() error {
	local := r.localBackend()
	if local == nil {
		return nil
	}
	setting := "path"
	path := cmp.Or(local.Path, localState)
	if r.workspace() != "" {
		setting = "workspace_dir"
		path = cmp.Or(local.WorkspaceDir, workspaces)
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(r.folder, path)
	}
	cacheDir, err := filepath.EvalSymlinks(r.cacheDir)
	if err != nil {
		return err
	}
	if strings.HasPrefix(path, cacheDir+"/") {
		return modules.Fail("path", "its state would be %s, and be lost with trueup's cache; "+
			"give the stack a remote backend, or `backend \"local\"` with an absolute `%s`", path, setting)
	}
	return nil
}

// failsAtWorkspaces reports whether an init may have failed only because the folder holds workspaces. Given a `backend "local"`
// block, a fresh init asks to migrate them onto themselves, and it adds none to those that are there.
func (r *runner) failsAtWorkspaces(err error) bool {
	failure, failed := errors.AsType[*modules.Failure](err)
	if !failed || r.Spec.InitOnly {
		return false
	}
	_, statErr := os.Stat(filepath.Join(r.stack.Dir, workspaces))
	return statErr == nil && complainsOfWorkspaces(failure.Output)
}

// adoptWorkspaces has init record the backend where it sees no workspaces. It reports whether that backend
// keeps them where they are. If not, the record goes, or the next init would overlook a real need to migrate.
func (r *runner) adoptWorkspaces(ctx context.Context) (adopted bool) {
	here := r.stack
	defer func() {
		r.stack = here
		if !adopted {
			_ = r.forgetBackend() // The same call has just worked.
		}
	}()
	if err := r.forgetBackend(); err != nil {
		return false
	}
	if err := r.enterShadow(true); err != nil {
		return false
	}
	if err := r.initOnce(ctx); err != nil {
		return false
	}
	local := r.localBackend()
	if local == nil || filepath.Clean(cmp.Or(local.WorkspaceDir, workspaces)) != workspaces {
		return false
	}
	// A plan of a new workspace never gets here, as it is in such a shadow already.
	return os.MkdirAll(filepath.Join(here.Dir, workspaces, r.workspace()), 0o755) == nil
}
