package lxd

import (
	"context"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
)

type restartSpec struct {
	inside
	patience
}

func restartKind() kind[restartSpec, struct{}] {
	return kind[restartSpec, struct{}]{name: "lxd.restart", actions: []string{"restart"}, check: checkRestart, plan: planRestart, apply: applyRestart}
}

func checkRestart(at site, spec *restartSpec) modules.Checked {
	c := modules.Checked{NeedsTrigger: "a restart happens only when it is triggered: give it a `watch`"}
	spec.check(at, &c, true)
	return c
}

func planRestart(ctx context.Context, at site, spec *restartSpec, _ *struct{}) (modules.Plan, error) {
	instance, err := spec.locate(ctx, at, false)
	switch {
	case err != nil || len(at.Triggers) == 0 || statusOf(instance) == stopped:
		return modules.Plan{}, err
	case statusOf(instance) != running:
		return modules.Plan{}, modules.Fail("instance", "%s is %s, so its restart stays owed until it runs", spec.Instance, statusOf(instance))
	}
	return modules.Plan{Action: modules.Run, Changes: []modules.Change{modules.Added("restart", spec.Instance)}}, nil
}

func applyRestart(ctx context.Context, at site, spec *restartSpec, _ *struct{}) (modules.Outputs, error) {
	steady, cancel := lxdconn.Steady(ctx)
	defer cancel()
	m := &machine{site: at, name: spec.Instance, status: running, stopping: spec.stopping()}
	if err := m.restart(steady); err != nil {
		return nil, err
	}
	return nil, spec.await(ctx, at, spec.Instance)
}
