package lxd

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/validate"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

const bridgeType = "bridge"

var networkKind = objectKind{
	class:       project.Networks,
	info:        modules.Info{Prune: modules.PruneDeletes},
	check:       checkNetwork,
	planCreate:  planNetworkCreate,
	planUpdate:  planNetworkUpdate,
	objectHooks: objectHooks{planDelete: planNetworkDelete},
}

func checkNetwork(client project.Client, spec *objectSpec, checked *modules.Checked) {
	isBridge := cmp.Or(spec.Type, bridgeType) == bridgeType && !client.Resource.Waits("type")
	if isBridge {
		if err := validate.IsInterfaceName(spec.Name); err != nil {
			checked.Refuse("name", "%q cannot name a bridge: %v", spec.Name, err)
		}
	}
	uplink := cmp.Or(spec.Config["network"], spec.Config["parent"])
	if uplink != "" {
		checked.Prefers = append(checked.Prefers, client.InDefault().Key(project.Networks, uplink))
	}
}

func planNetworkCreate(ctx context.Context, d *objectDraft) error {
	d.want.Type = cmp.Or(d.spec.Type, bridgeType)
	d.want.Managed = true
	d.show(modules.Added("type", d.want.Type))
	if d.want.Type == bridgeType {
		return nil
	}
	return d.client.RequireExtension(ctx, "type", "network_type_"+d.want.Type)
}

// planNetworkUpdate fails for a new subnet that a forward leads out of. The server refuses to change either before the other.
func planNetworkUpdate(ctx context.Context, d *objectDraft) error {
	for _, key := range []string{"ipv4.address", "ipv6.address"} {
		subnet, err := netip.ParsePrefix(d.want.Config[key])
		if err != nil || d.want.Config[key] == d.live.Config[key] || d.live.Type != bridgeType {
			continue
		}
		forwards, err := d.remainingParts(ctx, project.Forwards)
		if err != nil {
			return err
		}
		for _, name := range lists.SortedKeys(forwards) {
			if leadsOutOf(subnet, forwards[name]) {
				return modules.Fail("config."+key, "the network forward %s leads to an address outside %s; "+
					"remove it in a run of its own, then change the network and declare it again", name, subnet.Masked())
			}
		}
	}
	return nil
}

// leadsOutOf reports whether a forward has a target of a subnet's family outside that subnet.
func leadsOutOf(subnet netip.Prefix, forward *project.Object) bool {
	targets := []string{forward.Config[defaultTargetKey]}
	for _, port := range forward.Ports {
		targets = append(targets, port.TargetAddress)
	}
	return slices.ContainsFunc(targets, func(text string) bool {
		target, err := netip.ParseAddr(text)
		return err == nil && target.Is4() == subnet.Addr().Is4() && !subnet.Contains(target)
	})
}

// planNetworkDelete shows what goes with a network. A prune leaves one that still has any of that, since it is not the state's.
func planNetworkDelete(ctx context.Context, d *objectDraft) (err error) {
	going, err := d.showGoing(ctx, project.Forwards, project.LoadBalancers, project.Peers)
	if err != nil || going == nil || !d.client.Resource.Pruned {
		return err
	}
	d.step.Delete = false
	d.plan, err = d.client.RefuseRemoval("state", "the network %s has the %s", d.spec.Name, strings.Join(going, ", the "))
	return err
}
