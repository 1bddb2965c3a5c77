package facts

import (
	"maps"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/schema/value"
)

type devices = map[string]Interface

func networkInAnsible() translations {
	return translations{
		"interfaces":         from("interfaces", func(all devices) any { return value.Native(lists.SortedKeys(all)) }),
		"all_ipv4_addresses": from("interfaces", addressesOf(func(device Interface) []Address { return device.IPv4 })),
		"all_ipv6_addresses": from("interfaces", addressesOf(func(device Interface) []Address { return device.IPv6 })),
		"default_ipv4":       func(t *translator) any { return t.route("default_ipv4") },
		"default_ipv6":       func(t *translator) any { return t.route("default_ipv6") },
		"dns":                from("dns", resolverInAnsible),
	}
}

func addressesOf(ofFamily func(Interface) []Address) func(devices) any {
	return func(all devices) any {
		list := []any{}
		for _, name := range lists.SortedKeys(all) {
			for _, a := range ofFamily(all[name]) {
				if !a.Address.IsLoopback() {
					list = append(list, a.Address.String())
				}
			}
		}
		return list
	}
}

func resolverInAnsible(r Resolver) any {
	all := fields{}
	for name, list := range map[string][]string{"nameservers": r.Nameservers, "search": r.Search} {
		if len(list) > 0 {
			all[name] = value.Native(list)
		}
	}
	return all
}

func (a Address) inAnsible() fields {
	all := fields{"address": a.Address.String(), "prefix": strconv.Itoa(a.Prefix)}
	switch {
	case a.Address.Is4():
		mask := net.CIDRMask(a.Prefix, 32)
		all["netmask"] = net.IP(mask).String()
		all["network"] = a.network().Addr().String()
		all["broadcast"] = a.broadcast(mask)
	case a.Address.IsLoopback():
		all["scope"] = "host"
	case a.Address.IsLinkLocalUnicast():
		all["scope"] = "link"
	default:
		all["scope"] = "global"
	}
	return all
}

func (a Address) broadcast(mask net.IPMask) string {
	const longestWithOne = 30
	if a.Address.IsLoopback() || a.Prefix > longestWithOne {
		return ""
	}
	bytes := a.Address.As4()
	for i := range bytes {
		bytes[i] |= ^mask[i]
	}
	return netip.AddrFrom4(bytes).String()
}

func (t *translator) route(name string) any {
	route := read[*Route](t, name)
	if route == nil {
		return fields{}
	}
	device := read[devices](t, "interfaces")[route.Interface]
	all := fields{"interface": route.Interface, "macaddress": device.MAC, "mtu": device.MTU, "type": device.Type}
	maps.Copy(all, route.inAnsible())
	if route.Address.Address.Is4() {
		all["alias"] = route.Interface
	}
	if route.Gateway != "" {
		all["gateway"] = route.Gateway
	}
	return all
}

func spelledInAnsible(device string) string {
	return strings.NewReplacer("-", "_", ":", "_").Replace(device)
}

// device gives the fact of the interface whose name Ansible spells so, or nil.
func (t *translator) device(spelled string) any {
	for name, device := range read[devices](t, "interfaces") {
		if name != spelled && spelledInAnsible(name) != spelled {
			continue
		}
		all := fields{"device": name, "active": device.Up, "mtu": device.MTU, "type": device.Type}
		if key, ok := map[string]string{"bridge": "interfaces", "bonding": "slaves"}[device.Type]; ok {
			all[key] = value.Native(device.Members)
		}
		if device.MAC != "" {
			all["macaddress"] = device.MAC
		}
		addTo := func(key string, a Address) { all[key] = append(value.Items(all[key]), a.inAnsible()) }
		for i, a := range device.IPv4 {
			if i == 0 {
				all["ipv4"] = a.inAnsible()
			} else {
				addTo("ipv4_secondaries", a)
			}
		}
		for _, a := range device.IPv6 {
			addTo("ipv6", a)
		}
		return all
	}
	return nil
}
