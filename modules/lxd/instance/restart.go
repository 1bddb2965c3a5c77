package instance

import (
	"context"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

type restartSpec struct {
	Ref
	timeouts
}

// RestartKind makes lxd.restart.
func RestartKind(schemas *modules.Schemas) modules.Kind {
	return project.Definition[restartSpec, struct{}]{
		Info:  modules.Info{Name: "lxd.restart", Actions: []string{"restart"}},
		Check: checkRestart,
		Plan:  planRestart,
		Apply: applyRestart,
	}.Define(schemas)
}

func checkRestart(client project.Client, spec *restartSpec) modules.Checked {
	checked := modules.Checked{NeedsTrigger: "a restart happens only when it is triggered: give it a `watch`"}
	spec.NeedInstance(client, &checked)
	checked.Barrier = spec.InstanceKey(client)
	checked.Affects = &modules.Extent{}
	for _, volatile := range []string{"/run", "/tmp"} {
		checked.Affects.Keys = append(checked.Affects.Keys, client.FileKey(spec.Instance, volatile))
	}
	return checked
}

func planRestart(ctx context.Context, client project.Client, spec *restartSpec, _ *struct{}) (modules.Plan, error) {
	live, err := spec.Require(ctx, client)
	if err != nil {
		return modules.Plan{}, err
	}
	status := live.PowerState()
	if len(client.Resource.Triggers) == 0 || status == project.Stopped {
		return modules.Plan{}, nil
	}
	if status != project.Running {
		return modules.Plan{}, modules.Fail("instance", "%s is %s, so its restart stays owed until it runs", spec.Instance, status)
	}
	return modules.Plan{Action: modules.Run, Changes: []modules.Change{modules.Added("restart", spec.Instance)}}, nil
}

func applyRestart(ctx context.Context, client project.Client, spec *restartSpec, _ *struct{}) (modules.Outputs, error) {
	steady, cancel := lxdconn.Steady(ctx)
	defer cancel()
	h := &handle{client: client, name: spec.Instance, status: project.Running, stop: spec.stopPolicy()}
	if err := h.restart(steady); err != nil {
		return nil, err
	}
	return nil, spec.waitUntilReady(ctx, client, spec.Instance)
}
