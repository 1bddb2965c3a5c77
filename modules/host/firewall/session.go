package firewall

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"

	"github.com/trueup-dev/trueup/modules/host/tool"
)

// session is the ssh connection from which this process was started.
type session struct {
	client, server netip.Addr
	port           uint16
}

var (
	connectionPattern = tool.Pattern(`(?:^|\x00)SSH_CONNECTION=([^\x00]*)`)
	parentPattern     = tool.Pattern(`(?m)^PPid:\s*([1-9]\d*)`)
)

// findSession looks in this process and then in its ancestors, since sudo and su clear the environment.
func findSession(system *tool.System) (s session, isRemote bool) {
	const mostAncestors = 64
	process := "self"
	for range mostAncestors {
		// A process that cannot be read tells nothing.
		environment, _ := os.ReadFile(system.Path("/proc/" + process + "/environ"))
		connection := connectionPattern().FindSubmatch(environment)
		if connection != nil {
			return parseSession(string(connection[1]))
		}
		status, _ := os.ReadFile(system.Path("/proc/" + process + "/status"))
		parent := parentPattern().FindSubmatch(status)
		if parent == nil {
			break
		}
		process = string(parent[1])
	}
	return session{}, false
}

// parseSession reads "CLIENT PORT SERVER PORT".
func parseSession(text string) (s session, isRemote bool) {
	words := strings.Fields(text)
	if len(words) != 4 {
		return session{}, false
	}
	client, clientErr := netip.ParseAddr(words[0])
	server, serverErr := netip.ParseAddrPort(net.JoinHostPort(words[2], words[3]))
	s = session{client: client.WithZone("").Unmap(), server: server.Addr().WithZone("").Unmap(), port: server.Port()}
	return s, clientErr == nil && serverErr == nil && !s.client.IsLoopback()
}

// entrance narrows some connections to those that the session's client would make.
func (s session) entrance(all []rule) entrance {
	own := rule{direction: incoming, from: oneAddress(s.client), to: oneAddress(s.server), device: deviceWith(s.server)}
	var way entrance
	for _, packets := range all {
		part, meets := own.intersect(packets)
		if meets {
			way.name = fmt.Sprintf("%s, from which this session comes, on port %s", s.client, part.ports)
			way.packets = append(way.packets, part)
		}
	}
	return way
}

// deviceWith names the interface that has an address. It is empty if that does not tell by which one packets arrive.
func deviceWith(address netip.Addr) string {
	devices, _ := net.Interfaces()
	for _, device := range devices {
		networks, _ := device.Addrs()
		for _, network := range networks {
			own, err := netip.ParsePrefix(network.String())
			if err == nil && own.Addr() == address && device.Flags&net.FlagLoopback == 0 {
				return device.Name
			}
		}
	}
	return ""
}
