package firewall

import (
	"bufio"
	"encoding/binary"
	"encoding/hex"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/modules/host/tool"
)

// listeners are root's listening TCP sockets, by what a process's link to each reads.
type listeners map[string]netip.AddrPort

func readListeners(system *tool.System) (listeners, error) {
	all := listeners{}
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		if err := tool.IgnoreNotExist(all.readTable(system.Path(table))); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// readTable stops at the first connection: the kernel lists those after the listeners, and may have very many.
func (all listeners) readTable(path string) error {
	const listening = "0A"
	table, err := os.Open(path)
	if err != nil {
		return err
	}
	defer table.Close()
	rows := bufio.NewScanner(table)
	rows.Scan() // the heading
	for rows.Scan() {
		columns := strings.Fields(rows.Text())
		if len(columns) < 10 || columns[3] != listening {
			break
		}
		local, uid, inode := columns[1], columns[7], columns[9]
		if uid == "0" {
			all["socket:["+inode+"]"] = parseSocketAddress(local)
		}
	}
	return rows.Err()
}

// parseSocketAddress reads the kernel's hexadecimal, which has each four bytes of the address as a number of the machine's.
func parseSocketAddress(text string) netip.AddrPort {
	addressText, portText, _ := strings.Cut(text, ":")
	raw, _ := hex.DecodeString(addressText)
	for i := 0; i+4 <= len(raw); i += 4 {
		binary.NativeEndian.PutUint32(raw[i:], binary.BigEndian.Uint32(raw[i:]))
	}
	address, _ := netip.AddrFromSlice(raw)
	port, _ := strconv.ParseUint(portText, 16, 16)
	return netip.AddrPortFrom(address.Unmap(), uint16(port))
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
