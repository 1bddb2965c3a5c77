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
	occasion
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
	var checked modules.Checked
	spec.requireOccasion(client, &checked, "a restart")
	spec.NeedInstance(client, &checked)
	checked.Barrier = spec.InstanceKey(client)
	checked.Affects = client.RestartExtent(spec.Instance)
	return checked
}

func planRestart(ctx context.Context, client project.Client, spec *restartSpec, _ *struct{}) (modules.Plan, error) {
	live, err := spec.Require(ctx, client)
	if err != nil {
		return modules.Plan{}, err
	}
	status := live.PowerState()
	if !spec.isDue(client) || status == project.Stopped {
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
