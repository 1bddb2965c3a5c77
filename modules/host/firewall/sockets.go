package firewall

import (
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	"github.com/trueup-dev/trueup/modules/host/tool"
)

// listeners are root's listening TCP sockets, by what a process's link to each reads.
type listeners map[string]netip.AddrPort

func readListeners(system *tool.System) (listeners, error) {
	sockets, err := system.Listeners("tcp")
	all := listeners{}
	for _, socket := range sockets {
		if socket.IsRoots {
			all["socket:["+socket.Inode+"]"] = socket.Address
		}
	}
	return all, err
}

func (all listeners) hasPort(port uint16) bool {
	for _, address := range all {
		if address.Port() == port {
			return true
		}
	}
	return false
}

// heldBySSHD gives the addresses of those sockets that a listening sshd has open. A process that ends meanwhile has none.
func heldBySSHD(system *tool.System, sockets listeners) []netip.AddrPort {
	var addresses []netip.AddrPort
	for _, process := range system.Glob("/proc/[1-9]*") {
		if !isListeningSSHD(system.Path(process)) {
			continue
		}
		for _, descriptor := range system.Glob(process + "/fd/*") {
			target, _ := os.Readlink(system.Path(descriptor))
			address, listens := sockets[target]
			switch {
			case !listens:
			case address.Addr() == netip.IPv6Unspecified():
				// One that comes from systemd takes IPv4 as well.
				addresses = append(addresses, onAllAddresses(address.Port())...)
			default:
				addresses = append(addresses, address)
			}
		}
	}
	return addresses
}

// isListeningSSHD tells the server from its sessions, whose forwarded ports are not sshd's own.
func isListeningSSHD(process string) bool {
	// Reading the command line of any other process could wait for that one's memory.
	name, _ := os.ReadFile(process + "/comm")
	if string(name) != "sshd\n" {
		return false
	}
	title, _ := os.ReadFile(process + "/cmdline")
	program, _, _ := strings.Cut(string(title), "\x00")
	return strings.Contains(program, "[listener]") || filepath.Base(program) == "sshd"
}
