package sysctl

import "strings"

// format is how the kernel parses what is written to a parameter, and prints it back.
// Knowing it lets a declared value compare equal to what the kernel makes of it.
type format int

const (
	// formatWords is the default: integers in any base, or words.
	formatWords format = iota
	// formatText is free text.
	formatText
	// formatRanges is a set such as 80,8000-8100, which comes back sorted and merged.
	formatRanges
	// formatNames is a set of names, which comes back in the kernel's order.
	formatNames
	// formatMask is a set of CPUs in hex, which comes back padded and in groups.
	formatMask
	// formatHexKeys is one or two keys, each in groups of hex digits.
	formatHexKeys
	// formatAddress is an IPv6 address.
	formatAddress
	// formatGroups is two group ids. If they hold no group between them they come back as emptyGroupRange.
	formatGroups
	// formatMillis is milliseconds, which are rounded up to a tick of the kernel's clock.
	formatMillis
	// formatCentis is hundredths of a second, which are rounded down to a tick.
	formatCentis
	// formatPowerOfTwo is a size that is rounded up to a power of two.
	formatPowerOfTwo
	// formatFlag is a number that comes back as 0 or 1.
	formatFlag
)

var emptyGroupRange = []string{"1", "0"}

// textLimits gives the parameters that hold free text, with the length at which the kernel cuts it.
var textLimits = map[string]int{
	"kernel.hostname":     64,
	"kernel.domainname":   64,
	"kernel.core_pattern": 127,
	"kernel.modprobe":     255,
	"kernel.hotplug":      255,
	"kernel.poweroff_cmd": 255,
}

func formatOf(name string) format {
	leaf := name[strings.LastIndexByte(name, '.')+1:]
	switch {
	case textLimits[name] != 0:
		return formatText
	case leaf == "retrans_time" && strings.HasPrefix(name, "net.ipv4."):
		return formatCentis
	case strings.HasPrefix(name, "kernel.") && strings.HasSuffix(leaf, "_sys_info"):
		return formatNames
	}
	switch leaf {
	case "ip_local_reserved_ports", "ratemask", "watchdog_cpumask", "est_cpulist":
		return formatRanges
	case "tcp_allowed_congestion_control", "actions_logged":
		return formatNames
	case "flow_limit_cpu_bitmap", "rps_default_mask":
		return formatMask
	case "tcp_fastopen_key":
		return formatHexKeys
	case "stable_secret":
		return formatAddress
	case "ping_group_range":
		return formatGroups
	case "icmp_ratelimit", "ratelimit", "tcp_invalid_ratelimit", "gc_min_interval_ms", "base_reachable_time_ms",
		"retrans_time_ms", "interval_probe_time_ms", "mldv1_unsolicited_report_interval", "mldv2_unsolicited_report_interval":
		return formatMillis
	case "anycast_delay", "locktime", "proxy_delay":
		return formatCentis
	case "pipe-max-size", "rps_sock_flow_entries":
		return formatPowerOfTwo
	case "legacy_tiocsti", "nsm_use_hostnames":
		return formatFlag
	}
	return formatWords
}

// mayBeNumeric reports whether a parameter takes only whole numbers if it holds those now.
func (f format) mayBeNumeric() bool {
	switch f {
	case formatWords, formatGroups, formatMillis, formatCentis, formatPowerOfTwo, formatFlag:
		return true
	}
	return false
}
