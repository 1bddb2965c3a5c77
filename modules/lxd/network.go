package lxd

import (
	"cmp"
	"context"

	"github.com/canonical/lxd/shared/validate"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

const bridgeType = "bridge"

var networkKind = objectKind{
	class:      project.Networks,
	info:       modules.Info{Prune: modules.PruneDeletes},
	check:      checkNetwork,
	planCreate: planNetworkCreate,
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
