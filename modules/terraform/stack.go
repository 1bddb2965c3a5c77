package terraform

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/terraform/cache"
)

type stackSpec struct {
	Path          string                    `json:"path"`
	Workspace     string                    `json:"workspace"`
	Binary        string                    `json:"binary"`
	Vars          map[string]jsontext.Value `json:"vars"`
	VarFiles      []string                  `json:"var_files"`
	BackendConfig map[string]jsontext.Value `json:"backend_config"`
	Env           map[string]string         `json:"env"`
	Registries    []string                  `json:"registries"`
	InitOnly      bool                      `json:"init_only"`
	AllowDestroy  bool                      `json:"allow_destroy"`
	State         modules.State             `json:"state"`
}

// stackStep is what an apply may do.
type stackStep struct {
	// Outline holds the action on each resource, the paths of all that changes, and a digest of the configuration.
	Outline []string `json:"outline"`
}

type (
	stackItem  = modules.Item[stackSpec, stackStep]
	stackBatch = modules.Batch[stackSpec, stackStep]
)

func checkStack(it *stackItem) modules.Checked {
	spec := &it.Spec
	c := modules.Checked{
		// A key that began with the path would put a stack after those in the folders above it.
		Object: "terraform-stack:" + strings.TrimSpace(spec.Workspace+" in ") + " " + spec.Path,
		Absent: spec.State.Absent(),
		// One folder may serve several states, which differ in their backend's settings.
		Shared: true,
		// A file below the folder may be made from the stack's own outputs.
		Prefers: []string{fileplan.Key(spec.Path), fileplan.Key(spec.Path + "/")},
	}
	for _, name := range []string{cache.LockFile, ".terraform", localState, localState + ".backup", workspaces, unsavedState} {
		c.Spares = append(c.Spares, fileplan.Key(filepath.Join(spec.Path, name)))
	}
	for _, path := range spec.VarFiles {
		c.Prefers = append(c.Prefers, fileplan.Key(path))
	}
	if strings.Contains(spec.Binary, "/") {
		c.Prefers = append(c.Prefers, fileplan.Key(binaryOf(it)))
	}
	if !spec.InitOnly {
		// Providers and provisioners can do anything.
		c.Barrier = modules.Host
	} else if c.Absent {
		c.Refuse("state", "`state: absent` destroys the stack's resources, which `init_only` leaves to others; drop one of them")
	}
	for _, host := range spec.Registries {
		if _, err := cache.ParseHost(host); err != nil {
			c.Refuse("registries", "%v", err)
		}
	}
	for name := range spec.Env {
		if name == "" || strings.ContainsAny(name, "=\x00") {
			c.Refuse("env", "%q is not the name of a variable", name)
		}
	}
	return c
}

func binaryOf(it *stackItem) string {
	binary := it.Spec.Binary
	switch {
	case binary == "":
		return cache.DefaultBinary()
	case strings.Contains(binary, "/") && !filepath.IsAbs(binary):
		return filepath.Join(it.Dir, binary)
	default:
		return binary
	}
}

func planStacks(ctx context.Context, b stackBatch) []modules.Plan {
	planner := fileplan.New(b.Env)
	return b.PlanEach(ctx, func(ctx context.Context, it *stackItem) (modules.Plan, error) {
		if len(it.Unknown) > 0 {
			return modules.Plan{Action: modules.Deferred}, nil
		}
		pending, err := pendingInput(planner, b.Pending, it)
		if err != nil {
			return modules.Plan{}, err
		}
		if pending != "" {
			return modules.Plan{Action: modules.Deferred, Reason: pending + " is still to be written"}, nil
		}
		if it.Spec.InitOnly {
			return planInit(newRunner(b.Env, it))
		}
		if it.NoExec {
			reason := "only " + filepath.Base(binaryOf(it)) + " can tell, and it was not run"
			return modules.Plan{Action: modules.Deferred, Guarded: true, Reason: reason}, nil
		}
		plan, err := planStack(ctx, newRunner(b.Env, it), b.Digests)
		plan.Guarded = true
		return plan, err
	})
}

// pendingInput checks that what the binary reads is there. It names a part that is only planned so far, since the binary cannot see that.
func pendingInput(planner *fileplan.Planner, pending *modules.Pending, it *stackItem) (string, error) {
	folder, err := planner.Existing("path", it.Spec.Path, hostfs.Dir)
	if err != nil {
		return "", err
	}
	paths := []string{folder.Path, binaryOf(it)}
	for _, path := range it.Spec.VarFiles {
		file, err := planner.Existing("var_files", path, hostfs.File)
		if err != nil {
			return "", err
		}
		paths = append(paths, file.Path)
	}
	if pending.Empty() {
		return "", nil
	}
	for _, path := range paths {
		_, planned := pending.Get(fileplan.Key(path))
		if planned {
			return path, nil
		}
	}
	return pendingBelow(pending, folder.Path)
}

