package firewall

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

// GuardMove is the service.SSHGuard. It fails if sshd is to listen on a new port, and the firewall, as pending work leaves it,
// would then let nobody in, or not this session. It starts a process only in that case of a new port.
func GuardMove(ctx context.Context, view *tool.View, isRunning bool) error {
	session, isRemote := findSession(view.System)
	if !isRunning && !isRemote {
		return nil // Nobody has a way in to lose.
	}
	addresses, err := addressesAfterMove(ctx, view)
	if err != nil {
		return fmt.Errorf("cannot tell where sshd is to listen: %w", err)
	}
	if addresses == nil {
		return nil
	}
	set, path, err := readPath(ctx, view)
	if err != nil {
		return fmt.Errorf("cannot tell whether the firewall lets ssh in: %w", err)
	}
	if path == nil {
		return nil
	}
	port := addresses[0].Port()
	ways := []entrance{{name: fmt.Sprintf("port %d", port), packets: packetsTo(addresses)}}
	if isRemote {
		ways = append(ways, session.entrance(ways[0].packets))
	}
	devices := devicesFor(view.System, path)
	for _, way := range ways {
		way = way.through(devices)
		if way.packets == nil || way.isOpen(path) {
			continue
		}
		culprit := set.entries[firstMatch(path, way.packets[0]).owner]
		if culprit != nil && culprit.ShutsOutSSH {
			continue
		}
		failure := modules.Fail("", "sshd would move to where the firewall shuts out %s; declare `firewall: {port: %d}`, or put sshd's setting back before its next start", way.name, port)
		// Pending work, such as a command, may yet open it.
		failure.Missing = fmt.Sprintf("%sin tcp %d", keySpace, port)
		return failure
	}
	return nil
}

// addressesAfterMove gives those on which sshd is to be reached from outside. It is nil unless one has a port that nothing listens on yet.
func addressesAfterMove(ctx context.Context, view *tool.View) ([]netip.AddrPort, error) {
	sockets, err := readListeners(view.System)
	if err != nil {
		return nil, err
	}
	// A listener on the port of an idle socket unit is sshd's own, and goes with the move.
	var activated listeners
	if view.WillRun("ssh.socket") || view.WillRun("sshd.socket") {
		activated = sockets
	}
	addresses, err := configuredAddresses(ctx, view, activated)
	addresses = slices.DeleteFunc(addresses, isLoopback)
	isNew := func(address netip.AddrPort) bool { return !sockets.hasPort(address.Port()) }
	if err != nil || !slices.ContainsFunc(addresses, isNew) {
		return nil, err
	}
	return addresses, nil
}

// readPath gives trueup's rules, and all that an incoming packet meets. That is nil on a host with no firewall that trueup knows.
func readPath(ctx context.Context, view *tool.View) (ruleset, []rule, error) {
	set, err := readRuleset(ctx, view)
	if err != nil {
		return set, nil, err
	}
	hasUFW, err := ufwIsEnabled(ctx, view)
	if err != nil {
		return set, nil, err
	}
	if set.isEmpty() && !hasUFW && !view.WillRun(firewalldUnit) {
		return set, nil, nil
	}
	active, err := openBackend(ctx, view)
	if err != nil {
		return set, nil, err
	}
	return set, active.path(set), nil
}
