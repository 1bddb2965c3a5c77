package lxd

import (
	"context"
	"maps"
	"slices"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
)

func (at site) state(ctx context.Context, name string) (*api.InstanceState, error) {
	state := &api.InstanceState{}
	_, err := at.get(ctx, instances.path(name)+"/state", state)
	return state, err
}

// address gives an instance's first global address of a family. The interfaces that LXD gave it come before any that it made itself.
func address(state *api.InstanceState, family string) string {
	names := slices.Sorted(maps.Keys(state.Network))
	for _, own := range []bool{false, true} {
		for _, name := range names {
			network := state.Network[name]
			for _, a := range network.Addresses {
				if a.Family == family && a.Scope == "global" && (own || network.HostName != "") {
					return a.Address
				}
			}
		}
	}
	return ""
}

// outputs costs a request only if an address or the usage is wanted.
func (at site) outputs(ctx context.Context, live *object) (modules.Outputs, error) {
	outputs := modules.Outputs{"status": modules.JSON(statusOf(live)), "location": modules.JSON(live.member())}
	if !slices.ContainsFunc([]string{"ipv4", "ipv6", "usage"}, at.Wants) {
		return outputs, nil
	}
	state, err := at.state(ctx, live.Name)
	var usage struct {
		Memory  int64 `json:"memory"`
		Disk    int64 `json:"disk"`
		Network struct {
			Received uint64 `json:"received"`
			Sent     uint64 `json:"sent"`
		} `json:"network"`
	}
	usage.Memory = state.Memory.Usage
	for _, disk := range state.Disk {
		usage.Disk += max(disk.Usage, 0)
	}
	for _, network := range state.Network {
		if network.Type != "loopback" {
			usage.Network.Received += network.Counters.BytesReceived
			usage.Network.Sent += network.Counters.BytesSent
		}
	}
	outputs["ipv4"], outputs["ipv6"], outputs["usage"] = modules.JSON(address(state, "inet")), modules.JSON(address(state, "inet6")), modules.JSON(usage)
	return outputs, err
}
