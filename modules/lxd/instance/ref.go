package instance

import (
	"context"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// Ref is the fields with which a kind that works on an instance names it.
type Ref struct {
	project.Location
	Instance string `json:"instance"`
}

// NeedInstance orders a resource after its instance, and puts it in that instance's scope. It is in the host's too,
// where a command may do anything to LXD.
func (r Ref) NeedInstance(client project.Client, checked *modules.Checked) {
	checkInstanceName(checked, "instance", r.Instance)
	key := r.InstanceKey(client)
	checked.Needs = append(checked.Needs, key)
	checked.Scopes = []string{modules.Host, key}
}

// InstanceKey is the key of the instance, which also names its scope.
func (r Ref) InstanceKey(client project.Client) string {
	return client.Key(project.Instances, r.Instance)
}

// Require gives the instance as pending work would leave it. It must exist.
func (r Ref) Require(ctx context.Context, client project.Client) (*project.Object, error) {
	return client.Require(ctx, "instance", project.Instances, r.Instance)
}

// RequireUnlessAbsent is Require, except that for a removal it may give nil: nothing is in an instance that does
// not exist.
func (r Ref) RequireUnlessAbsent(ctx context.Context, client project.Client, state modules.State) (*project.Object, error) {
	if !state.Absent() {
		return r.Require(ctx, client)
	}
	return findInstance(ctx, client, r.Instance)
}

// findInstance gives an instance or nil, in a project that need not exist.
func findInstance(ctx context.Context, client project.Client, name string) (*project.Object, error) {
	exists, err := client.Exists(ctx)
	if err != nil || !exists {
		return nil, err
	}
	return client.Find(ctx, project.Instances, name)
}

// Deferral is the plan of what cannot be read until pending work on an instance is done.
func Deferral(pending *project.Object) modules.Plan {
	verb := "started"
	switch {
	case pending.ToBeCreated:
		verb = "created"
	case pending.ToBeMoved:
		verb = "renamed or moved"
	}
	return modules.Plan{Action: modules.Deferred, Reason: "the instance " + pending.Name + " is still to be " + verb}
}
