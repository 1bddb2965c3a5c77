package facts

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"math"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Interface is a network interface.
type Interface struct {
	// Type is ether, loopback, bridge, bonding, tunnel or unknown. Members are those of a bridge or a bond.
	Type    string    `json:"type"`
	Members []string  `json:"members"`
	MAC     string    `json:"mac"`
	MTU     int       `json:"mtu"`
	Up      bool      `json:"up"`
	IPv4    []Address `json:"ipv4"`
	IPv6    []Address `json:"ipv6"`
}

// Address is one of an interface. Prefix is the length of that of its network.
type Address struct {
	Address netip.Addr `json:"address"`
	Prefix  int        `json:"prefix"`
}

func (a Address) network() netip.Prefix { return netip.PrefixFrom(a.Address, a.Prefix).Masked() }

func interfaces() (map[string]Interface, error) {
	devices, err := net.Interfaces()
	byName := map[string]Interface{}
	for _, device := range devices {
		entry := Interface{MAC: device.HardwareAddr.String(), MTU: device.MTU, Up: device.Flags&net.FlagUp != 0}
		entry.Type, entry.Members = typeOf(device.Name)
		own, listErr := device.Addrs()
		err = errors.Join(err, listErr)
		entry.IPv4, entry.IPv6 = byFamily(own)
		byName[device.Name] = entry
	}
	return byName, err
}

func typeOf(device string) (name string, members []string) {
	dir := "/sys/class/net/" + device
	switch {
	case isThere(dir + "/bridge"):
		ports, _ := os.ReadDir(dir + "/brif") // It may have gone since.
		for _, port := range ports {
			members = append(members, port.Name())
		}
		return "bridge", members
	case isThere(dir + "/bonding"):
		return "bonding", strings.Fields(textOf(dir + "/bonding/slaves"))
	}
	byHardware := map[string]string{"1": "ether", "32": "infiniband", "512": "ppp", "772": "loopback", "65534": "tunnel"}
	return cmp.Or(byHardware[textOf(dir+"/type")], "unknown"), nil
}

func byFamily(own []net.Addr) (v4, v6 []Address) {
	for _, address := range own {
		prefix, err := netip.ParsePrefix(address.String())
		entry := Address{Address: prefix.Addr(), Prefix: prefix.Bits()}
		switch {
		case err != nil:
		case entry.Address.Is4():
			v4 = append(v4, entry)
		default:
			v6 = append(v6, entry)
		}
	}
	return v4, v6
}

// addresses lists the addresses that another machine could use, IPv4 first.
func addresses() ([]netip.Addr, error) {
	own, err := net.InterfaceAddrs()
	var usable []netip.Addr
	for _, entry := range slices.Concat(byFamily(own)) {
		if entry.Address.IsGlobalUnicast() {
			usable = append(usable, entry.Address)
		}
	}
	return usable, err
}

// Route is the default one, with the address that it leaves from.
type Route struct {
	Address
	Interface string `json:"interface"`
	// Gateway is empty on a link that needs none.
	Gateway string `json:"gateway"`
}

// family says which columns of one of the kernel's tables of routes hold what.
type family struct {
	table                         string
	device, mask, gateway, metric int
	metricBase                    int
}

var (
	ipv4 = family{table: "/proc/net/route", device: 0, gateway: 2, metric: 6, mask: 7, metricBase: 10}
	ipv6 = family{table: "/proc/net/ipv6_route", device: 9, gateway: 4, metric: 5, mask: 1, metricBase: 16}
)

// defaultRoute is nil if there is none.
func defaultRoute(f family) (*Route, error) {
	devices, err := interfaces()
	var best *Route
	lowest := uint64(math.MaxUint64)
	for _, row := range rowsOf(f.table) {
		if len(row) <= max(f.device, f.mask) || strings.Trim(row[f.mask], "0") != "" {
			continue
		}
		metric, _ := strconv.ParseUint(row[f.metric], f.metricBase, 32) // The kernel has written it.
		route := f.routeOf(row, devices[row[f.device]])
		if route != nil && metric < lowest {
			best, lowest = route, metric
		}
	}
	return best, err
}

// routeOf takes the address that is in the gateway's network, or else the first. It is nil if the device has none.
func (f family) routeOf(row []string, device Interface) *Route {
	bytes, _ := hex.DecodeString(row[f.gateway]) // The kernel has written it.
	own := device.IPv6
	if f == ipv4 {
		slices.Reverse(bytes)
		own = device.IPv4
	}
	own = slices.DeleteFunc(slices.Clone(own), func(a Address) bool { return !a.Address.IsGlobalUnicast() })
	if len(own) == 0 {
		return nil
	}
	gateway, _ := netip.AddrFromSlice(bytes)
	near := slices.IndexFunc(own, func(a Address) bool { return a.network().Contains(gateway) })
	route := &Route{Address: own[max(near, 0)], Interface: row[f.device]}
	if !gateway.IsUnspecified() {
		route.Gateway = gateway.String()
	}
	return route
}

// fullName is the first name with a dot that the host's own address has, or else its first, or else the host name.
func fullName() (string, error) {
	hostname, err := os.Hostname()
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	var names []string
	own, err := net.DefaultResolver.LookupHost(ctx, hostname)
	if err == nil {
		names, err = net.DefaultResolver.LookupAddr(ctx, own[0])
	}
	// A server that is only slow must not change the name.
	failure, isOfDNS := errors.AsType[*net.DNSError](err)
	if isOfDNS && failure.IsTimeout {
		return "", err
	}
	for i, name := range names {
		names[i] = strings.TrimSuffix(name, ".")
	}
	dotted := slices.IndexFunc(names, func(name string) bool { return strings.Contains(name, ".") })
	return append(names, hostname)[max(dotted, 0)], nil
}

// Resolver is what /etc/resolv.conf says.
type Resolver struct {
	Nameservers []string `json:"nameservers"`
	Search      []string `json:"search"`
}

func resolver() (Resolver, error) {
	var r Resolver
	for _, row := range rowsOf("/etc/resolv.conf") {
		switch {
		case len(row) < 2:
		case row[0] == "nameserver":
			r.Nameservers = append(r.Nameservers, row[1])
		case row[0] == "search":
			r.Search = row[1:]
		}
	}
	return r, nil
}
