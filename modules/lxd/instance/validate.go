package instance

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// expand gives an instance's settings with those of its profiles, and fails for what LXD would refuse about them.
// The accepted devices are those that the instance has already.
func (d *instanceDraft) expand(ctx context.Context, accepted project.Devices, want *project.Object) (*project.Object, error) {
	expanded := &project.Object{Config: map[string]string{}, Devices: project.Devices{}}
	for _, name := range want.Profiles {
		profile, err := d.client.Require(ctx, "profiles", project.Profiles, name)
		if err != nil {
			return nil, err
		}
		maps.Copy(expanded.Config, profile.Config)
		maps.Copy(expanded.Devices, profile.Devices)
	}
	maps.Copy(expanded.Config, want.Config)
	maps.Copy(expanded.Devices, want.Devices)
	if err := d.client.RequireDevices(ctx, accepted, expanded.Devices); err != nil {
		return nil, err
	}
	if expanded.RootPool() == "" && !d.waits("devices") && !d.waits("profiles") {
		failure := modules.Fail("devices",
			"the instance has no root disk; give it or one of its profiles a device such as `root: {type: disk, path: /, pool: default}`")
		failure.Missing = "lxd-root-disk:"
		return nil, failure
	}
	return expanded, nil
}

// validateNew fails if the server would refuse an instance that is new to it, and gives that with its profiles'
// settings. The base is what LXD has accepted before.
func (d *instanceDraft) validateNew(ctx context.Context, base, want *project.Object) (*project.Object, error) {
	if err := d.validateName(ctx); err != nil {
		return nil, err
	}
	if err := d.client.Validate(ctx, project.Instances, base, want); err != nil {
		return nil, err
	}
	expanded, err := d.expand(ctx, nil, want)
	if err != nil {
		return nil, err
	}
	if err := d.requireRunnable(ctx, want); err != nil {
		return nil, err
	}
	if err := d.client.RequireTarget(ctx, d.spec.Target); err != nil {
		return nil, err
	}
	if d.step.WantStatus == project.Stopped {
		return expanded, nil
	}
	return expanded, d.client.RequireParents(ctx, nil, expanded.Devices)
}

// validateName fails for a name that only later versions of LXD take.
func (d *instanceDraft) validateName(ctx context.Context) error {
	startsWithDigit := strings.ContainsAny(d.spec.Name[:1], "0123456789")
	if !startsWithDigit {
		return nil
	}
	info, err := d.client.Info(ctx)
	if err != nil || project.AtLeast(info, "5.0.3") {
		return err
	}
	return modules.Fail("name", "LXD %s lets no instance's name start with a digit; start it with a letter", info.Environment.ServerVersion)
}

// requireRunnable fails unless the server can run an instance of that type and architecture.
func (d *instanceDraft) requireRunnable(ctx context.Context, want *project.Object) error {
	if want.Type != project.VirtualMachine && want.Architecture == "" {
		return nil
	}
	info, err := d.client.Info(ctx)
	if err != nil {
		return err
	}
	server := info.Environment
	switch {
	case server.ServerClustered: // another member may be able to
		return nil
	case want.Type == project.VirtualMachine && !strings.Contains(server.Driver, "qemu"):
		return modules.Fail("type", "the server cannot run virtual machines: it has no working QEMU and KVM")
	case want.Architecture != "" && !slices.Contains(server.Architectures, want.Architecture):
		return modules.Fail("architecture", "the server runs %s, not %s", strings.Join(server.Architectures, " and "), want.Architecture)
	}
	return nil
}
