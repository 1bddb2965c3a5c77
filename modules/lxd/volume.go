package lxd

import (
	"cmp"
	"context"
	"strings"

	"github.com/trueup-dev/trueup/modules"
)

var volumeKind = objectKind{
	class:      Volumes,
	info:       modules.Info{Prune: modules.PruneNames},
	check:      checkVolume,
	find:       findVolume,
	planCreate: planVolumeCreate,
	planUpdate: planVolumeUpdate,
	export:     exportVolume,
}

func checkVolume(client Client, spec *objectSpec, checked *modules.Checked) {
	Volumes.CheckLength(checked, "name", spec.Name, client.Project+"_")
	Pools.CheckName(checked, "pool", spec.Pool)
	client.Need(checked, Pools, spec.Pool)
}

func findVolume(ctx context.Context, d *objectDraft) (*Object, error) {
	return d.client.FindVolume(ctx, d.spec.fullName(), d.spec.Target)
}

func planVolumeCreate(ctx context.Context, d *objectDraft) error {
	d.want.Type = "custom"
	d.want.ContentType = cmp.Or(d.spec.Type, "filesystem")
	d.step.Member = d.spec.Target
	if _, err := d.client.Require(ctx, "pool", Pools, d.spec.Pool); err != nil {
		return err
	}
	return d.client.RequireTarget(ctx, d.spec.Target)
}

// planVolumeUpdate fails for a change that LXD refuses while a running instance has the volume attached.
func planVolumeUpdate(ctx context.Context, d *objectDraft) error {
	pool, err := d.client.Require(ctx, "pool", Pools, d.spec.Pool)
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
			if DeviceRefersTo(device, Volumes, name) {
				return modules.Fail("config."+key, "LXD cannot change the %s of the volume %s while %s runs; stop that first, in an apply of its own",
					key, name, o.Name)
			}
		}
	}
	return nil
}

// keyNeedingDetach gives a key that gets a new value, and that LXD does not change on a volume in use, if there is one.
func keyNeedingDetach(pool, from, to *Object) string {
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

func exportVolume(listed Listed) modules.Exported {
	volume := listed.Object
	if volume.ContentType == "iso" {
		return Omission("the ISO volume %s", listed.Client.ExportName(listed.Name))
	}
	pool, _, _ := strings.Cut(listed.Name, "/")
	exported := exportObject(Volumes, listed, objectSpec{Pool: pool, Type: volume.ContentType, Target: volume.Member()})
	if volume.Member() != "" {
		exported.ID += "-" + volume.Member()
	}
	return exported
}
