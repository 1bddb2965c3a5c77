package instance

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

func exportInstances(ctx context.Context, client project.Client, names []string) ([]modules.Exported, error) {
	return client.ExportObjects(ctx, project.Instances, names, exportInstance)
}

func exportInstance(listed project.Listed) modules.Exported {
	live := listed.Object
	settings, private := project.Describe(project.Instances, live)
	spec := instanceSpec{
		Location:     listed.Client.Location(),
		Settings:     settings,
		Name:         live.Name,
		Source:       recordedSource(live),
		Type:         live.Type,
		Architecture: live.Architecture,
		Ephemeral:    &live.Ephemeral,
		Profiles:     append([]string{}, live.Profiles...), // a nil list would be left out
		Target:       live.Member(),
	}
	if slices.Contains([]string{project.Running, project.Stopped, project.Frozen}, live.PowerState()) {
		spec.Status = live.PowerState()
	}
	if spec.Source == nil || spec.Source.Elsewhere {
		spec.Source = nil
		spec.Image = live.Config[baseImageKey]
	}
	exported := listed.Client.NewExported(project.Instances, live.Name)
	exported.Spec = modules.JSON(spec)
	exported.Private = private
	return exported
}

// exportSnapshots takes the names of snapshots, as INSTANCE/NAME, and those of instances for all their snapshots.
func exportSnapshots(ctx context.Context, client project.Client, names []string) ([]modules.Exported, error) {
	parents, err := client.ListEverywhere(ctx, project.Instances)
	if err != nil {
		return nil, err
	}
	var all []modules.Exported
	selection := project.Select(names)
	for _, parent := range parents {
		wantsAll := selection.Match(parent.Client, parent.Name)
		wantsSome := slices.ContainsFunc(names, func(name string) bool { return strings.Contains(name, parent.Name+"/") })
		if !wantsAll && !wantsSome {
			continue
		}
		snapshots, err := parent.Client.List(ctx, snapshotsPath(parent.Name))
		if err != nil {
			return nil, err
		}
		var rotating []string
		for _, name := range slices.Sorted(maps.Keys(snapshots)) {
			named := selection.Match(parent.Client, parent.Name+"/"+name) && len(names) > 0
			switch {
			case !named && !wantsAll:
			case !named && project.Rotates(name, snapshots[name]):
				rotating = append(rotating, name)
			default:
				all = append(all, exportSnapshot(parent, name))
			}
		}
		all = append(all, parent.RotationNote(project.Instances, rotating)...)
	}
	return all, selection.RequireFound("instance or snapshot")
}

func exportSnapshot(parent project.Listed, name string) modules.Exported {
	ref := Ref{Location: parent.Client.Location(), Instance: parent.Name}
	exported := parent.Client.NewExported(project.Snapshots, parent.Name+"/"+name)
	exported.Spec = modules.JSON(snapshotSpec{Ref: ref, Series: project.Series{Name: name}})
	return exported
}
