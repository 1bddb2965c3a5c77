package firewall

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/trueup-dev/trueup/modules/host/tool"
)

// findEntrances lists each port on which sshd listens or is to listen, and the ways back in for the present session.
func findEntrances(ctx context.Context, view *tool.View) ([]entrance, error) {
	sockets, err := readListeners(view.System)
	if err != nil {
		return nil, err
	}
	configured, err := configuredAddresses(ctx, view, sockets)
	if err != nil {
		return nil, err
	}
	all := slices.Clone(configured)
	restarts := view.WillStart("ssh.service") || view.WillStart("sshd.service")
	if !restarts {
		all = append(all, heldBySSHD(view.System, sockets)...)
	}
	all = slices.DeleteFunc(all, isLoopback)
	var ports []uint16
	for _, address := range all {
		ports = append(ports, address.Port())
	}
	slices.Sort(ports)
	var entrances []entrance
	for _, port := range slices.Compact(ports) {
		name := fmt.Sprintf("port %d, on which sshd listens", port)
		entrances = append(entrances, entrance{name: name, packets: packetsTo(withPort(all, port))})
	}
	session, isRemote := findSession(view.System)
	if !isRemote {
		return entrances, nil
	}
	// It must be able to come back as it came, and also once sshd has read its configuration.
	for _, addresses := range [][]netip.AddrPort{withPort(all, session.port), configured} {
		way := session.entrance(packetsTo(addresses))
		if way.packets != nil {
			entrances = append(entrances, way)
		}
	}
	return entrances, nil
}

func isLoopback(address netip.AddrPort) bool { return address.Addr().IsLoopback() }

func withPort(addresses []netip.AddrPort, port uint16) []netip.AddrPort {
	return slices.DeleteFunc(slices.Clone(addresses), func(address netip.AddrPort) bool { return address.Port() != port })
}

// packetsTo describes the connections, from anywhere, that reach some listening sockets.
func packetsTo(addresses []netip.AddrPort) []rule {
	var all []rule
	for _, address := range addresses {
		everywhere := familyOf(address.Addr()).everywhere()
		packets := rule{direction: incoming, protocol: "tcp", ports: onePort(address.Port()), from: everywhere, to: everywhere}
		if !address.Addr().IsUnspecified() {
			packets.to = oneAddress(address.Addr())
		}
		all = append(all, packets)
	}
	return all
}

// onAllAddresses gives a port on every address of both families.
func onAllAddresses(port uint16) []netip.AddrPort {
	return []netip.AddrPort{netip.AddrPortFrom(netip.IPv4Unspecified(), port), netip.AddrPortFrom(netip.IPv6Unspecified(), port)}
}
