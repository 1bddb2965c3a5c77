package terraform

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/durable"
	"github.com/trueup-dev/trueup/modules/terraform/cache"
)

// readLock gives the text of a stack's lock file, or "". Init reports one that cannot be read.
func readLock(dir string) string {
	text, _ := os.ReadFile(filepath.Join(dir, cache.LockFile))
	return string(text)
}

// initForPlan initialises the stack without writing in its folder, and gives the change that init would make to
// the lock file. Where init or plan would have to write there, it leaves the runner in a shadow of the folder.
func (r *runner) initForPlan(ctx context.Context) (*modules.Change, error) {
	home := r.stack
	before := readLock(r.stack.Dir)
	_, statErr := os.Stat(filepath.Join(home.Dir, workspaces, r.workspace()))
	newWorkspace := r.workspace() != "" && statErr != nil
	if before != "" && !newWorkspace {
		done, err := r.initInPlace(ctx)
		if done || err != nil {
			return nil, err
		}
	}
	if err := r.enterShadow(newWorkspace); err != nil {
		return nil, err
	}
	if err := r.init(ctx); err != nil {
		return nil, err
	}
	after := readLock(r.stack.Dir)
	if after != before {
		var old *modules.Body
		if before != "" {
			old = modules.BodyOf([]byte(before))
		}
		return new(modules.ContentChange(cache.LockFile, old, modules.BodyOf([]byte(after)))), nil
	}
	if newWorkspace && r.localBackend() != nil {
		return nil, nil
	}
	// Absolute paths differ in the shadow, and may be part of what is planned.
	r.stack = home
	return nil, r.init(ctx, "-lockfile=readonly")
}

// initInPlace tries an init that leaves the lock file as it is, and reports whether that has installed every provider.
func (r *runner) initInPlace(ctx context.Context) (bool, error) {
	if err := r.init(ctx, "-lockfile=readonly"); err != nil {
		return false, nil //nolint:nilerr // the init in a shadow reports a fault that is not the lock file's
	}
	missing, err := cache.New(r.cacheDir, nil, nil).Missing(r.stack)
	if err != nil {
		return false, err
	}
	return len(missing) == 0, nil
}

// enterShadow moves the runner to a new shadow of the folder, which has a lock file of its own.
func (r *runner) enterShadow(withoutWorkspaces bool) error {
	root, err := os.MkdirTemp(r.scratch.Dir, "root")
	if err != nil {
		return err
	}
	r.stack.Dir = filepath.Join(root, r.folder)
	omit := []string{cache.LockFile}
	if withoutWorkspaces {
		omit = append(omit, workspaces)
	}
	if err := shadow(r.folder, r.stack.Dir, omit); err != nil {
		return err
	}
	lock := readLock(r.folder)
	if lock == "" {
		return nil
	}
	return os.WriteFile(filepath.Join(r.stack.Dir, cache.LockFile), []byte(lock), 0o600)
}

func (r *runner) inShadow() bool { return r.stack.Dir != r.folder }

func (r *runner) manifest() string { return filepath.Join(r.stack.DataDir, "modules", "modules.json") }

// relocateModules makes the paths of local modules relative again. Init follows the shadow's links and records where they lead, which would change path.module.
func (r *runner) relocateModules() error {
	data, err := os.ReadFile(r.manifest())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	var manifest struct{ Modules []map[string]jsontext.Value }
	if err := json.Unmarshal(data, &manifest); err != nil {
		return err
	}
	dataDir, _ := filepath.EvalSymlinks(r.stack.DataDir) // A file in it has just been read.
	for _, module := range manifest.Modules {
		var dir string
		if err := json.Unmarshal(module["Dir"], &dir); err != nil {
			continue
		}
		downloaded := strings.HasPrefix(dir, r.stack.DataDir+"/") || strings.HasPrefix(dir, dataDir+"/")
		if downloaded {
			continue
		}
		relative, err := filepath.Rel(r.folder, dir)
		if err == nil {
			module["Dir"] = modules.JSON(relative)
		}
	}
	return durable.WriteFile(r.manifest(), 0o600, modules.JSON(manifest))
}

// shadow fills a new folder with links to the entries of dir, and each folder above it likewise, so that "../" leads where it did.
func shadow(dir, to string, omit []string) error {
	if err := os.MkdirAll(to, 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	entries = slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return slices.Contains(omit, entry.Name()) })
	if err := linkEntries(entries, dir, to); err != nil {
		return err
	}
	for dir != "/" {
		dir = filepath.Dir(dir)
		to = filepath.Dir(to)
		entries, err := os.ReadDir(dir)
		// A folder above may be one that this user can only pass through.
		if err != nil && !errors.Is(err, fs.ErrPermission) {
			return err
		}
		if err := linkEntries(entries, dir, to); err != nil {
			return err
		}
	}
	return nil
}

// linkEntries links to the entries of dir from another folder, except where that has the name already.
func linkEntries(entries []fs.DirEntry, dir, to string) error {
	for _, entry := range entries {
		err := os.Symlink(filepath.Join(dir, entry.Name()), filepath.Join(to, entry.Name()))
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}
