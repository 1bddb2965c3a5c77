package instance

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/progress"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// A server moves an instance to another pool by itself: it makes a copy under a name of its own, deletes the original, and
// renames the copy. The instance is given replacesKey first, so that a later run knows that copy if the server did not finish.

// planPool moves the root disk if the new settings have it in another pool.
func (u *update) planPool(ctx context.Context, expanded *project.Object) error {
	oldPool := u.live.Expanded().RootPool()
	newPool := expanded.RootPool()
	if newPool == oldPool || newPool == "" {
		return nil
	}
	u.step.Pool = newPool
	u.plan.Relocation = modules.Move
	u.show(modules.Changed("pool", oldPool, newPool))
	u.needStop = append(u.needStop, "its pool")
	return u.client.RequireExtension(ctx, "devices", "instance_pool_move")
}

// resumePoolMove gives the instance to go on with if a move to another pool was cut short. Named may be nil.
func (d *instanceDraft) resumePoolMove(ctx context.Context, named *project.Object) (*project.Object, error) {
	if named != nil && named.Config[replacesKey] == "" {
		return named, nil
	}
	exists, err := d.client.Exists(ctx)
	if err != nil || !exists || d.client.WillChange(d.client.Key(project.Projects, d.client.Project)) {
		return named, err
	}
	all, err := d.client.List(ctx, project.Instances.Collection)
	if err != nil {
		return nil, err
	}
	for name := range all {
		isCopy := project.HasPrefix(name, "move-of-", "lxd-move-of-") && all[name].Config[replacesKey] == d.spec.Name
		if !isCopy {
			continue
		}
		if named != nil { // either may be the only one that is whole
			return nil, modules.Fail("", "%s is the copy that the server makes to move %s to another pool, so neither is touched; "+
				"apply again once `%s operation list` no longer shows that move, and if both are still there remove the one that is not wanted",
				name, d.spec.Name, d.client.Product(ctx).Client)
		}
		return all[name], nil
	}
	return named, nil
}

// moveToPool moves a stopped instance with its snapshots, and then gives it its new settings, which no server takes before.
func (h *handle) moveToPool(ctx context.Context, pool, finalName string, edit *project.Edit) error {
	marked := *edit.From
	marked.Config = project.Keys{replacesKey: finalName}.ApplyTo(edit.From.Config)
	mark := &project.Edit{From: edit.From, To: &marked}
	if err := mark.Write(ctx, h.client, h.path()); err != nil {
		return err
	}
	progress.Report(ctx, "moving to the pool "+pool)
	err := h.client.Do(ctx, http.MethodPost, h.path(), api.InstancePost{Name: h.name, Migration: true, Pool: pool})
	if err != nil { // it must not be started while the server may still delete it
		return errors.Join(fmt.Errorf("cannot move %s to the pool %s: %w", h.name, pool, err), h.finishOperations(ctx))
	}
	return h.update(ctx, edit.Replay)
}
