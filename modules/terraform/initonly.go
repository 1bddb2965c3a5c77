package terraform

import (
	"context"
	"crypto/sha256"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/durable"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/terraform/cache"
)

// stampFile holds the stamp of the last init. Losing it costs one more init.
func (r *runner) stampFile() string {
	return filepath.Join(r.home, fmt.Sprintf("init-%.8x", sha256.Sum256([]byte(r.stack.DataDir))))
}

// stamp is a digest of all that decides what init does, and of what it has left apart from providers.
func (r *runner) stamp() (string, error) {
	paths := []string{r.manifest(), filepath.Join(r.stack.DataDir, backendRecord), filepath.Join(r.stack.Dir, cache.LockFile)}
	paths = append(paths, r.Spec.VarFiles...)
	for _, dir := range r.moduleDirs() {
		sources, err := cache.Sources(dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
		paths = append(paths, sources...)
	}
	settings := []string{
		r.binary,
		r.environ().Get("TF_WORKSPACE"),
		string(modules.JSON(r.Spec.BackendConfig)),
		string(modules.JSON(r.Spec.Vars)),
	}
	hash := sha256.New()
	hash.Write(modules.JSON(settings))
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
		hash.Write(fmt.Appendf(nil, "%q %x\n", path, sha256.Sum256(data)))
	}
	return fmt.Sprintf("%x", hash.Sum(nil)), nil
}

// moduleDirs lists the stack's folder and those of its installed modules, sorted.
func (r *runner) moduleDirs() []string {
	var installed struct {
		Modules []struct{ Dir string }
	}
	data, err := os.ReadFile(r.manifest())
	if err == nil {
		_ = json.Unmarshal(data, &installed) // A damaged one changes the stamp.
	}
	dirs := []string{r.stack.Dir}
	for _, module := range installed.Modules {
		dir := module.Dir
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(r.stack.Dir, dir)
		}
		dirs = append(dirs, dir)
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

// planInit tells from files alone whether the folder needs an init.
func planInit(r *runner) (plan modules.Plan, err error) {
	r.binary, err = r.program()
	if err != nil {
		return plan, err
	}
	stamp, err := r.stamp()
	if err != nil {
		return plan, err
	}
	missing, err := cache.New(r.cacheDir, nil, nil).Missing(r.stack)
	if err != nil {
		return plan, err
	}
	last, _ := os.ReadFile(r.stampFile()) // Without it, init runs.
	if string(last) != stamp {
		plan.Changes = []modules.Change{modules.Added("init", "up to date with the configuration")}
	}
	for _, l := range missing {
		plan.Changes = append(plan.Changes, modules.Added(l.String(), l.Version))
	}
	if plan.Changes == nil {
		return plan, nil
	}
	plan.Action = modules.Update
	if last == nil {
		plan.Action = modules.Create
	}
	lockFile := filepath.Join(r.stack.Dir, cache.LockFile)
	plan.Effects = []modules.Effect{{Key: fileplan.Key(lockFile), Value: modules.JSON(hostfs.UnknownFile())}}
	return plan, nil
}

func applyInit(ctx context.Context, r *runner) error {
	if err := r.init(ctx); err != nil {
		return err
	}
	stamp, err := r.stamp()
	if err != nil {
		return err
	}
	return durable.WriteFile(r.stampFile(), 0o600, []byte(stamp))
}
