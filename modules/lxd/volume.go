package lxd

import (
	"cmp"
	"context"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

var volumeKind = objectKind{
	class:       project.Volumes,
	info:        modules.Info{Prune: modules.PruneNames},
	check:       checkVolume,
	find:        findVolume,
	planCreate:  planVolumeCreate,
	planUpdate:  planVolumeUpdate,
	export:      exportVolume,
	objectHooks: objectHooks{planDelete: deletesWith(project.VolumeSnapshots)},
}

func checkVolume(client project.Client, spec *objectSpec, checked *modules.Checked) {
	project.Volumes.CheckLength(checked, "name", spec.Name, client.Project+"_")
	project.Pools.CheckName(checked, "pool", spec.Pool)
	client.Need(checked, project.Pools, spec.Pool)
	checkOriginal(client, spec, checked)
}

func findVolume(ctx context.Context, d *objectDraft) (*project.Object, error) {
	live, err := d.client.FindVolume(ctx, d.spec.fullName(), d.spec.Target)
	if err != nil {
		return nil, err
	}
	return withoutUnfinishedCopy(d, live)
}

func planVolumeCreate(ctx context.Context, d *objectDraft) error {
	d.want.Type = "custom"
	d.want.ContentType = cmp.Or(d.spec.Type, "filesystem")
	d.step.Member = d.spec.Target
	if _, err := d.client.Require(ctx, "pool", project.Pools, d.spec.Pool); err != nil {
		return err
	}
	if err := d.client.RequireTarget(ctx, d.spec.Target); err != nil {
		return err
	}
	from := d.spec.original(d.client)
	if from == nil {
		return nil
	}
	return planVolumeCopy(ctx, d, from)
}

// planVolumeUpdate fails for a change that LXD refuses while a running instance has the volume attached.
func planVolumeUpdate(ctx context.Context, d *objectDraft) error {
	pool, err := d.client.Require(ctx, "pool", project.Pools, d.spec.Pool)
	if err != nil {
		return err
	}
	key := keyNeedingDetach(pool, d.live, d.want)
	if key == "" {
		return nil
	}
	running, err := runningInstances(ctx, d.client)
	if err != nil {
		return err
	}
	name := d.spec.fullName()
	for _, o := range running {
		for _, device := range o.ExpandedDevices {
			if project.DeviceRefersTo(device, project.Volumes, name) {
				return modules.Fail("config."+key, "the server cannot change the %s of the volume %s while %s runs; stop that first, in an apply of its own",
					key, name, o.Name)
			}
		}
	}
	return nil
}

// keyNeedingDetach gives a key that gets a new value, and that LXD does not change on a volume in use, if there is one.
func keyNeedingDetach(pool, from, to *project.Object) string {
	sets := func(key string) bool { return to.Config[key] != "" && to.Config[key] != from.Config[key] }
	growsLive := from.ContentType != "block" || pool.Driver == "pure"
	switch {
	case sets("size") && !growsLive:
		return "size"
	case sets("security.shifted"):
		return "security.shifted"
	}
	return ""
}

func exportVolume(listed project.Listed) modules.Exported {
	volume := listed.Object
	if volume.ContentType == "iso" {
		return project.Omission("the ISO volume %s", listed.Client.ExportName(listed.Name))
	}
	pool, _, _ := strings.Cut(listed.Name, "/")
	exported := exportObject(project.Volumes, listed, objectSpec{Pool: pool, Type: volume.ContentType, Target: volume.Member()})
	if volume.Member() != "" {
		exported.ID += "-" + volume.Member()
	}
	return exported
}
