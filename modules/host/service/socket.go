package service

import (
	"context"
	"errors"
	"io/fs"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/modules/host/tool"
)

// Once systemd has read a new address for a running socket, that listens on neither the old nor the new until it
// restarts. systemd still calls it active, so only the kernel can tell.

// listenProtocols are the settings that give a socket an address, with the protocol of one that is no path.
var listenProtocols = [][2]string{{"ListenStream", "tcp"}, {"ListenDatagram", "udp"}, {"ListenSequentialPacket", ""}, {"ListenFIFO", ""}}

// findDeafAddress gives an address in the files of a running socket on which nothing listens, if there is one.
func (d *draft) findDeafAddress(ctx context.Context) (string, error) {
	u := &d.unit
	// One that a pending package is to start has no invocation yet.
	isOpen := strings.HasSuffix(u.id, ".socket") && u.running() && u.invocationID != ""
	if !isOpen || d.files.hasGeneratedFiles(u) {
		return "", nil
	}
	file, err := d.files.find(u.id)
	if err != nil || file == nil || u.masked() {
		return "", err
	}
	s, err := d.files.readSettings(ctx, u.id, file)
	hasOwnNetwork := s.isTrue("PrivateNetwork") || s["NetworkNamespacePath"] != nil || s["SocketProtocol"] != nil
	if err != nil || hasOwnNetwork {
		return "", err
	}
	for _, setting := range listenProtocols {
		for _, address := range s[setting[0]] {
			if isDeaf(d.files.System, setting[1], address) {
				return address, nil
			}
		}
	}
	return "", nil
}

// isDeaf reports false wherever it cannot tell, as for an address with a specifier.
func isDeaf(system *tool.System, protocol, address string) bool {
	if strings.Contains(address, "%") {
		return false
	}
	if strings.HasPrefix(address, "/") {
		_, err := os.Lstat(system.Path(address))
		return errors.Is(err, fs.ErrNotExist)
	}
	if _, err := strconv.Atoi(address); err == nil {
		address = "[::]:" + address
	}
	wanted, err := netip.ParseAddrPort(address)
	if err != nil || protocol == "" {
		return false
	}
	// systemd passes over an address of a family that the kernel lacks.
	table := "/proc/net/" + protocol
	if wanted.Addr().Is6() && !wanted.Addr().IsUnspecified() {
		table += "6"
	}
	if !system.IsFile(table) {
		return false
	}
	listeners, err := system.Listeners(protocol)
	return err == nil && !slices.ContainsFunc(listeners, func(l tool.Listener) bool {
		// Without IPv6, systemd takes IPv4's address for a bare port.
		bothAny := l.Address.Addr().IsUnspecified() && wanted.Addr().IsUnspecified()
		sameAddress := bothAny || l.Address.Addr() == wanted.Addr().Unmap()
		return sameAddress && l.Address.Port() == wanted.Port()
	})
}
