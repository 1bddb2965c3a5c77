package firewall

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

type direction string

const (
	incoming  direction = "in"
	outgoing  direction = "out"
	forwarded direction = "forward"
)

// directions are those that every backend has.
var directions = []direction{incoming, outgoing}

// chain is the name of the hook that packets pass.
func (d direction) chain() string {
	if d == forwarded {
		return string(d)
	}
	return string(d) + "put"
}

type action string

const (
	allow  action = "allow"
	deny   action = "deny"
	reject action = "reject"
	limit  action = "limit"
)

// actions are in the order in which they win a tie.
var actions = []action{deny, reject, limit, allow}

func (a action) admits() bool { return a == allow || a == limit }
func (a action) closes() bool { return a == deny || a == reject }

// family is a version of IP.
type family int

const (
	ipv4 family = 4
	ipv6 family = 6
)

func familyOf(address netip.Addr) family {
	if address.Is4() {
		return ipv4
	}
	return ipv6
}

// everywhere is the network of all the family's addresses.
func (f family) everywhere() netip.Prefix {
	if f == ipv4 {
		return netip.PrefixFrom(netip.IPv4Unspecified(), 0)
	}
	return netip.PrefixFrom(netip.IPv6Unspecified(), 0)
}

// protocolNumber spares the backends /etc/protocols, which a small host lacks.
func protocolNumber(name string) string {
	numbers := map[string]string{"igmp": "2", "tcp": "6", "udp": "17", "ipv6": "41", "gre": "47", "esp": "50", "ah": "51", "vrrp": "112"}
	return cmp.Or(numbers[name], name)
}

// rule is one line of a firewall. A field that is zero matches any packet.
type rule struct {
	direction direction
	protocol  string
	ports     portRange
	from, to  netip.Prefix
	device    string
	// outDevice is where a forwarded packet leaves. device is then where it has come in.
	outDevice string

	action  action
	comment string
	// owner is the key of the entry that it comes from. It is empty for a rule that is not trueup's.
	owner string
}

// peer is the other side's address, and local this host's.
func (r rule) peer() netip.Prefix {
	if r.direction == outgoing {
		return r.to
	}
	return r.from
}

func (r rule) local() netip.Prefix {
	if r.direction == outgoing {
		return r.from
	}
	return r.to
}

// fits reports whether a packet of a family can match.
func (r rule) fits(f family) bool {
	isOfOther := func(network netip.Prefix) bool { return network.IsValid() && familyOf(network.Addr()) != f }
	onlyIPv4 := r.protocol == "igmp"
	return !isOfOther(r.from) && !isOfOther(r.to) && (f == ipv4 || !onlyIPv4)
}

// rank is the rule's place: of two that match a packet, the lower wins. It is from 1 to about 8,000, and rules of
// one rank have one action.
func (r rule) rank() int {
	const longestPrefix = 128
	rank := longestPrefix - max(r.peer().Bits(), 0)
	broadInTurn := []bool{
		r.ports.first == 0,
		r.protocol == "" || r.ports.first != r.ports.last,
		r.device == "" && r.outDevice == "",
		r.local().Bits() <= 0,
	}
	for _, isBroad := range broadInTurn {
		rank *= 2
		if isBroad {
			rank++
		}
	}
	return rank*len(actions) + slices.Index(actions, r.action) + 1
}

// covers reports whether the rule matches all the packets that another does.
func (r rule) covers(other rule) bool {
	common, meets := r.intersect(other)
	return meets && common == other
}

// intersect narrows another rule to the packets that this one matches too. It reports false if there are none.
func (r rule) intersect(other rule) (rule, bool) {
	var meets [5]bool
	other.protocol, meets[0] = commonName(r.protocol, other.protocol)
	other.device, meets[1] = commonName(r.device, other.device)
	other.ports, meets[2] = commonPorts(r.ports, other.ports)
	other.from, meets[3] = commonNetwork(r.from, other.from)
	other.to, meets[4] = commonNetwork(r.to, other.to)
	return other, r.direction == other.direction && !slices.Contains(meets[:], false)
}

func commonName(a, b string) (string, bool) { return cmp.Or(a, b), a == "" || b == "" || a == b }

func commonPorts(a, b portRange) (portRange, bool) {
	if a.first == 0 || b.first == 0 {
		return cmp.Or(a, b), true
	}
	common := portRange{max(a.first, b.first), min(a.last, b.last)}
	return common, common.first <= common.last
}

func commonNetwork(a, b netip.Prefix) (netip.Prefix, bool) {
	if !a.IsValid() || !b.IsValid() {
		return cmp.Or(a, b), true
	}
	if a.Bits() > b.Bits() {
		return a, a.Overlaps(b)
	}
	return b, a.Overlaps(b)
}

// portRange includes both its ends.
type portRange struct{ first, last uint16 }

func onePort(port uint16) portRange { return portRange{port, port} }

func (p portRange) String() string {
	if p.first == p.last {
		return fmt.Sprint(p.first)
	}
	return fmt.Sprintf("%d-%d", p.first, p.last)
}

func comparePorts(a, b portRange) int {
	return cmp.Or(cmp.Compare(a.first, b.first), cmp.Compare(a.last, b.last))
}

// parsePorts reads a port, or a range with a hyphen or with ufw's colon.
func parsePorts(text string) (portRange, error) {
	if text == "any" {
		return portRange{}, nil
	}
	firstText, lastText, isRange := strings.Cut(strings.Replace(text, ":", "-", 1), "-")
	if !isRange {
		lastText = firstText
	}
	first, firstErr := strconv.ParseUint(firstText, 10, 16)
	last, lastErr := strconv.ParseUint(lastText, 10, 16)
	if firstErr != nil || lastErr != nil || first == 0 || first > last {
		return portRange{}, fmt.Errorf("%q is not a port from 1 to 65535, or a rising range such as 8000-8100; the protocol goes in `protocol`", text)
	}
	return portRange{uint16(first), uint16(last)}, nil
}

// parseNetwork reads an address or a network, of which it drops the host's bits.
func parseNetwork(text string) (netip.Prefix, error) {
	if text == "any" {
		return netip.Prefix{}, nil
	}
	address, err := netip.ParseAddr(text)
	if err == nil && address.Zone() == "" {
		return oneAddress(address), nil
	}
	network, err := netip.ParsePrefix(text)
	if err != nil || network.Addr().Is4In6() {
		return netip.Prefix{}, fmt.Errorf("%q is not an address or a network, such as 192.0.2.7 or 2001:db8::/32; names are not looked up", text)
	}
	return network.Masked(), nil
}

func oneAddress(address netip.Addr) netip.Prefix {
	address = address.Unmap()
	return netip.PrefixFrom(address, address.BitLen())
}

// networkText leaves out the length of a single address.
func networkText(network netip.Prefix) string {
	if network.IsSingleIP() {
		return network.Addr().String()
	}
	return network.String()
}
