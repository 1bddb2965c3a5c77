package terraform

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/modules/lib/progress"
	"github.com/trueup-dev/trueup/modules/terraform/cache"
)

const (
	// lockWait is how long the binary waits for a state that another run has locked.
	lockWait = "-lock-timeout=1m"
	// stopLimit is how long it has to save its state and stop, once its time is up.
	stopLimit = 10 * time.Minute

	maxPlanBytes = 1 << 30
)

// runner runs the binary for one stack.
type runner struct {
	*stackItem
	cacheDir, binary string
	// env is what is added to this process's environment.
	env cache.Environ
	// folder is the real path of the stack, and stack where the binary works: there, or in a shadow.
	folder string
	stack  cache.Stack
	// varFlags give the variables. Init needs them too, where a backend or a module's source uses one.
	varFlags []string
	// locking is the flag that says whether to lock the state.
	locking string
	// isTofu is known after an init. A program's name would not tell, as it may be a wrapper.
	isTofu bool
	// home is the stack's own place in the cache: a data folder, or the stamp of init_only.
	home    string
	scratch *cache.Scratch
	lock    *flock.Flock
}

func newRunner(env modules.Env, it *stackItem) *runner {
	dir, _ := filepath.EvalSymlinks(it.Spec.Path) // If it has gone, the binary cannot start.
	dir = cmp.Or(dir, it.Spec.Path)
	home := filepath.Join(env.CacheDir, "terraform", "stacks", fmt.Sprintf("%.16x", sha256.Sum256([]byte(dir))))
	r := &runner{
		stackItem: it,
		cacheDir:  env.CacheDir,
		binary:    binaryOf(it),
		env:       it.Spec.addedEnv(),
		folder:    dir,
		stack:     cache.Stack{Dir: dir, DataDir: filepath.Join(home, "data")},
		locking:   lockWait,
		home:      home,
	}
	if it.Spec.InitOnly {
		r.stack = cache.StackIn(dir, r.environ())
	}
	return r
}

// addedEnv is what the binary gets beside this process's environment.
func (s *stackSpec) addedEnv() cache.Environ {
	env := cache.Environ{"TF_IN_AUTOMATION=1", "TF_INPUT=0", "CHECKPOINT_DISABLE=1"}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		env = append(env, name+"="+s.Env[name])
	}
	if s.Workspace != "" {
		env = append(env, "TF_WORKSPACE="+s.Workspace)
	}
	return env
}

func (r *runner) environ() cache.Environ { return slices.Concat(cache.Environ(os.Environ()), r.env) }

// program finds the binary on the PATH that it will run with.
func (r *runner) program() (string, error) {
	dirs := filepath.SplitList(r.environ().Get("PATH"))
	if filepath.IsAbs(r.binary) {
		dirs = []string{"/"}
	}
	for _, dir := range dirs {
		path, err := exec.LookPath(filepath.Join(dir, r.binary))
		if err == nil && filepath.IsAbs(path) {
			return path, nil
		}
	}
	return "", modules.Lacks("binary", "program:"+r.binary, fmt.Sprintf("the program %q", r.binary))
}

// open waits until no other run of trueup works on the folder.
func (r *runner) open(ctx context.Context) (err error) {
	r.binary, err = r.program()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(r.home, 0o700); err != nil {
		return fmt.Errorf("cannot use the cache (TRUEUP_CACHE_DIR moves it): %w", err)
	}
	r.lock = flock.New(filepath.Join(r.home, "lock"), flock.SetPermissions(0o600))
	if _, err := r.lock.TryLockContext(ctx, 50*time.Millisecond); err != nil {
		return fmt.Errorf("another run is working on %s: %w", r.Spec.Path, cmp.Or(context.Cause(ctx), err))
	}
	if err = cmp.Or(r.forgetBackend(), r.checkUnsaved()); err == nil {
		r.scratch, err = cache.NewScratch(r.cacheDir)
	}
	if err != nil {
		return errors.Join(err, r.lock.Close())
	}
	files := r.Spec.VarFiles
	if len(r.Spec.Vars) > 0 {
		path, err := r.scratch.Write("vars.tfvars.json", modules.JSON(r.Spec.Vars))
		if err != nil {
			return errors.Join(err, r.close())
		}
		files = append(slices.Clip(files), path)
	}
	for _, path := range files {
		r.varFlags = append(r.varFlags, "-var-file="+path)
	}
	return nil
}

func (r *runner) close() error {
	return errors.Join(r.forgetBackend(), r.scratch.Close(), r.lock.Close())
}

func (r *runner) command(argv ...string) proc.Command {
	return proc.Command{
		Argv:     argv,
		Dir:      r.stack.Dir,
		Env:      slices.Concat(r.env, []string{"PWD=" + r.stack.Dir, "TF_DATA_DIR=" + r.stack.DataDir}),
		Orphaned: syscall.SIGTERM,
	}
}

// interruptible turns the end of ctx, for whatever cause, into one SIGINT and time to stop. SIGTERM would
// end the providers in the middle of their calls, and a kill would lose the state and leave it locked.
func interruptible(ctx context.Context) (context.Context, func()) {
	deadline, limited := ctx.Deadline()
	if !limited {
		deadline = time.Now().Add(modules.ApplyLimit)
	}
	longer, release := context.WithDeadline(context.WithoutCancel(ctx), deadline.Add(stopLimit))
	gentle, cancel := context.WithCancelCause(longer)
	stop := context.AfterFunc(ctx, func() {
		interrupt := &proc.Interrupt{Signal: syscall.SIGINT}
		received, ok := errors.AsType[*proc.Interrupt](context.Cause(ctx))
		if ok {
			interrupt.Force = received.Force
		}
		cancel(interrupt)
	})
	return gentle, func() {
		stop()
		cancel(nil)
		release()
	}
}

// run runs a subcommand, which must exit with 0 or with one of some other codes.
func (r *runner) run(ctx context.Context, name string, c proc.Command, codes ...int) (proc.Result, error) {
	if ctx.Err() != nil {
		return proc.Result{}, context.Cause(ctx)
	}
	name = filepath.Base(r.binary) + " " + name
	progress.Report(ctx, name)
	gentle, done := interruptible(ctx)
	defer done()
	result, err := proc.Run(gentle, c)
	if err == nil && result.ExitCode != 0 && !slices.Contains(codes, result.ExitCode) {
		err = fmt.Errorf("it exited with %d", result.ExitCode)
	}
	if err != nil {
		// Only standard error is shown: the plan on standard output is no account of the failure, and its JSON holds secrets.
		return result, &modules.Failure{
			Message: fmt.Sprintf("%s failed: %v", name, cmp.Or(context.Cause(ctx), err)),
			Output:  strings.TrimSpace(string(result.Stderr)),
		}
	}
	return result, nil
}
