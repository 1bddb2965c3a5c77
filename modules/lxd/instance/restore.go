package instance

import (
	"context"
	"fmt"
	"net/http"

	"github.com/canonical/lxd/shared"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lib/progress"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

type restoreSpec struct {
	Ref
	timeouts
	occasion
	Snapshot string `json:"snapshot"`
}

type restoreStep struct {
	// Restarts is set if the instance runs.
	Restarts bool `json:"restarts,omitzero"`
}

// RestoreKind makes lxd.restore.
func RestoreKind(schemas *modules.Schemas) modules.Kind {
	return project.Definition[restoreSpec, restoreStep]{
		Info:  modules.Info{Name: "lxd.restore", Actions: []string{"restart"}},
		Check: checkRestore,
		Plan:  planRestore,
		Apply: applyRestore,
	}.Define(schemas)
}

func (s *restoreSpec) fullName() string { return s.Instance + "/" + s.Snapshot }

func checkRestore(client project.Client, spec *restoreSpec) modules.Checked {
	var checked modules.Checked
	spec.requireOccasion(client, &checked, "a restore")
	spec.NeedInstance(client, &checked)
	checked.Barrier = spec.InstanceKey(client)
	if !client.Resource.Waits("snapshot") {
		project.Snapshots.CheckName(&checked, "snapshot", spec.Snapshot)
		checked.Needs = append(checked.Needs, client.Key(project.Snapshots, spec.fullName()))
	}
	return checked
}

// planRestore calls a restore a replacement, since the instance as it is does not survive it.
func planRestore(ctx context.Context, client project.Client, spec *restoreSpec, step *restoreStep) (modules.Plan, error) {
	live, err := spec.Require(ctx, client)
	if err != nil || !spec.isDue(client) {
		return modules.Plan{}, err
	}
	if live.ToBeMoved {
		return Deferral(live), nil
	}
	snapshot, err := findOriginal(ctx, client, "snapshot", spec.fullName())
	if err != nil {
		return modules.Plan{}, err
	}
	status := live.PowerState()
	switch {
	case shared.IsTrue(live.ExpandedConfig[protectionKey]):
		return modules.Plan{}, modules.Fail("instance", "%s has %s set, and a restore discards its data; lift that first", live.Name, protectionKey)
	case isMoving(live):
		return modules.Plan{}, modules.Fail("instance", "a move of %s is unfinished; finish that first", live.Name)
	case status != project.Running && status != project.Stopped:
		return modules.Plan{}, modules.Fail("instance", "%s is %s; let it run, or stop it", live.Name, status)
	}
	step.Restarts = status == project.Running

	restored := *live
	restored.Config = snapshot.Config
	restored.Devices = snapshot.Devices
	restored.Profiles = snapshot.Profiles
	restored.ToBeStarted = step.Restarts
	plan := modules.Plan{
		Action:  modules.Replace,
		Changes: append([]modules.Change{modules.Added("restore", spec.fullName())}, diffSettings(live, &restored)...),
		Effects: []modules.Effect{restored.Effect(spec.InstanceKey(client))},
		Reason:  "all that has been written to its root disk since the snapshot is lost",
	}
	if step.Restarts {
		plan.Reason += "; it will restart"
	}
	return plan, nil
}

// applyRestore leaves the stop and the start to the server, which finishes them even if the run is killed.
func applyRestore(ctx context.Context, client project.Client, spec *restoreSpec, step *restoreStep) (modules.Outputs, error) {
	steady, cancel := lxdconn.Steady(ctx)
	defer cancel()
	progress.Report(ctx, "restoring")
	if err := client.Do(steady, http.MethodPut, project.Instances.Path(spec.Instance), map[string]string{"restore": spec.Snapshot}); err != nil {
		return nil, fmt.Errorf("cannot restore %s: %w", spec.fullName(), err)
	}
	if !step.Restarts {
		return nil, nil
	}
	return nil, spec.waitUntilReady(ctx, client, spec.Instance)
}
