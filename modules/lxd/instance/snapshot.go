package instance

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/canonical/lxd/shared/api"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// stampLayout ends the name of a timestamped snapshot. It is in UTC, so names sort by age.
const stampLayout = "20060102-150405.000"

// snapshotSpec is one snapshot with a Name, or else a series of timestamped ones.
type snapshotSpec struct {
	Ref
	Name   string           `json:"name,omitempty"`
	State  modules.State    `json:"state,omitempty"`
	Every  modules.Duration `json:"every,omitzero"`
	Keep   int              `json:"keep,omitzero"`
	Prefix string           `json:"prefix,omitempty"`
}

type snapshotStep struct {
	Take   bool     `json:"take,omitzero"`
	Delete []string `json:"delete,omitempty"`
}

// SnapshotKind makes lxd.snapshot.
func SnapshotKind(schemas *modules.Schemas) modules.Kind {
	return project.Definition[snapshotSpec, snapshotStep]{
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

func (s *snapshotSpec) isSeries() bool { return s.Name == "" }

// seriesPrefix starts the names of the resource's own timestamped snapshots.
func (s *snapshotSpec) seriesPrefix(client project.Client) string {
	if s.Prefix != "" {
		return s.Prefix + "-"
	}
	id := regexp.MustCompile(`[^\w.-]+`).ReplaceAllString(client.Resource.ID, "_")
	return "trueup-" + strings.Trim(id, "_") + "-"
}

// key is that of one of the instance's snapshots.
func (s *snapshotSpec) key(client project.Client, name string) string {
	return client.Key(project.Snapshots, s.Instance+"/"+name)
}

// ownKey is that of the snapshot, or of the whole series.
func (s *snapshotSpec) ownKey(client project.Client) string {
	if s.isSeries() {
		return s.key(client, s.seriesPrefix(client)+"*")
	}
	return s.key(client, s.Name)
}

func checkSnapshot(client project.Client, spec *snapshotSpec) modules.Checked {
	checked := modules.Checked{Object: spec.ownKey(client), Absent: spec.State.Absent()}
	spec.NeedInstance(client, &checked)
	// What a snapshot holds depends on all that is done in the instance before it, and none of that may overlap it.
	checked.Barrier = spec.InstanceKey(client)
	checked.Affects = &modules.Extent{Complete: true}
	project.Snapshots.CheckName(&checked, "name", cmp.Or(spec.Name, spec.Prefix))
	if !spec.isSeries() {
		project.Snapshots.CheckLength(&checked, "name", spec.Name, "")
		return checked
	}
	project.Snapshots.CheckLength(&checked, "prefix", spec.seriesPrefix(client), stampLayout)
	scheduled := spec.Every != 0 || client.Resource.Waits("every")
	if !scheduled && !checked.Absent {
		checked.NeedsTrigger = "a snapshot must say when it is taken: give it a `name`, `every` or a `watch`"
	}
	return checked
}

// snapshotDraft is the plan of one snapshot or series while it is being made.
type snapshotDraft struct {
	client project.Client
	spec   *snapshotSpec
	step   *snapshotStep
	plan   modules.Plan
}

func planSnapshot(ctx context.Context, client project.Client, spec *snapshotSpec, step *snapshotStep) (modules.Plan, error) {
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
	d := &snapshotDraft{client: client, spec: spec, step: step}
	own, newest := d.pickOwn(all)
	switch {
	case spec.State.Absent():
		d.planDeletion(modules.Delete, own)
	case spec.isSeries():
		d.planSeries(own, newest)
	default:
		d.planNamed(own != nil)
	}
	return d.plan, nil
}

// pickOwn gives the resource's snapshots, oldest first, and the time of the newest timestamped one that is not in
// the future.
func (d *snapshotDraft) pickOwn(all map[string]*project.Object) (names []string, newest time.Time) {
	if !d.spec.isSeries() {
		if all[d.spec.Name] != nil {
			names = []string{d.spec.Name}
		}
		return names, newest
	}
	prefix := d.spec.seriesPrefix(d.client)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		stamp, hasPrefix := strings.CutPrefix(name, prefix)
		taken, err := time.Parse(stampLayout, stamp)
		if !hasPrefix || err != nil {
			continue
		}
		names = append(names, name)
		if time.Until(taken) < time.Minute {
			newest = taken
		}
	}
	return names, newest
}

func (d *snapshotDraft) triggered() bool { return len(d.client.Resource.Triggers) > 0 }

func (d *snapshotDraft) planNamed(exists bool) {
	d.plan.Outputs = modules.Outputs{"name": modules.JSON(d.spec.Name)}
	switch {
	case !exists:
		d.planTaking(modules.Added("name", d.spec.Name))
	case d.triggered():
		d.plan.Notice = "the snapshot exists, and is never overwritten; leave `name` out for a new one at each trigger"
	}
}

func (d *snapshotDraft) planSeries(own []string, newest time.Time) {
	due := d.spec.Every > 0 && time.Since(newest) >= time.Duration(d.spec.Every)
	if !due && !d.triggered() {
		latest := ""
		if own != nil {
			latest = own[len(own)-1]
		}
		d.plan.Outputs = modules.Outputs{"name": modules.JSON(latest)}
		d.planDeletion(modules.Update, d.spec.expired(own, 0))
		return
	}
	d.planTaking(modules.Added("prefix", d.spec.seriesPrefix(d.client)))
	d.plan.Reason = "its name is the prefix and the time at which it is taken"
	d.planDeletion(modules.Create, d.spec.expired(own, 1))
	for i := range d.plan.Changes {
		d.plan.Changes[i].WriteOnly = true // the next may be due by the time this one is read back
	}
}

// expired picks the oldest snapshots of a series that go beyond `keep` once some more have been added.
func (s *snapshotSpec) expired(own []string, added int) []string {
	if s.Keep == 0 {
		return nil
	}
	return own[:max(len(own)+added-s.Keep, 0)]
}

func (d *snapshotDraft) planTaking(change modules.Change) {
	d.step.Take = true
	d.plan.Action = modules.Create
	d.plan.Changes = append(d.plan.Changes, change)
	d.plan.Effects = append(d.plan.Effects, modules.Effect{Key: d.spec.ownKey(d.client)})
}

// planDeletion deletes some snapshots. If there are any, the plan gets the action.
func (d *snapshotDraft) planDeletion(action modules.Action, names []string) {
	d.step.Delete = names
	for _, name := range names {
		d.plan.Action = action
		d.plan.Changes = append(d.plan.Changes, modules.Removed("snapshots."+name, "present"))
		d.plan.Effects = append(d.plan.Effects, project.Gone(d.spec.key(d.client, name)))
	}
}

// applySnapshot removes the old ones only once the new one has been taken.
func applySnapshot(ctx context.Context, client project.Client, spec *snapshotSpec, step *snapshotStep) (modules.Outputs, error) {
	if step.Take {
		// The zero time keeps the instance's snapshots.expiry from removing what is declared.
		request := api.InstanceSnapshotsPost{Name: spec.Name, ExpiresAt: &time.Time{}}
		if spec.isSeries() {
			request.Name = spec.seriesPrefix(client) + time.Now().UTC().Format(stampLayout)
		}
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
