package sysctl

import (
	"math/big"
	"slices"
	"strings"
)

// Writing one parameter may overwrite others. Those are written after it, now and at boot,
// so that each ends with its declared value in whichever order they are declared.

// coupling is how a write to another parameter, the cause, changes this one.
type coupling struct {
	cause string
	how   influence
	// onlyOnChange is set if a write of the value that the cause has already does nothing.
	onlyOnChange bool
}

type influence int

const (
	copies influence = iota
	inverts
	zeroes
	// seeds copies a default to those interfaces that have never been given a value, which cannot be seen.
	seeds
)

// result is the value that the parameter gets when the cause is given one.
func (c coupling) result(value string) string {
	switch {
	case c.how == inverts && isZero(value):
		return "1"
	case c.how == inverts || c.how == zeroes:
		return "0"
	}
	return value
}

// rivals are pairs that give one limit in two units. The one that is written turns the other off.
var rivals = [][2]string{
	{"vm.dirty_bytes", "vm.dirty_ratio"},
	{"vm.dirty_background_bytes", "vm.dirty_background_ratio"},
	{"vm.overcommit_kbytes", "vm.overcommit_ratio"},
}

// rivalOf is empty for a parameter that has none.
func rivalOf(name string) string {
	for _, pair := range rivals {
		if i := slices.Index(pair[:], name); i >= 0 {
			return pair[1-i]
		}
	}
	return ""
}

// These are two names of one switch.
const (
	ipForward  = "net.ipv4.ip_forward"
	allForward = "net.ipv4.conf.all.forwarding"
)

func byForwarding(how influence) []coupling {
	return []coupling{{ipForward, how, true}, {allForward, how, true}}
}

// couplings lists what can overwrite a parameter.
func couplings(name string) []coupling {
	switch {
	case name == ipForward:
		return []coupling{{cause: allForward, how: copies}}
	case name == allForward:
		return []coupling{{cause: ipForward, how: copies}}
	case name == "net.ipv4.conf.all.accept_redirects":
		return byForwarding(inverts)
	case rivalOf(name) != "":
		return []coupling{{cause: rivalOf(name), how: zeroes}}
	}
	parts := strings.Split(name, ".")
	if len(parts) != 5 || parts[3] == "all" {
		return nil
	}
	table, device, leaf := strings.Join(parts[:3], "."), parts[3], parts[4]
	followsAll := slices.Contains([]string{"forwarding", "disable_ipv6", "ignore_routes_with_linkdown", "addr_gen_mode"}, leaf) ||
		leaf == "force_forwarding" && device != "default"
	switch {
	case table == "net.ipv4.conf" && leaf == "forwarding":
		return byForwarding(copies)
	case table == "net.ipv6.conf" && followsAll:
		return []coupling{{cause: table + ".all." + leaf, how: copies}}
	case (table == "net.ipv4.conf" || table == "net.ipv4.neigh") && device != "default":
		return []coupling{{cause: table + ".default." + leaf, how: seeds}}
	}
	return nil
}

// causes names the parameters that must have their live values before this one is read.
func causes(name, value string) []string {
	// Of two that overwrite each other one goes first. A rival that is 0 gets that value when the other is written.
	leads := name == ipForward || rivalOf(name) != "" && !isZero(value)
	if leads {
		return nil
	}
	var names []string
	for _, c := range couplings(name) {
		names = append(names, c.cause)
	}
	return names
}

// floors gives the parameters that the kernel does not let fall below another one, with the value that the other has at boot.
var floors = map[string]int64{
	"net.ipv4.ip_local_port_range":                 1024, // ip_unprivileged_port_start
	"net.ipv4.ipfrag_high_thresh":                  3 << 20,
	"net.ipv6.ip6frag_high_thresh":                 3 << 20,
	"net.netfilter.nf_conntrack_frag6_high_thresh": 3 << 20,
}

// isBelowFloor reports whether the kernel takes a value at boot only once another parameter has been lowered.
func isBelowFloor(name, value string) bool {
	floor, bounded := floors[name]
	first, _, _ := strings.Cut(value, " ")
	n := parseNumber(first)
	return bounded && n != nil && n.Cmp(big.NewInt(floor)) < 0
}

// comesLate reports whether a parameter is set after the ordinary ones at boot.
func comesLate(name, value string) bool {
	switch {
	case name == ipForward || name == allForward:
		return false
	case rivalOf(name) != "":
		return !isZero(value)
	}
	overwritten := slices.ContainsFunc(couplings(name), func(c coupling) bool { return c.how != seeds })
	return overwritten || isBelowFloor(name, value)
}
