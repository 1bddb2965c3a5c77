package firewall

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/modules/host/service"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

const sshdConfig = "/etc/ssh/sshd_config"

// configuredAddresses gives those on which sshd will listen at its next start, by the files as pending work leaves them.
func configuredAddresses(ctx context.Context, view *tool.View, sockets listeners) ([]netip.AddrPort, error) {
	program, err := view.Find("", "/usr/sbin/sshd")
	if err != nil || program.Node == nil {
		return nil, err
	}
	config := &sshdSettings{view: view}
	if err := config.read(ctx, sshdConfig, 0); err != nil {
		return nil, err
	}
	activated, isEnabled, err := socketAddresses(ctx, view, sockets)
	if err != nil {
		return nil, err
	}
	// The socket unit takes the place of the default port. Ubuntu makes it from the ports that are named.
	if isEnabled && config.ports == nil && config.listen == nil {
		return activated, nil
	}
	return append(config.addresses(), activated...), nil
}

// socketAddresses gives those of ssh.socket, or of sshd.socket on Red Hat's family, if it is enabled or listens now.
func socketAddresses(ctx context.Context, view *tool.View, sockets listeners) (all []netip.AddrPort, anyEnabled bool, err error) {
	for _, unit := range []string{"ssh.socket", "sshd.socket"} {
		link, err := view.FindNoFollow("", systemDir+"/sockets.target.wants/"+unit)
		if err != nil {
			return nil, false, err
		}
		isEnabled := link.Node != nil || view.WillStart(unit)
		anyEnabled = anyEnabled || isEnabled
		streams, err := service.Setting(ctx, view, unit, "ListenStream")
		if err != nil {
			return nil, false, err
		}
		for _, stream := range streams {
			for _, address := range parseStream(stream) {
				if isEnabled || sockets.hasPort(address.Port()) {
					all = append(all, address)
				}
			}
		}
	}
	return all, anyEnabled, nil
}

// parseStream reads a port, or an address with one. Other sockets are not reached over IP.
func parseStream(text string) []netip.AddrPort {
	port, isPort := parsePort(strings.TrimPrefix(text, "[::]:"))
	if isPort {
		return onAllAddresses(port)
	}
	address, err := netip.ParseAddrPort(text)
	if err != nil {
		return nil
	}
	return []netip.AddrPort{address}
}

func parsePort(text string) (uint16, bool) {
	if text == "ssh" {
		return 22, true
	}
	port, err := strconv.ParseUint(text, 10, 16)
	return uint16(port), err == nil
}

// sshdSettings are those that say where sshd listens.
type sshdSettings struct {
	view   *tool.View
	ports  []uint16
	listen []string
	family string
}

func (s *sshdSettings) read(ctx context.Context, file string, depth int) error {
	const deepestInclude = 16
	if depth > deepestInclude {
		return fmt.Errorf("%s includes itself", file)
	}
	text, err := s.view.Text(ctx, file)
	if err != nil {
		return err
	}
	isSeparator := func(r rune) bool { return strings.ContainsRune(" \t\r\n=\"'", r) }
	for line := range strings.Lines(text) {
		setting, _, _ := strings.Cut(line, "#")
		words := strings.FieldsFunc(setting, isSeparator)
		if len(words) < 2 {
			continue
		}
		if err := s.set(ctx, strings.ToLower(words[0]), words[1:], depth); err != nil {
			return err
		}
	}
	return nil
}

func (s *sshdSettings) set(ctx context.Context, keyword string, values []string, depth int) error {
	switch keyword {
	case "port":
		port, isPort := parsePort(values[0])
		if isPort {
			s.ports = append(s.ports, port)
		}
	case "listenaddress":
		s.listen = append(s.listen, values[0])
	case "addressfamily":
		s.family = cmp.Or(s.family, strings.ToLower(values[0]))
	case "include":
		for _, pattern := range values {
			if err := s.include(ctx, pattern, depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}

// include reads the files that match a pattern, of which those still to come are seen only in a folder without wildcards.
func (s *sshdSettings) include(ctx context.Context, pattern string, depth int) error {
	if !path.IsAbs(pattern) {
		pattern = path.Join(path.Dir(sshdConfig), pattern)
	}
	dir, err := s.view.Find("", path.Dir(pattern))
	if err != nil {
		return err
	}
	files := s.view.System.Glob(pattern)
	err = s.view.Children(dir, func(name string, _ *hostfs.Place) error {
		files = append(files, path.Join(path.Dir(pattern), name))
		return nil
	})
	if err != nil {
		return err
	}
	for _, file := range tool.SortedSet(files) {
		matches, _ := path.Match(pattern, file) // A pattern that is not valid matches nothing.
		isHidden := path.Base(file)[0] == '.' && path.Base(pattern)[0] != '.'
		if !matches || isHidden {
			continue
		}
		if err := s.read(ctx, file, depth); err != nil {
			return err
		}
	}
	return nil
}

func (s *sshdSettings) addresses() []netip.AddrPort {
	ports := s.ports
	if ports == nil {
		ports = []uint16{22}
	}
	listen := s.listen
	if listen == nil {
		listen = []string{""}
	}
	var all []netip.AddrPort
	for _, text := range listen {
		all = append(all, parseListenAddress(text, ports)...)
	}
	unused := map[string]family{"inet": ipv6, "inet6": ipv4}[s.family]
	return slices.DeleteFunc(all, func(address netip.AddrPort) bool { return familyOf(address.Addr()) == unused })
}

// parseListenAddress takes the name of a host for any address. One without a port of its own has all the ports.
func parseListenAddress(text string, ports []uint16) []netip.AddrPort {
	host, portText, err := net.SplitHostPort(text)
	if err != nil {
		host = strings.Trim(text, "[]")
	}
	own, hasPort := parsePort(portText)
	if hasPort {
		ports = []uint16{own}
	}
	if host == "localhost" {
		return nil
	}
	address, err := netip.ParseAddr(host)
	var all []netip.AddrPort
	for _, port := range ports {
		if err != nil {
			all = append(all, onAllAddresses(port)...)
		} else {
			all = append(all, netip.AddrPortFrom(address.WithZone("").Unmap(), port))
		}
	}
	return all
}
