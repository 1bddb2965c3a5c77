package lxd

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

type volumeSnapshotSpec struct {
	project.Location
	project.Series
	Pool        string `json:"pool"`
	Volume      string `json:"volume"`
	Target      string `json:"target,omitempty"`
	RenamedFrom string `json:"renamed_from,omitempty"`
}

type volumeSnapshotStep struct {
	project.SeriesStep
	Rename bool `json:"rename,omitzero"`
	// Member is the member of a cluster that holds the volume.
	Member string `json:"member,omitempty"`
}

func volumeSnapshotKind() modules.Kind {
	return project.Definition[volumeSnapshotSpec, volumeSnapshotStep]{
		Info:   modules.Info{Name: project.VolumeSnapshots.Kind, Actions: []string{"restart"}, Batches: true},
		Check:  checkVolumeSnapshot,
		Plan:   planVolumeSnapshot,
		Apply:  applyVolumeSnapshot,
		Export: exportVolumeSnapshots,
	}.Define(objectSchemas)
}

func (s *volumeSnapshotSpec) volumeName() string { return s.Pool + "/" + s.Volume }

// key is that of one of the volume's snapshots.
func (s *volumeSnapshotSpec) key(client project.Client, name string) string {
	return client.MemberKey(project.VolumeSnapshots, s.volumeName()+"/"+name, s.Target)
}

func (s *volumeSnapshotSpec) isRenamed() bool {
	return s.RenamedFrom != "" && s.RenamedFrom != s.Name && !s.State.Absent()
}

func checkVolumeSnapshot(client project.Client, spec *volumeSnapshotSpec) modules.Checked {
	checked := modules.Checked{Object: spec.key(client, spec.Pattern(client)), Absent: spec.State.Absent()}
	project.Pools.CheckName(&checked, "pool", spec.Pool)
	project.Volumes.CheckName(&checked, "volume", spec.Volume)
	client.Need(&checked, project.Volumes, spec.volumeName())
	// What a snapshot holds depends on all that is done before it, in whichever instance has the volume.
	checked.Barrier = modules.Host
	checked.Affects = &modules.Extent{Complete: true}
	spec.CheckSeries(client, project.VolumeSnapshots, &checked)
	if spec.isRenamed() {
		project.VolumeSnapshots.CheckName(&checked, "renamed_from", spec.RenamedFrom)
		checked.Claims = append(checked.Claims, spec.key(client, spec.RenamedFrom))
	}
	return checked
}

func planVolumeSnapshot(ctx context.Context, client project.Client, spec *volumeSnapshotSpec, step *volumeSnapshotStep) (modules.Plan, error) {
	volume, err := spec.findVolume(ctx, client)
	if volume == nil {
		return modules.Plan{}, err
	}
	step.Member = volume.Member()
	existing, err := snapshotNames(ctx, client, spec.Pool, volume)
	if err != nil {
		return modules.Plan{}, err
	}
	if spec.isRenamed() && slices.Contains(existing, spec.RenamedFrom) {
		step.Rename = true
		return spec.planRename(client, existing)
	}
	plan, series := spec.PlanSeries(client, existing, func(name string) string { return spec.key(client, name) })
	step.SeriesStep = series
	if series.Take && volume.ContentType == "iso" {
		return plan, modules.Fail("volume", "the volume %s is an ISO image, of which the server takes no snapshots", spec.volumeName())
	}
	return plan, nil
}

// findVolume gives the volume as pending work would leave it. Only for a removal may it be nil.
func (s *volumeSnapshotSpec) findVolume(ctx context.Context, client project.Client) (*project.Object, error) {
	exists, err := client.Exists(ctx)
	isGone := !exists && s.State.Absent()
	if err != nil || isGone {
		return nil, err
	}
	volume, err := client.FindOnMember(ctx, project.Volumes, s.volumeName(), s.Target)
	if volume == nil && err == nil && !s.State.Absent() {
		return nil, client.Lacks("volume", project.Volumes, s.volumeName())
	}
	return volume, err
}

// snapshotNames lists, sorted, those of a volume. The listing of a pool's volumes has them, as VOLUME/NAME.
func snapshotNames(ctx context.Context, client project.Client, pool string, volume *project.Object) ([]string, error) {
	if volume.ToBeCreated {
		return nil, nil
	}
	collection, _ := project.Volumes.CollectionOf(pool + "/" + volume.Name)
	all, err := client.List(ctx, collection)
	var names []string
	for _, listedName := range slices.Sorted(maps.Keys(all)) {
		name, isOwn := strings.CutPrefix(listedName, volume.Name+"/")
		if isOwn && all[listedName].On(volume.Member()) != nil {
			names = append(names, name)
		}
	}
	return names, err
}

