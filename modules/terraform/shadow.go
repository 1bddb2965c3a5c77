package terraform

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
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

// initUnseen initialises the stack without writing in its folder, and gives the change that init would make to
// the lock file. Where init or plan would have to write there, it leaves the runner in a shadow of the folder.
func (r *runner) initUnseen(ctx context.Context) (*modules.Change, error) {
	home, before := r.stack, readLock(r.stack.Dir)
	_, statErr := os.Stat(filepath.Join(home.Dir, workspaces, r.workspace()))
	newWorkspace := r.workspace() != "" && statErr != nil
	if before != "" && !newWorkspace && r.init(ctx, "-lockfile=readonly") == nil {
		if missing, err := cache.New(r.cacheDir, nil, nil).Missing(home); err != nil || len(missing) == 0 {
			return nil, err
		}
	}
	err := r.enterShadow(newWorkspace)
	if err == nil {
		err = r.init(ctx)
	}
	if err != nil {
		return nil, err
	}
	if after := readLock(r.stack.Dir); after != before {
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

// enterShadow moves the runner to a new shadow of the folder, which has a lock file of its own.
func (r *runner) enterShadow(withoutWorkspaces bool) error {
	root, err := os.MkdirTemp(r.scratch.Dir, "root")
	if err != nil {
		return err
	}
	r.stack.Dir = filepath.Join(root, r.folder)
	err = shadow(r.folder, r.stack.Dir, func(name string) bool { return name == cache.LockFile || withoutWorkspaces && name == workspaces })
	if lock := readLock(r.folder); err == nil && lock != "" {
		err = os.WriteFile(filepath.Join(r.stack.Dir, cache.LockFile), []byte(lock), 0o600)
	}
	return err
}

func (r *runner) inShadow() bool { return r.stack.Dir != r.folder }

func (r *runner) manifest() string { return filepath.Join(r.stack.DataDir, "modules", "modules.json") }

// relocateModules makes the paths of local modules relative again. Init follows the shadow's links and records where they lead, which would change path.module.
func (r *runner) relocateModules() error {
	data, err := os.ReadFile(r.manifest())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var manifest struct{ Modules []map[string]jsontext.Value }
	if err = cmp.Or(err, json.Unmarshal(data, &manifest)); err != nil {
		return err
	}
	dataDir, _ := filepath.EvalSymlinks(r.stack.DataDir) // a file in it has just been read
	for _, module := range manifest.Modules {
		var dir string
		if json.Unmarshal(module["Dir"], &dir) != nil || strings.HasPrefix(dir, r.stack.DataDir+"/") || strings.HasPrefix(dir, dataDir+"/") {
			continue
		}
		if relative, err := filepath.Rel(r.folder, dir); err == nil {
			module["Dir"] = modules.JSON(relative)
		}
	}
	return durable.WriteFile(r.manifest(), 0o600, modules.JSON(manifest))
}

// shadow fills a new folder with links to the entries of dir, and each folder above it likewise, so that "../" leads where it did.
func shadow(dir, to string, omit func(name string) bool) error {
	if err := os.MkdirAll(to, 0o700); err != nil {
		return err
	}
	for top := dir; ; dir, to = filepath.Dir(dir), filepath.Dir(to) {
		entries, err := os.ReadDir(dir)
		if err != nil && (dir == top || !errors.Is(err, fs.ErrPermission)) {
			return err
		}
		for _, entry := range entries {
			if dir == top && omit(entry.Name()) {
				continue
			}
			if err := os.Symlink(filepath.Join(dir, entry.Name()), filepath.Join(to, entry.Name())); err != nil && !errors.Is(err, fs.ErrExist) {
				return err
			}
		}
		if dir == "/" {
			return nil
		}
	}
}
