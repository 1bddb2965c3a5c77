package lxd

import (
	"context"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
)

// inside is the fields of a kind that works on an instance.
type inside struct {
	where
	Instance string `json:"instance"`
}

// check orders a resource after its instance, and puts it in that scope. It is in the host's too, where a command may do anything to LXD.
func (i inside) check(at site, c *modules.Checked, barrier bool) {
	checkInstanceName(c, "instance", i.Instance)
	scope := at.key(instances, i.Instance)
	if c.Needs, c.Scopes = append(c.Needs, scope), []string{modules.Host, scope}; barrier {
		c.Barrier = scope
	}
}

// locate gives the instance. For a removal it may be nil, since nothing is in an instance that does not exist.
func (i inside) locate(ctx context.Context, at site, absent bool) (*object, error) {
	if !absent {
		return at.existing(ctx, "instance", instances, i.Instance)
	}
	if gone, err := at.projectGone(ctx); gone || err != nil {
		return nil, err
	}
	return at.find(ctx, instances, i.Instance)
}

// awaited is the plan of what cannot be read until a pending instance is in place.
func (o *object) awaited() modules.Plan {
	verb := "started"
	if o.New {
		verb = "created"
	} else if o.Elsewhere {
		verb = "renamed or moved"
	}
	return modules.Plan{Action: modules.Deferred, Reason: "the instance " + o.Name + " is still to be " + verb}
}

type restartSpec struct {
	inside
	StopTimeout *modules.Duration `json:"stop_timeout"`
	ForceStop   bool              `json:"force_stop"`
	WaitFor     []string          `json:"wait_for"`
	WaitTimeout modules.Duration  `json:"wait_timeout"`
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
	m := &machine{site: at, name: spec.Instance, status: running, stopping: stoppingOf(spec.StopTimeout, spec.ForceStop)}
	if err := m.restart(steady); err != nil {
		return nil, err
	}
	return nil, at.await(ctx, spec.Instance, spec.WaitFor, spec.WaitTimeout)
}
