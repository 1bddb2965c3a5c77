package filters

import (
	"fmt"
	"math/big"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/schema/python"
)

// addressFilters are those of the collection ansible.utils, under each name that they have had.
func addressFilters() table {
	all := table{}
	for _, collection := range []string{"", "ansible.utils.", "ansible.netcommon."} {
		all[collection+"ipaddr"] = addressFilter(func(netip.Addr) bool { return true })
		all[collection+"ipv4"] = addressFilter(netip.Addr.Is4)
		all[collection+"ipv6"] = addressFilter(netip.Addr.Is6)
		all[collection+"ipwrap"] = simple(wrapAddresses)
	}
	return all
}

// addressFilter gives false for what is no address of a family, and leaves it out of a list.
func addressFilter(isOfFamily func(netip.Addr) bool) func(any, *python.Args) any {
	return func(v any, args *python.Args) any {
		query := python.Str(args.Next("query", ""))
		answer := func(item any) any {
			a, isAddress := parseAddress(item)
			if !isAddress || !isOfFamily(a.Addr()) {
				return false
			}
			return a.answer(query)
		}
		items, isList := python.Sequence(v)
		if !isList {
			return answer(v)
		}
		var kept []any
		for _, item := range items {
			result := answer(item)
			if python.Truth(result) {
				kept = append(kept, result)
			}
		}
		return python.NewList(kept...)
	}
}

// wrapAddresses puts brackets around those of IPv6.
func wrapAddresses(v any) any {
	if items, isList := python.Sequence(v); isList {
		wrapped := make([]any, len(items))
		for i, item := range items {
			wrapped[i] = wrapAddresses(item)
		}
		return python.NewList(wrapped...)
	}
	a, isAddress := parseAddress(v)
	if !isAddress || a.Addr().Is4() {
		return v
	}
	return strings.Replace(a.String(), a.Addr().String(), "["+a.Addr().String()+"]", 1)
}

// address is one of a host or a network, and the way in which it is written.
type address struct {
	netip.Prefix
	written string
}

// String has the length of the prefix only if that was written.
func (a address) String() string {
	if strings.Contains(a.written, "/") {
		return a.Prefix.String()
	}
	return a.Addr().String()
}

func parseAddress(v any) (a address, ok bool) {
	text := strings.TrimSpace(python.Str(python.Usable(v)))
	host, length, hasLength := strings.Cut(text, "/")
	ip, err := netip.ParseAddr(host)
	if err != nil && host != "" && strings.Trim(host, "0123456789.") == "" {
		// Ansible guesses at 5, 10.1 and 010.1.2.3.
		python.Raise("%q is ambiguous as an address; write four numbers from 0 to 255, with no zero before them", text)
	}
	if err != nil || ip.Zone() != "" {
		return a, false
	}
	mask := net.ParseIP(length).To4()
	if mask != nil {
		ones, all := net.IPMask(mask).Size()
		if all == 0 {
			python.Raise("%s is no netmask", length)
		}
		length = strconv.Itoa(ones)
	}
	if !hasLength {
		length = strconv.Itoa(ip.BitLen())
	}
	prefix, err := netip.ParsePrefix(host + "/" + length)
	return address{Prefix: prefix, written: text}, err == nil
}

func (a address) hostBits() int { return a.Addr().BitLen() - a.Bits() }

// at gives an address of the network by its place. A negative one counts from the end.
func (a address) at(place int) (ip netip.Addr, isInside bool) {
	n := big.NewInt(int64(place))
	size := new(big.Int).Lsh(big.NewInt(1), uint(a.hostBits()))
	if place < 0 {
		n.Add(n, size)
	}
	if n.Sign() < 0 || n.Cmp(size) >= 0 {
		return ip, false
	}
	bytes := a.Masked().Addr().AsSlice()
	return netip.AddrFromSlice(n.Add(n, new(big.Int).SetBytes(bytes)).FillBytes(bytes))
}

// onlyIf gives none otherwise.
func onlyIf(holds bool, text string) any {
	if holds {
		return text
	}
	return nil
}

func (a address) answer(query string) any {
	last, _ := a.at(-1)
	isFirst := a.Prefix == a.Masked()
	// In a network of one or two, every address is a host's.
	hasEnds := a.hostBits() > 1
	switch query {
	case "":
		return a.String()
	case "bool":
		return true
	case "address":
		return onlyIf(!isFirst || !hasEnds || a.Addr().Is6(), a.Addr().String())
	case "host":
		return onlyIf(!isFirst || a.hostBits() == 0 || (!hasEnds && a.Addr().Is4()), a.Prefix.String())
	case "host/prefix", "address/prefix":
		if hasEnds && (isFirst || a.Addr() == last) {
			return false
		}
		return a.Prefix.String()
	case "cidr":
		return a.Prefix.String()
	case "network":
		return a.Masked().Addr().String()
	case "network/prefix", "subnet":
		return a.Masked().String()
	case "net":
		return onlyIf(isFirst && a.hostBits() > 0, a.Prefix.String())
	case "netmask":
		return net.IP(net.CIDRMask(a.Bits(), a.Addr().BitLen())).String()
	case "prefix":
		return a.Bits()
	case "broadcast":
		return onlyIf(hasEnds, last.String())
	case "link-local":
		return onlyIf(a.Addr().IsLinkLocalUnicast(), a.written)
	case "revdns":
		return a.reverseName()
	}
	return a.answerByValue(query)
}

// answerByValue takes a query that is a place in the network, or another network that is to hold it.
func (a address) answerByValue(query string) any {
	network, err := netip.ParsePrefix(query)
	if err == nil {
		return onlyIf(network.Contains(a.Addr()) && network.Bits() <= a.Bits(), a.written)
	}
	place, err := strconv.Atoi(query)
	if err != nil {
		python.Raise("the query %q is not supported", query)
	}
	if a.hostBits() == 0 {
		return a.String()
	}
	ip, isInside := a.at(place)
	if !isInside {
		return false
	}
	return netip.PrefixFrom(ip, a.Bits()).String()
}

func (a address) reverseName() string {
	labels, zone := strings.Split(a.Addr().String(), "."), "in-addr"
	if a.Addr().Is6() {
		labels, zone = strings.Split(fmt.Sprintf("%x", a.Addr().AsSlice()), ""), "ip6"
	}
	slices.Reverse(labels)
	return strings.Join(labels, ".") + "." + zone + ".arpa."
}
