package service

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// applier works on one manager's units of a batch, in order. They share one reload of it, and the time in which they settle.
type applier struct {
	systemd
	reloaded bool
	started  []startedUnit
}

func (k kind) apply(ctx context.Context, b batch) []modules.Result {
	managers, err := openManagers(ctx, k.system.View(b.Env), b)
	if err != nil {
		return modules.FailResults(len(b.Items), modules.Untouched(err))
	}
	appliers := map[string]*applier{}
	for user, manager := range managers {
		appliers[user] = &applier{systemd: manager}
	}
	results := make([]modules.Result, len(b.Items))
	for i, it := range b.Items {
		a := appliers[it.Spec.User]
		results[i].Error = it.Do(ctx, modules.ApplyLimit, func(ctx context.Context) error {
			if err := a.applyUnit(ctx, it); err != nil {
				return err
			}
			if !it.Step.MustStayUp {
				return nil
			}
			return a.watch(ctx, it, &results[i])
		})
	}
	for _, a := range appliers {
		a.awaitSettled(ctx)
	}
	return results
}

func (a *applier) applyUnit(ctx context.Context, it *item) error {
	if a.unreachable != nil {
		return modules.Untouched(a.unreachable)
	}
	if err := a.validate(ctx, it); err != nil {
		return err
	}
	if it.Step.DaemonReload && !a.reloaded {
		if err := a.daemonReload(ctx); err != nil {
			return modules.Untouched(err)
		}
		a.reloaded = true
	}
	if it.Step.AwaitsGenerator {
		return modules.Untouched(a.planAgainIfGenerated(ctx, it.Step.Unit))
	}
	for i, call := range it.Step.Calls {
		isLast := i == len(it.Step.Calls)-1
		if isLast && it.Step.Starts {
			return a.start(ctx, call[0], &it.Step)
		}
		if err := a.call(ctx, call, it.Step.Unit); err != nil {
			return err
		}
	}
	return nil
}

// validate runs the user's check, if the unit is about to read its configuration. It runs in the user's own locale.
func (a *applier) validate(ctx context.Context, it *item) error {
	argv := it.Spec.Validate
	if !it.Step.Starts || len(argv) == 0 {
		return nil
	}
	result, err := a.system.Runner(ctx, a.asOwner(proc.Command{Argv: argv, Dir: a.workingDir(it)}))
	if err == nil && result.ExitCode != 0 {
		err = tool.Failed(argv[0], result)
	}
	if err == nil {
		return nil
	}
	return &modules.Failure{
		Field:     "validate",
		Message:   fmt.Sprintf("validate: %v, so %s is left as it was", err, it.Step.Unit),
		Output:    result.Output(),
		Untouched: true,
	}
}

// workingDir is the state's folder, or the home for a user, who may not be able to enter that.
func (a *applier) workingDir(it *item) string {
	if a.account != nil {
		return a.system.Path(a.account.Home)
	}
	return it.Dir
}

// planAgainIfGenerated always fails: as Stale if the reload has brought the unit, so that the engine plans it again.
func (a *applier) planAgainIfGenerated(ctx context.Context, name string) error {
	u, err := a.showOne(ctx, name)
	if err != nil {
		return err
	}
	if u.missing() {
		return a.lacksUnit(name)
	}
	return &modules.Failure{Message: name + " has only now been generated", Stale: true}
}

// call makes any planned call but the one that starts the unit.
func (a *applier) call(ctx context.Context, call []string, name string) error {
	args := slices.Concat(call, []string{"--", name})
	if call[0] == "disable" {
		return a.disable(ctx, args, name)
	}
	_, err := a.systemctl(ctx, args...)
	if call[0] == "reset-failed" {
		return nil // A unit that has been unloaded since has no failure left to reset.
	}
	return err
}

// disable keeps the link through which systemd knows a unit whose file is elsewhere. systemctl removes that with the others.
func (a *applier) disable(ctx context.Context, args []string, name string) error {
	targetByLink := map[string]string{}
	for _, path := range unitPaths(name, []string{a.adminDir, a.runtimeDir}) {
		link := a.system.Path(path)
		target, err := os.Readlink(link)
		if err == nil {
			targetByLink[link] = target
		}
	}
	_, err := a.systemctl(ctx, args...)
	for link, target := range targetByLink {
		restoreErr := a.restoreLink(ctx, link, target)
		err = cmp.Or(err, restoreErr)
	}
	return err
}

func (a *applier) restoreLink(ctx context.Context, link, target string) error {
	_, err := os.Lstat(link)
	if err == nil {
		return nil
	}
	var linkErr error
	if a.isUsers() {
		// The folder is the user's, so root does not write in it.
		_, linkErr = a.system.RunExplained(ctx, "ln", a.asOwner(proc.Command{Argv: []string{"ln", "-sT", "--", target, link}, Dir: "/"}))
	} else {
		linkErr = os.Symlink(target, link)
	}
	reloadErr := a.daemonReload(ctx)
	return cmp.Or(linkErr, reloadErr)
}

// start starts, restarts or reloads a unit.
func (a *applier) start(ctx context.Context, verb string, s *step) error {
	switch {
	case isTemplate(s.Unit):
		return a.runJob(ctx, verb, instanceOf(s.Unit, "*"))
	case s.SocketService != "":
		return a.startSocket(ctx, verb, s.Unit, s.SocketService)
	}
	return a.runJob(ctx, verb, s.Unit)
}

// startSocket opens a socket while its service is stopped. The service is started again whatever happens.
func (a *applier) startSocket(ctx context.Context, verb, socket, service string) error {
	err := a.runJob(ctx, "stop", service)
	if err == nil {
		err = a.runJob(ctx, verb, socket)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), modules.ReadLimit)
	defer cancel()
	startErr := a.runJob(ctx, "start", service)
	return cmp.Or(err, startErr)
}

// runJob makes a call whose failure the unit's log may explain.
func (a *applier) runJob(ctx context.Context, verb, name string) error {
	if _, err := a.systemctl(ctx, verb, "--", name); err != nil {
		return a.withLog(ctx, name, err)
	}
	return nil
}
