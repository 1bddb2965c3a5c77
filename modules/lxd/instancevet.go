package lxd

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
)

// expand gives an instance's settings with those of its profiles, and fails for what LXD would refuse about them.
func (at site) expand(ctx context.Context, from, want *object) (*object, error) {
	whole := &object{Config: map[string]string{}, Devices: map[string]map[string]string{}}
	for _, name := range want.Profiles {
		profile, err := at.existing(ctx, "profiles", profiles, name)
		if err != nil {
			return nil, err
		}
		maps.Copy(whole.Config, profile.Config)
		maps.Copy(whole.Devices, profile.Devices)
	}
	maps.Copy(whole.Config, want.Config)
	maps.Copy(whole.Devices, want.Devices)
	if err := at.admit(ctx, from, whole); err != nil {
		return nil, err
	}
	if rootPool(whole) == "" && !at.Waits("devices") && !at.Waits("profiles") {
		failure := modules.Fail("devices", "the instance has no root disk; give it or one of its profiles a device such as `root: {type: disk, path: /, pool: default}`")
		failure.Missing = "lxd-root-disk:"
		return nil, failure
	}
	return whole, nil
}

func rootPool(o *object) string {
	for _, device := range o.Devices {
		if isRoot(device) {
			return device["pool"]
		}
	}
	return ""
}

// hosts fails unless the server can run an instance of that type and architecture.
func (at site) hosts(ctx context.Context, want *object) error {
	if want.Type != virtualMachine && want.Architecture == "" {
		return nil
	}
	info, err := at.info(ctx)
	switch {
	case err != nil || info.Environment.ServerClustered: // another member may
		return err
	case want.Type == virtualMachine && !strings.Contains(info.Environment.Driver, "qemu"):
		return modules.Fail("type", "the server cannot run virtual machines: it has no working QEMU and KVM")
	case want.Architecture != "" && !slices.Contains(info.Environment.Architectures, want.Architecture):
		return modules.Fail("architecture", "the server runs %s, not %s", strings.Join(info.Environment.Architectures, " and "), want.Architecture)
	}
	return nil
}

// starts fails for a nic that would not start. Those that run now are taken on trust, unless the instance is stopped first.
func (d *instanceDraft) starts(ctx context.Context, live, want *object) error {
	hasParent := func(device map[string]string) bool { return device["parent"] != "" }
	if d.step.To == stopped || d.step.Edit == nil && !slices.ContainsFunc(slices.Collect(maps.Values(live.ExpandedDevices)), hasParent) {
		return nil
	}
	whole, err := d.expand(ctx, live.expanded(), want)
	if err != nil {
		return err
	}
	started := live.ExpandedDevices
	if d.step.From == stopped || d.step.Halt || d.step.Restart {
		started = nil
	}
	return d.requireParents(ctx, started, whole.Devices)
}

// welcomes fails if the server would refuse an instance that is new to it, and gives that with its profiles' settings. Base is what LXD has accepted before.
func (d *instanceDraft) welcomes(ctx context.Context, base, want *object) (*object, error) {
	if err := cmp.Or(d.acceptsName(ctx), d.vet(ctx, instances, base, want)); err != nil {
		return nil, err
	}
	whole, err := d.expand(ctx, &object{}, want)
	if err = cmp.Or(err, d.hosts(ctx, want), d.requireMember(ctx, d.spec.Target)); err == nil && d.step.To != stopped {
		err = d.requireParents(ctx, nil, whole.Devices)
	}
	return whole, err
}

func (d *instanceDraft) acceptsName(ctx context.Context) error {
	if !strings.ContainsAny(d.spec.Name[:1], "0123456789") {
		return nil
	}
	info, err := d.info(ctx)
	if err == nil && !since(info, "5.0.3") {
		return modules.Fail("name", "LXD %s lets no instance's name start with a digit; start it with a letter", info.Environment.ServerVersion)
	}
	return err
}
