package tool

import (
	"bufio"
	"encoding/binary"
	"encoding/hex"
	"net/netip"
	"os"
	"strconv"
	"strings"
)

// Listener is a socket that waits for connections or datagrams.
type Listener struct {
	Address netip.AddrPort
	IsRoots bool
	Inode   string
}

// Listeners lists those of "tcp" or "udp", over IPv4 and IPv6.
func (s *System) Listeners(protocol string) ([]Listener, error) {
	var all []Listener
	for _, table := range []string{protocol, protocol + "6"} {
		found, err := readListeners(s.Path("/proc/net/"+table), protocol)
		if err := IgnoreNotExist(err); err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

func readListeners(path, protocol string) ([]Listener, error) {
	waiting := map[string]string{"tcp": "0A", "udp": "07"}[protocol]
	table, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer table.Close()
	var all []Listener
	rows := bufio.NewScanner(table)
	rows.Scan() // the heading
	for rows.Scan() {
		columns := strings.Fields(rows.Text())
		if len(columns) >= 10 && columns[3] == waiting {
			all = append(all, Listener{Address: parseSocketAddress(columns[1]), IsRoots: columns[7] == "0", Inode: columns[9]})
		} else if protocol == "tcp" {
			break // The kernel lists the connections after the listeners, and may have very many.
		}
	}
	return all, rows.Err()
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
