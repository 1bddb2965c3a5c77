package instance

import (
	"context"
	"slices"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// A volume must be on the new server before the instance can be, and so is copied while the instance still writes to it.
// One that has `moved_from` is therefore copied again once the instance has stopped.

// followingVolumes gives the copies of the volumes among some devices that have yet to follow an instance from origin.
func (d *instanceDraft) followingVolumes(ctx context.Context, origin project.Client, devices project.Devices) ([]project.VolumeCopy, error) {
	var following []project.VolumeCopy
	for _, name := range project.AttachedVolumes(devices) {
		copied, err := d.client.Find(ctx, project.Volumes, name)
		if err != nil {
			return nil, err
		}
		identity, err := origin.VolumeIdentity(ctx, name)
		if err != nil {
			return nil, err
		}
		if copied == nil || copied.Config[project.FollowsKey] != identity {
			continue
		}
		following = append(following, project.VolumeCopy{
			From:    project.VolumePlace{Location: origin.Location(), Name: name},
			To:      project.VolumePlace{Location: d.client.Location(), Name: name, Member: copied.Member()},
			Relayed: true,
		})
	}
	return following, nil
}

// planVolumes says what becomes of the data on each disk beside the root.
func (d *instanceDraft) planVolumes(ctx context.Context, origin project.Client, original, expanded *project.Object) error {
	following, err := d.followingVolumes(ctx, origin, expanded.Devices)
	if err != nil {
		return err
	}
	attached := project.AttachedVolumes(original.ExpandedDevices)
	following = slices.DeleteFunc(following, func(v project.VolumeCopy) bool { return !slices.Contains(attached, v.From.Name) })
	for i := range following {
		if err := d.planRefresh(ctx, origin, original, &following[i]); err != nil {
			return err
		}
	}
	d.step.Move.Volumes = following
	for _, name := range project.DeviceNames(expanded, expanded) {
		device := expanded.Devices[name]
		follows := slices.ContainsFunc(following, func(v project.VolumeCopy) bool {
			return project.DeviceRefersTo(device, project.Volumes, v.To.Name)
		})
		if device["type"] == "disk" && device["source"] != "" && !follows {
			d.explain("what its disk " + name + " holds stays on the old server")
		}
	}
	return nil
}

// planRefresh fails if another instance could have data in either volume that the refresh would overwrite or miss.
func (d *instanceDraft) planRefresh(ctx context.Context, origin project.Client, moving *project.Object, v *project.VolumeCopy) error {
	name := v.From.Name
	if err := d.client.RequireExtension(ctx, "moved_from", "custom_volume_refresh"); err != nil {
		return err
	}
	copied, err := d.client.Require(ctx, "devices", project.Volumes, name)
	if err != nil {
		return err
	}
	newUsers, err := usersOfVolume(ctx, d.client, name, copied)
	if err != nil {
		return err
	}
	for _, user := range newUsers {
		if user != d.spec.Name { // that is what an earlier move has left
			return modules.Fail("moved_from", "%s already uses the volume %s on the new server, so that is not overwritten; to move without "+
				"bringing it up to date, unset its %s", user, name, project.FollowsKey)
		}
	}
	volume, err := origin.Require(ctx, "moved_from", project.Volumes, name)
	if err != nil {
		return err
	}
	oldUsers, err := usersOfVolume(ctx, origin, name, volume)
	if err != nil {
		return err
	}
	for _, user := range oldUsers {
		other, err := origin.Find(ctx, project.Instances, user)
		if err != nil {
			return err
		}
		mayWrite := other == nil || other.PowerState() != project.Stopped // one of another project is not found
		if user != moving.Name && mayWrite {
			return modules.Fail("moved_from", "%s also uses the volume %s, and what it writes would stay behind; stop it or detach the volume first", user, name)
		}
	}
	v.From.Member = volume.Member()
	d.explain("the volume " + name + " is brought up to date once it has stopped")
	return d.planWholeCopy(ctx, copied, v)
}

// planWholeCopy has LXD 5.0 take the whole volume again. Its rsync goes by sizes and whole seconds, and so would miss a file
// that was rewritten within the second in which it was first copied.
func (d *instanceDraft) planWholeCopy(ctx context.Context, copied *project.Object, v *project.VolumeCopy) error {
	info, err := d.client.Info(ctx)
	if err != nil || project.AtLeast(info, "5.21") || copied.ContentType == "block" {
		return err
	}
	profiles := copied.UsersAmong(project.Profiles)
	for _, name := range d.spec.Profiles {
		profile, err := d.client.Find(ctx, project.Profiles, name)
		if err != nil {
			return err
		}
		if profile != nil && slices.Contains(project.AttachedVolumes(profile.Devices), v.To.Name) {
			profiles = append(profiles, name)
		}
	}
	if profiles != nil {
		return modules.Fail("moved_from", "this server must copy the volume %s anew, and cannot while the profile %s has it; "+
			"attach it in the instance's own `devices` for the move", v.To.Name, profiles[0])
	}
	v.Whole = true
	return nil
}

// usersOfVolume names the instances that have a volume attached. The volume itself does not tell of those that have it by a profile.
func usersOfVolume(ctx context.Context, client project.Client, name string, volume *project.Object) ([]string, error) {
	if volume.ToBeCreated {
		return nil, nil
	}
	all, err := client.List(ctx, project.Instances.Collection)
	if err != nil {
		return nil, err
	}
	users := volume.UsersAmong(project.Instances)
	for _, o := range all {
		if slices.Contains(project.AttachedVolumes(o.ExpandedDevices), name) {
			users = append(users, o.Name)
		}
	}
	slices.Sort(users)
	return slices.Compact(users), nil
}

func (m *mover) refreshVolumes(ctx context.Context) error {
	for _, volume := range m.Volumes {
		if err := volume.Refresh(ctx, m.to.client); err != nil {
			return err
		}
	}
	return nil
}

// releaseVolumes makes the copies volumes of their own, which no later move overwrites.
func (m *mover) releaseVolumes(ctx context.Context) error {
	for _, volume := range m.Volumes {
		if err := m.to.client.SetKeys(ctx, volume.To.Path(), project.Keys{project.FollowsKey: ""}); err != nil {
			return err
		}
	}
	return nil
}