func (s *volumeSnapshotSpec) planRename(client project.Client, existing []string) (modules.Plan, error) {
	if slices.Contains(existing, s.Name) {
		return modules.Plan{}, modules.Fail("renamed_from", "the snapshots %s and %s both exist; remove one, or leave `renamed_from` out", s.RenamedFrom, s.Name)
	}
	formerKey := s.key(client, s.RenamedFrom)
	return modules.Plan{
		Action:  modules.Update,
		Changes: []modules.Change{modules.Changed("name", s.RenamedFrom, s.Name)},
		Effects: []modules.Effect{project.Gone(formerKey), {Key: s.key(client, s.Name)}},
		Renames: map[string]string{formerKey: s.key(client, s.Name)},
		Outputs: modules.Outputs{"name": modules.JSON(s.Name)},
	}, nil
}

// applyVolumeSnapshot removes the old ones only once the new one has been taken.
func applyVolumeSnapshot(ctx context.Context, client project.Client, spec *volumeSnapshotSpec, step *volumeSnapshotStep) (modules.Outputs, error) {
	pathOf := func(name string) string {
		return project.OnMember(project.VolumeSnapshots.Path(spec.volumeName()+"/"+name), step.Member)
	}
	if step.Rename {
		return nil, client.Do(ctx, http.MethodPost, pathOf(spec.RenamedFrom), api.StorageVolumeSnapshotPost{Name: spec.Name})
	}
	if step.Take {
		// The zero time keeps the volume's snapshots.expiry from removing what is declared.
		request := api.StorageVolumeSnapshotsPost{Name: spec.NextName(client), ExpiresAt: &time.Time{}}
		collection, _ := project.VolumeSnapshots.CollectionOf(spec.volumeName() + "/" + request.Name)
		if err := client.Do(ctx, http.MethodPost, project.OnMember(collection, step.Member), request); err != nil {
			return nil, fmt.Errorf("cannot take a snapshot of %s: %w", spec.volumeName(), err)
		}
	}
	for _, name := range step.Delete {
		if err := client.Do(ctx, http.MethodDelete, pathOf(name), nil); err != nil {
			return nil, fmt.Errorf("cannot delete the snapshot %s/%s: %w", spec.volumeName(), name, err)
		}
	}
	return nil, nil
}

// exportVolumeSnapshots takes the names of snapshots, as POOL/VOLUME/NAME, and those of volumes for all their snapshots.
func exportVolumeSnapshots(ctx context.Context, client project.Client, names []string) ([]modules.Exported, error) {
	volumes, err := client.ListEverywhere(ctx, project.Volumes)
	if err != nil {
		return nil, err
	}
	var all []modules.Exported
	selection := project.Select(names)
	for _, volume := range volumes {
		exported, err := exportSnapshotsOf(ctx, volume, selection)
		if err != nil {
			return nil, err
		}
		all = append(all, exported...)
	}
	return all, selection.RequireFound("volume or snapshot")
}

// exportSnapshotsOf describes a snapshot that rotates only if that is asked for by its name.
func exportSnapshotsOf(ctx context.Context, volume project.Listed, selection project.Selection) ([]modules.Exported, error) {
	wantsAll := selection.Match(volume.Client, volume.Name)
	spec := volumeSnapshotSpec{Location: volume.Client.Location(), Target: volume.Object.Member()}
	spec.Pool, spec.Volume = project.SplitPart(volume.Name)
	names, err := snapshotNames(ctx, volume.Client, spec.Pool, volume.Object)
	if err != nil {
		return nil, err
	}
	// Only the volume's own listing says when they expire.
	var snapshots map[string]*project.Object
	if wantsAll && names != nil {
		collection, _ := project.VolumeSnapshots.CollectionOf(volume.Name + "/")
		snapshots, err = volume.Client.List(ctx, project.OnMember(collection, spec.Target))
		if err != nil {
			return nil, err
		}
	}
	var all []modules.Exported
	var rotating []string
	for _, name := range names {
		named := selection.Match(volume.Client, volume.Name+"/"+name) && len(selection) > 0
		if !named && !wantsAll {
			continue
		}
		// Some versions list a snapshot under its volume's name too.
		if !named && project.Rotates(name, cmp.Or(snapshots[name], snapshots[spec.Volume+"/"+name])) {
			rotating = append(rotating, name)
			continue
		}
		spec.Name = name
		exported := volume.Client.NewExported(project.VolumeSnapshots, volume.Name+"/"+name)
		if spec.Target != "" {
			exported.ID += "-" + spec.Target
		}
		exported.Object = spec.key(volume.Client, name)
		exported.Spec = modules.JSON(spec)
		all = append(all, exported)
	}
	return append(all, volume.RotationNote(project.Volumes, rotating)...), nil
}
