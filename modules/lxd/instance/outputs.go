package instance

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// The families of addresses, as an instance's state names them.
const (
	ipv4Family = "inet"
	ipv6Family = "inet6"
)

func readState(ctx context.Context, client project.Client, name string) (state *api.InstanceState, err error) {
	err = client.Read(ctx, func(lxd lxdconn.API) (err error) {
		state, _, err = lxd.GetInstanceState(name)
		return err
	})
	return state, err
}

// globalAddress gives an instance's first global address of a family, or nothing. The interfaces that LXD gave it come
// before any that it made itself.
func globalAddress(state *api.InstanceState, family string) string {
	fallback := ""
	for _, name := range slices.Sorted(maps.Keys(state.Network)) {
		network := state.Network[name]
		for _, address := range network.Addresses {
			if address.Family != family || address.Scope != "global" {
				continue
			}
			if network.HostName != "" { // only an interface from LXD has an end on the host
				return address.Address
			}
			fallback = cmp.Or(fallback, address.Address)
		}
	}
	return fallback
}

// usage is the output of that name, in bytes.
type usage struct {
	Memory  int64 `json:"memory"`
	Disk    int64 `json:"disk"`
	Network struct {
		Received uint64 `json:"received"`
		Sent     uint64 `json:"sent"`
	} `json:"network"`
}

func usageOf(state *api.InstanceState) usage {
	total := usage{Memory: state.Memory.Usage}
	for _, disk := range state.Disk {
		total.Disk += max(disk.Usage, 0)
	}
	for _, network := range state.Network {
		if network.Type != "loopback" {
			total.Network.Received += network.Counters.BytesReceived
			total.Network.Sent += network.Counters.BytesSent
		}
	}
	return total
}

// readOutputs costs a request only if an address or the usage is wanted.
func readOutputs(ctx context.Context, client project.Client, live *project.Object) (modules.Outputs, error) {
	outputs := modules.Outputs{
		"status":   modules.JSON(live.PowerState()),
		"location": modules.JSON(live.Member()),
	}
	if !slices.ContainsFunc([]string{"ipv4", "ipv6", "usage"}, client.Resource.Wants) {
		return outputs, nil
	}
	state, err := readState(ctx, client, live.Name)
	if err != nil {
		return nil, err
	}
	outputs["ipv4"] = modules.JSON(globalAddress(state, ipv4Family))
	outputs["ipv6"] = modules.JSON(globalAddress(state, ipv6Family))
	outputs["usage"] = modules.JSON(usageOf(state))
	return outputs, nil
}
