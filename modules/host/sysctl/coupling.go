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
	// setsDefault copies the value to those interfaces that have never been given one, which cannot be seen.
	setsDefault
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

// counterparts are pairs that give one limit in two units. The one that is written turns the other off.
var counterparts = [][2]string{
	{"vm.dirty_bytes", "vm.dirty_ratio"},
	{"vm.dirty_background_bytes", "vm.dirty_background_ratio"},
	{"vm.overcommit_kbytes", "vm.overcommit_ratio"},
}

// counterpartOf is empty for a parameter that has none.
func counterpartOf(name string) string {
	for _, pair := range counterparts {
		switch name {
		case pair[0]:
			return pair[1]
		case pair[1]:
			return pair[0]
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
	return []coupling{
		{cause: ipForward, how: how, onlyOnChange: true},
		{cause: allForward, how: how, onlyOnChange: true},
	}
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
	case counterpartOf(name) != "":
		return []coupling{{cause: counterpartOf(name), how: zeroes}}
	}
	return interfaceCouplings(name)
}

// interfaceCouplings is couplings for a parameter of one network interface, such as net.ipv4.conf.eth0.forwarding.
func interfaceCouplings(name string) []coupling {
	parts := strings.Split(name, ".")
	if len(parts) != 5 || parts[3] == "all" {
		return nil
	}
	table := strings.Join(parts[:3], ".")
	device := parts[3]
	leaf := parts[4]
	hasDefaults := table == "net.ipv4.conf" || table == "net.ipv4.neigh"
	switch {
	case table == "net.ipv4.conf" && leaf == "forwarding":
		return byForwarding(copies)
	case table == "net.ipv6.conf" && followsAllInIPv6(device, leaf):
		return []coupling{{cause: table + ".all." + leaf, how: copies}}
	case hasDefaults && device != "default":
		return []coupling{{cause: table + ".default." + leaf, how: setsDefault}}
	}
	return nil
}

func followsAllInIPv6(device, leaf string) bool {
	switch leaf {
	case "forwarding", "disable_ipv6", "ignore_routes_with_linkdown", "addr_gen_mode":
		return true
	case "force_forwarding":
		return device != "default"
	}
	return false
}

// writtenBefore names the parameters that must have their live values before this one is read.
func writtenBefore(name, value string) []string {
	// Of two that overwrite each other, one goes first. A counterpart that is 0 gets that value when the other is written.
	isActiveCounterpart := counterpartOf(name) != "" && !isZero(value)
	if name == ipForward || isActiveCounterpart {
		return nil
	}
	var names []string
	for _, c := range couplings(name) {
		names = append(names, c.cause)
	}
	return names
}

// floors gives the parameters that the kernel does not let fall below another one, with that one's value at boot.
var floors = map[string]int64{
	"net.ipv4.ip_local_port_range":                 1024, // This is ip_unprivileged_port_start.
	"net.ipv4.ipfrag_high_thresh":                  3 << 20,
	"net.ipv6.ip6frag_high_thresh":                 3 << 20,
	"net.netfilter.nf_conntrack_frag6_high_thresh": 3 << 20,
}

// isBelowFloor reports whether the kernel takes a value at boot only once another parameter has been lowered.
func isBelowFloor(name, value string) bool {
	floor, bounded := floors[name]
	if !bounded {
		return false
	}
	first, _, _ := strings.Cut(value, " ")
	number := parseNumber(first)
	return number != nil && number.Cmp(big.NewInt(floor)) < 0
}

// comesLate reports whether a parameter is set after the ordinary ones at boot.
func comesLate(name, value string) bool {
	switch {
	case name == ipForward || name == allForward:
		return false
	case counterpartOf(name) != "":
		return !isZero(value)
	}
	overwritten := slices.ContainsFunc(couplings(name), func(c coupling) bool { return c.how != setsDefault })
	return overwritten || isBelowFloor(name, value)
}
