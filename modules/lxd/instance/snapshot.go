package instance

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/canonical/lxd/shared/api"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// snapshotSpec is one snapshot with a Name, or else a series of timestamped ones.
type snapshotSpec struct {
	Ref
	project.Series
}

// SnapshotKind makes lxd.snapshot.
func SnapshotKind(schemas *modules.Schemas) modules.Kind {
	return project.Definition[snapshotSpec, project.SeriesStep]{
		Info:   modules.Info{Name: project.Snapshots.Kind, Actions: []string{"restart"}},
		Check:  checkSnapshot,
		Plan:   planSnapshot,
		Apply:  applySnapshot,
		Export: exportSnapshots,
	}.Define(schemas)
}

func snapshotsPath(instanceName string) string {
	return project.Instances.Path(instanceName) + "/snapshots"
}

func snapshotPath(instanceName, name string) string {
	return snapshotsPath(instanceName) + "/" + url.PathEscape(name)
}

// key is that of one of the instance's snapshots.
func (s *snapshotSpec) key(client project.Client, name string) string {
	return client.Key(project.Snapshots, s.Instance+"/"+name)
}

func checkSnapshot(client project.Client, spec *snapshotSpec) modules.Checked {
	checked := modules.Checked{Object: spec.key(client, spec.Pattern(client)), Absent: spec.State.Absent()}
	spec.NeedInstance(client, &checked)
	// What a snapshot holds depends on all that is done in the instance before it, and none of that may overlap it.
	checked.Barrier = spec.InstanceKey(client)
	checked.Affects = &modules.Extent{Complete: true}
	spec.CheckSeries(client, project.Snapshots, &checked)
	return checked
}

func planSnapshot(ctx context.Context, client project.Client, spec *snapshotSpec, step *project.SeriesStep) (plan modules.Plan, err error) {
	parent, err := spec.RequireUnlessAbsent(ctx, client, spec.State)
	if parent == nil {
		return modules.Plan{}, err
	}
	if parent.ToBeMoved {
		return Deferral(parent), nil
	}
	var all map[string]*project.Object
	if !parent.ToBeCreated {
		all, err = client.List(ctx, snapshotsPath(spec.Instance))
		if err != nil {
			return modules.Plan{}, err
		}
	}
	keyOf := func(name string) string { return spec.key(client, name) }
	plan, *step = spec.PlanSeries(client, slices.Sorted(maps.Keys(all)), keyOf)
	return plan, nil
}

// applySnapshot removes the old ones only once the new one has been taken.
func applySnapshot(ctx context.Context, client project.Client, spec *snapshotSpec, step *project.SeriesStep) (modules.Outputs, error) {
	if step.Take {
		// The zero time keeps the instance's snapshots.expiry from removing what is declared.
		request := api.InstanceSnapshotsPost{Name: spec.NextName(client), ExpiresAt: &time.Time{}}
		if err := client.Do(ctx, http.MethodPost, snapshotsPath(spec.Instance), request); err != nil {
			return nil, fmt.Errorf("cannot take a snapshot of %s: %w", spec.Instance, err)
		}
	}
	for _, name := range step.Delete {
		if err := client.Do(ctx, http.MethodDelete, snapshotPath(spec.Instance, name), nil); err != nil {
			return nil, fmt.Errorf("cannot delete the snapshot %s/%s: %w", spec.Instance, name, err)
		}
	}
	return nil, nil
}
