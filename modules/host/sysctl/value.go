package sysctl

import (
	"cmp"
	"fmt"
	"math/big"
	"math/bits"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// The kernel parses what is written to a parameter, and prints it back in a form of its own.
// This file holds those forms, so that a value compares equal to what the kernel makes of it.

// form is how a parameter's value is parsed.
type form int

const (
	// formWords is the default: integers in any base, or words.
	formWords form = iota
	formText
	// formRanges is a set such as 80,8000-8100, which comes back sorted and merged.
	formRanges
	// formNames is a set of names, which comes back in the kernel's order.
	formNames
	// formMask is a set of CPUs in hex, which comes back padded and in groups.
	formMask
	// formHexKeys is one or two keys, each in groups of hex digits.
	formHexKeys
	formAddress
	// formGroups is two group ids. If they hold no group between them they come back as "1 0".
	formGroups
	// formMillis is rounded up to a tick of the kernel's clock, and formCentis, in hundredths of a second, down.
	formMillis
	formCentis
	formPowerOfTwo
	formFlag
)

// textLimits gives the parameters that hold free text, with the length at which the kernel cuts it.
var textLimits = map[string]int{
	"kernel.hostname": 64, "kernel.domainname": 64, "kernel.core_pattern": 127,
	"kernel.modprobe": 255, "kernel.hotplug": 255, "kernel.poweroff_cmd": 255,
}

func formOf(name string) form {
	leaf := name[strings.LastIndexByte(name, '.')+1:]
	switch {
	case textLimits[name] != 0:
		return formText
	case leaf == "retrans_time" && strings.HasPrefix(name, "net.ipv4."):
		return formCentis
	case strings.HasPrefix(name, "kernel.") && strings.HasSuffix(leaf, "_sys_info"):
		return formNames
	}
	switch leaf {
	case "ip_local_reserved_ports", "ratemask", "watchdog_cpumask", "est_cpulist":
		return formRanges
	case "tcp_allowed_congestion_control", "actions_logged":
		return formNames
	case "flow_limit_cpu_bitmap", "rps_default_mask":
		return formMask
	case "tcp_fastopen_key":
		return formHexKeys
	case "stable_secret":
		return formAddress
	case "ping_group_range":
		return formGroups
	case "icmp_ratelimit", "ratelimit", "tcp_invalid_ratelimit", "gc_min_interval_ms", "base_reachable_time_ms", "retrans_time_ms",
		"interval_probe_time_ms", "mldv1_unsolicited_report_interval", "mldv2_unsolicited_report_interval":
		return formMillis
	case "anycast_delay", "locktime", "proxy_delay":
		return formCentis
	case "pipe-max-size", "rps_sock_flow_entries":
		return formPowerOfTwo
	case "legacy_tiocsti", "nsm_use_hostnames":
		return formFlag
	}
	return formWords
}

func tidy(value string) string { return strings.TrimSpace(strings.ReplaceAll(value, "\t", " ")) }

// satisfies reports whether a parameter that has one value needs no change to have the wanted one.
func satisfies(name, have, want string) bool {
	f := formOf(name)
	haves, wants := f.split(have), f.split(want)
	// Fewer numbers than a parameter has set only its first ones.
	if f == formWords && areNumbers(wants) && len(wants) < len(haves) {
		haves = haves[:len(wants)]
	}
	// A container has no ids for the host's groups 1 and 0.
	if f == formGroups && !slices.Equal(haves, wants) && areUnmapped(haves) {
		haves = []string{"1", "0"}
	}
	return slices.Equal(haves, wants) || slices.Equal(haves, f.rounded(wants, ticksPerSecond()))
}

// areUnmapped reports whether a range of groups is what the kernel shows for ids that this user namespace lacks.
func areUnmapped(groups []string) bool {
	if !slices.Equal(groups, []string{"65534", "65534"}) {
		return false
	}
	mapping, err := os.ReadFile("/proc/self/gid_map")
	isHost := slices.Equal(strings.Fields(string(mapping)), []string{"0", "0", "4294967295"})
	return err == nil && !isHost
}

// checkValue refuses what the kernel would refuse or drop, as far as the live value shows what it takes.
func checkValue(name, live, want string) error {
	f := formOf(name)
	lives, wants := f.split(live), f.split(want)
	numeric := f == formWords || f == formGroups || f == formMillis || f == formCentis || f == formPowerOfTwo || f == formFlag
	switch {
	case f == formText && len(want) > textLimits[name]:
		return fmt.Errorf("the kernel keeps only the first %d bytes of %s", textLimits[name], name)
	case f == formRanges && wants == nil:
		return fmt.Errorf("%s takes numbers and rising ranges with commas between them, as in 1,4-8", name)
	case !numeric || !areNumbers(lives):
		return nil
	case !areNumbers(wants):
		return fmt.Errorf("%s takes only whole numbers, with no unit, quote or comment", name)
	case len(wants) > len(lives):
		return fmt.Errorf("%d numbers are too many for %s, which has %d", len(wants), name, len(lives))
	}
	return nil
}

// split gives the parts of a value, each in one spelling. It is nil for ranges that are not valid.
func (f form) split(value string) []string {
	switch f {
	case formText:
		return []string{value}
	case formRanges:
		return mergeRanges(value)
	case formNames:
		return slices.Compact(slices.Sorted(strings.FieldsSeq(strings.ReplaceAll(value, ",", " "))))
	case formMask:
		return []string{joinMask(value)}
	case formHexKeys:
		groups := strings.FieldsFunc(strings.ToLower(value), func(r rune) bool { return r == '-' || r == ',' || r == ' ' })
		for i, group := range groups {
			groups[i] = strings.TrimLeft(group, "0")
		}
		return groups
	case formAddress:
		if address, err := netip.ParseAddr(value); err == nil {
			return []string{address.String()}
		}
	}
	words := strings.Fields(value)
	for i, word := range words {
		if n := parseNumber(word); n != nil {
			words[i] = n.String()
		}
	}
	return words
}

// rounded gives the numbers that the kernel keeps in place of those that it is given.
func (f form) rounded(words []string, hz int64) []string {
	var numbers []int64
	for _, word := range words {
		n, err := strconv.ParseInt(word, 10, 40)
		if err != nil {
			return words
		}
		numbers = append(numbers, n)
	}
	if f == formGroups && len(numbers) == 2 && numbers[0] > numbers[1] {
		return []string{"1", "0"}
	}
	if len(numbers) != 1 {
		return words
	}
	sign := int64(cmp.Compare(numbers[0], 0))
	size := numbers[0] * sign
	switch {
	case f == formMillis:
		ticks := (size*hz + 999) / 1000
		size = (ticks*1000 + hz - 1) / hz
	case f == formCentis:
		ticks := size * hz / 100
		size = ticks * 100 / hz
	case f == formPowerOfTwo && size > 0:
		size = 1 << bits.Len64(uint64(size-1))
	case f == formFlag:
		size = sign
	}
	return []string{strconv.FormatInt(size*sign, 10)}
}

var numberPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^-?(0[xX][0-9a-fA-F]+|0[0-7]*|[1-9][0-9]*)$`) })

// parseNumber reads an integer as the kernel does: 0x10 and 020 are 16. It is nil for any other word.
func parseNumber(word string) *big.Int {
	if len(word) > 64 || !numberPattern().MatchString(word) {
		return nil
	}
	n, _ := new(big.Int).SetString(word, 0)
	return n
}

func areNumbers(words []string) bool {
	return len(words) > 0 && !slices.ContainsFunc(words, func(word string) bool { return parseNumber(word) == nil })
}

func isZero(value string) bool {
	n := parseNumber(strings.TrimSpace(value))
	return n != nil && n.Sign() == 0
}

// mergeRanges gives the fewest ranges that hold a set, in order, or nil if the text is no set.
func mergeRanges(value string) []string {
	type span struct{ low, high int64 }
	var spans []span
	for part := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == ',' }) {
		first, last, ranged := strings.Cut(part, "-")
		if !ranged {
			last = first
		}
		low, high := parseNumber(first), parseNumber(last)
		if low == nil || high == nil || low.Cmp(high) > 0 || high.BitLen() > 16 {
			return nil
		}
		spans = append(spans, span{low.Int64(), high.Int64()})
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.low, b.low) })
	merged := []string{}
	for len(spans) > 0 {
		whole := spans[0]
		for len(spans) > 0 && spans[0].low <= whole.high+1 {
			whole.high = max(whole.high, spans[0].high)
			spans = spans[1:]
		}
		merged = append(merged, fmt.Sprintf("%d-%d", whole.low, whole.high))
	}
	return merged
}

// joinMask spells a mask as one number. Each of its groups stands for 32 bits, however few digits it has.
func joinMask(value string) string {
	var digits strings.Builder
	for group := range strings.SplitSeq(strings.ToLower(value), ",") {
		digits.WriteString(strings.Repeat("0", max(8-len(group), 0)) + group)
	}
	return strings.TrimLeft(digits.String(), "0")
}
