package terraform

import (
	"bytes"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/terraform/cache"
)

// exitChanges is how `plan -detailed-exitcode` says that there is work.
const exitChanges = 2

// isOpenTofu reads from what init has printed which of the two binaries it is.
func isOpenTofu(initOutput []byte) bool { return bytes.Contains(initOutput, []byte("OpenTofu")) }

// complainsOfWorkspaces reads from what a failed init has printed whether it stumbled on workspaces. Its exit code does not tell.
func complainsOfWorkspaces(initErrors string) bool {
	return strings.Contains(initErrors, "state migration") || strings.Contains(initErrors, "selected workspace")
}

// init initialises the stack through the cache.
func (r *runner) init(ctx context.Context, flags ...string) error {
	err := r.initOnce(ctx, flags...)
	if r.failsAtWorkspaces(err) && r.adoptWorkspaces(ctx) {
		return r.initOnce(ctx, flags...)
	}
	return err
}

func (r *runner) initOnce(ctx context.Context, flags ...string) error {
	c := r.command(slices.Concat([]string{r.binary, "init", "-input=false", "-no-color", r.locking}, flags, r.varFlags)...)
	if len(r.Spec.BackendConfig) > 0 {
		path, err := r.scratch.Write("backend.json", modules.JSON(r.Spec.BackendConfig))
		if err != nil {
			return err
		}
		c.Argv = append(c.Argv, "-backend-config="+path)
	}
	warnings := make(chan string, 32)
	in := cache.Invocation{
		Argv:       c.Argv,
		Dir:        c.Dir,
		Env:        slices.Concat(os.Environ(), c.Env),
		IsBinary:   true,
		Registries: r.Spec.Registries,
	}
	session, err := cache.Start(ctx, r.cacheDir, in, func(message string) {
		select {
		case warnings <- message:
		default:
		}
	})
	if err != nil {
		return err
	}
	c.Argv = session.Argv
	c.Env = append(c.Env, session.Env...)
	result, err := r.run(ctx, "init", c)
	r.isTofu = isOpenTofu(result.Stdout)
	session.Finish(ctx, err == nil)
	// Init knows only that the proxy failed, and these say why.
	failure, failed := errors.AsType[*modules.Failure](err)
	for failed && len(warnings) > 0 {
		failure.Output += "\n" + <-warnings
	}
	if err == nil && !r.Spec.InitOnly {
		return r.relocateModules()
	}
	return err
}

func (r *runner) planFile() string { return filepath.Join(r.scratch.Dir, "plan") }

// plan saves a plan, and reads it.
func (r *runner) plan(ctx context.Context) (*savedPlan, error) {
	argv := []string{r.binary, "plan", "-input=false", "-no-color", "-detailed-exitcode", r.locking, "-out=" + r.planFile()}
	if r.Spec.State.Absent() {
		argv = append(argv, "-destroy")
	}
	argv = append(argv, r.varFlags...)
	planned, err := r.run(ctx, "plan", r.command(argv...), exitChanges)
	if err != nil {
		return nil, err
	}
	show := r.command(r.binary, "show", "-json", "-no-color")
	if r.isTofu {
		// A variable may be the key of an encrypted plan.
		show.Argv = append(show.Argv, r.varFlags...)
	}
	show.Argv = append(show.Argv, r.planFile())
	show.Limit = maxPlanBytes
	shown, err := r.run(ctx, "show", show)
	if err != nil {
		return nil, err
	}
	saved := &savedPlan{hasWork: planned.ExitCode == exitChanges}
	if err := json.Unmarshal(shown.Stdout, saved); err != nil || !strings.HasPrefix(saved.Format, "1.") {
		return nil, fmt.Errorf("%s printed a plan that is not JSON of format 1; it must be OpenTofu 1.9, Terraform 1.3 or later", r.binary)
	}
	return saved, nil
}

// apply runs the saved plan. It prints to a file: if trueup were killed, a pipe would end it before it had saved its state.
func (r *runner) apply(ctx context.Context, saved *savedPlan) error {
	log := filepath.Join(r.scratch.Dir, "errors")
	argv := []string{"/bin/sh", "-c", `exec "$@" >/dev/null 2>"$0"`, log, r.binary, "apply", "-input=false", "-no-color", lockWait}
	if saved.takesVariables(r.isTofu) {
		argv = append(argv, r.varFlags...)
	}
	_, err := r.run(ctx, "apply", r.command(append(argv, r.planFile())...))
	failure, failed := errors.AsType[*modules.Failure](err)
	if failed {
		printed, _ := os.ReadFile(log) // It may not have started.
		failure.Output += strings.TrimSpace(string(printed))
	}
	return err
}
