package project

import (
	"net"
	"strings"
	"time"

	"github.com/canonical/lxd/shared"
	"github.com/canonical/lxd/shared/validate"
)

// form is what a value must look like.
type form struct {
	// wanted words it for a message.
	wanted string
	check  func(string) error
}

// forms holds each form by the name that keys.yaml gives it.
var forms = map[string]form{
	"bool":      {"true or false", validate.IsBool},
	"integer":   {"a whole number", validate.IsInt64},
	"priority":  {"a number from 0 to 10", validate.IsPriority},
	"cpus":      {"a number of CPUs, or a set such as 0-3", validate.IsValidCPUSet},
	"size":      {"a size with its unit, such as 512MiB or 2GB", validate.IsSize},
	"memory":    {"a size with its unit, such as 512MiB or 2GB, or a percentage", isMemory},
	"expiry":    {"a period such as 12H, 7d or 2w", isExpiry},
	"yaml":      {"valid YAML", validate.IsYAML},
	"user-data": {"valid YAML after #cloud-config", validate.IsCloudInitUserData},
	"gateway4":  {"auto, none, or the bridge's own address with its prefix, such as 10.0.3.1/24", isGateway(validate.IsNetworkAddressCIDRV4)},
	"gateway6":  {"auto, none, or the bridge's own address with its prefix, such as fd42::1/64", isGateway(validate.IsNetworkAddressCIDRV6)},
	"mac":       {"an address such as 00:16:3e:00:00:01", validate.IsNetworkMAC},
	"nictype":   {"bridged, macvlan, ipvlan, routed, p2p, physical, sriov or ovn", isNICType},
	"endpoint":  {"of the form tcp:ADDRESS:PORT, udp:ADDRESS:PORT or unix:PATH", isEndpoint},
}

func isMemory(value string) error {
	share, isShare := strings.CutSuffix(value, "%")
	if isShare {
		return validate.IsInt64(share)
	}
	return validate.IsSize(value)
}

func isExpiry(value string) error {
	_, err := shared.GetExpiry(time.Time{}, value)
	return err
}

func isGateway(isAddress func(string) error) func(string) error {
	return func(value string) error {
		if value == "auto" || value == "none" {
			return nil
		}
		return isAddress(value)
	}
}

func isNICType(value string) error {
	return validate.IsOneOf("bridged", "macvlan", "ipvlan", "routed", "p2p", "physical", "sriov", "ovn")(value)
}

func isEndpoint(value string) error {
	protocol, address, _ := strings.Cut(value, ":")
	if protocol == "unix" {
		return validate.IsNotEmpty(address)
	}
	if err := validate.IsOneOf("tcp", "udp")(protocol); err != nil {
		return err
	}
	_, _, err := net.SplitHostPort(address)
	return err
}
