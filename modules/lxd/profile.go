package lxd

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lxd/instance"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

var profileKind = objectKind{
	class: project.Profiles,
	info: modules.Info{
		Aliases: []string{"lxd_profile", "lxd_profile.present"},
		Prune:   modules.PruneDeletes,
	},
	hasDefault: true,
	check:      checkProfile,
	planUpdate: planProfileUpdate,
}

func checkProfile(client project.Client, spec *objectSpec, checked *modules.Checked) {
	if spec.RemovesDevice() { // it may be the root disk of instances that are to be removed
		checked.Prefers = append(checked.Prefers, client.AfterRemovalsKey(project.Instances))
	}
}

// planProfileUpdate looks at what a change does to the instances that have the profile.
func planProfileUpdate(ctx context.Context, d *objectDraft) error {
	if len(d.live.UsedBy) == 0 {
		return nil
	}
	delayed, err := changesAtNextStart(ctx, d.client, d.live, d.want)
	if err != nil {
		return err
	}
	if delayed != nil {
		d.plan.Reason = "running instances take " + strings.Join(delayed, ", ") + " at their next start"
	}
	if maps.EqualFunc(d.live.Devices, d.want.Devices, maps.Equal) {
		return nil
	}
	all, err := plannedInstances(ctx, d.client)
	if err != nil {
		return err
	}
	for _, o := range all {
		if err := validateInherited(ctx, d.client, o, d.live, d.want); err != nil {
			return err
		}
	}
	return nil
}

// changesAtNextStart lists, sorted, the changes to a profile that running instances take only at their next start.
func changesAtNextStart(ctx context.Context, client project.Client, from, to *project.Object) ([]string, error) {
	running, err := runningInstances(ctx, client)
	if err != nil {
		return nil, err
	}
	info, err := client.Info(ctx)
	if err != nil {
		return nil, err
	}
	// The profile may also serve other projects, whose instances are taken to be containers.
	running = append(running, &project.Object{Type: project.Container, Profiles: []string{from.Name}})
	var paths []string
	for _, o := range running {
		if slices.Contains(o.Profiles, from.Name) {
			paths = append(paths, instance.ChangesNeedingRestart(info, o, overriddenBy(o, from), overriddenBy(o, to))...)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths), nil
}

// overriddenBy gives a profile's settings with an instance's own on top.
func overriddenBy(o, profile *project.Object) *project.Object {
	devices := project.Devices{}
	maps.Copy(devices, profile.Devices)
	maps.Copy(devices, o.Devices)
	return &project.Object{Config: project.Keys(o.Config).ApplyTo(profile.Config), Devices: devices}
}

// validateInherited fails if a change to a profile's devices would take the root disk from under an instance, or give
// a running one a nic that cannot start.
func validateInherited(ctx context.Context, client project.Client, o, from, to *project.Object) error {
	changesRoot := from.RootPool() != "" && from.RootPool() != to.RootPool()
	// Where an instance has several profiles, the server is the judge.
	hasRootOnlyFromProfile := o.RootPool() == "" && slices.Equal(o.Profiles, []string{from.Name})
	if changesRoot && hasRootOnlyFromProfile {
		return modules.Fail("devices", "the instance %s has its root disk from this profile; give it one of its own first", o.Name)
	}
	if o.PowerState() == project.Stopped || !slices.Contains(o.Profiles, from.Name) {
		return nil
	}
	inherited := project.Devices{}
	for name, device := range to.Devices {
		overridden := !maps.Equal(o.ExpandedDevices[name], from.Devices[name])
		if !overridden {
			inherited[name] = device
		}
	}
	return client.RequireParents(ctx, from.Devices, inherited)
}