// pendingBelow names a planned path in a folder or below it, or gives "". It passes over hidden and unreadable folders.
func pendingBelow(pending *modules.Pending, folder string) (found string, err error) {
	err = filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		isTop := path == folder
		switch {
		case err != nil && isTop:
			return err
		case err != nil:
			return fs.SkipDir
		case !entry.IsDir():
			return nil
		case !isTop && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		}
		keys := pending.Children(fileplan.Key(path + "/"))
		if len(keys) == 0 {
			return nil
		}
		found = strings.TrimPrefix(slices.Min(keys), fileplan.Key(""))
		return fs.SkipAll
	})
	return found, err
}

func planStack(ctx context.Context, r *runner, digests bool) (plan modules.Plan, err error) {
	if err := r.open(ctx); err != nil {
		return plan, err
	}
	defer func() { err = errors.Join(err, r.close()) }()
	r.locking = "-lock=false"
	lockChange, err := r.initForPlan(ctx)
	if err != nil {
		return plan, err
	}
	if err := r.checkStatePlace(); err != nil {
		return plan, err
	}
	saved, err := r.plan(ctx)
	if err != nil {
		return plan, err
	}
	plan, r.Step.Outline = saved.describe(r.Spec.State.Absent())
	if lockChange != nil && !r.Spec.State.Absent() {
		plan.Changes = append(plan.Changes, *lockChange)
		if plan.Action == modules.None {
			plan.Action = modules.Update
		}
	}
	plan.Provisional = r.inShadow()
	// It is only a notice, since a plan is often made in a read-only checkout, or by another user than the apply.
	if err := r.checkWritable(); err != nil && saved.hasWork {
		plan.Notice = err.Error()
	}
	if digests && plan.Changes != nil {
		plan.Changes[0].Digest = saved.digest()
	}
	if r.Secret {
		for i := range plan.Changes {
			plan.Changes[i].Path = withoutKeys(plan.Changes[i].Path)
		}
	}
	return plan, r.permit(saved)
}

// permit refuses a plan that destroys what the spec does not let go, or that has no use for one of its variables.
func (r *runner) permit(saved *savedPlan) error {
	declared := saved.declared()
	for _, name := range slices.Sorted(maps.Keys(r.Spec.Vars)) {
		if _, ok := declared[name]; !ok {
			return modules.Fail("vars."+name, "the stack declares no variable %q", name)
		}
	}
	lost := saved.destroyed()
	if lost != nil && !r.Spec.AllowDestroy && !r.Spec.State.Absent() {
		if len(lost) > 10 {
			lost = append(lost[:10], fmt.Sprintf("%d more", len(lost)-10))
		}
		what := strings.Join(lost, ", ")
		if r.Secret {
			what = withoutKeys(what)
		}
		return modules.Fail("", "it would %s; set `allow_destroy: true` if that is meant", what)
	}
	return nil
}

func applyStacks(ctx context.Context, b stackBatch) []modules.Result {
	return b.ApplyEach(ctx, func(ctx context.Context, it *stackItem) (_ modules.Outputs, err error) {
		r := newRunner(b.Env, it)
		if err := r.open(ctx); err != nil {
			return nil, modules.Untouched(err)
		}
		defer func() { err = errors.Join(err, r.close()) }()
		if it.Spec.InitOnly {
			return nil, applyInit(ctx, r)
		}
		return nil, applyStack(ctx, r)
	})
}

func applyStack(ctx context.Context, r *runner) error {
	lock := readLock(r.stack.Dir)
	saved, err := r.planAgain(ctx)
	switch {
	case err != nil && lock == readLock(r.stack.Dir):
		return modules.Untouched(err)
	case err != nil:
		// Init has written the lock file.
		return err
	case !saved.hasWork:
		return nil
	}
	if err := r.checkWritable(); err != nil {
		return modules.Untouched(err)
	}
	return r.apply(ctx, saved)
}

// planAgain makes the plan to apply, in the folder itself and with the state locked. It must have the outline that was checked.
func (r *runner) planAgain(ctx context.Context) (*savedPlan, error) {
	if err := r.init(ctx); err != nil {
		return nil, err
	}
	saved, err := r.plan(ctx)
	if err != nil {
		return nil, err
	}
	_, outline := saved.describe(r.Spec.State.Absent())
	if !slices.Equal(outline, r.Step.Outline) {
		return nil, &modules.Failure{Message: "the stack's plan has changed since it was checked", Stale: true}
	}
	return saved, nil
}
