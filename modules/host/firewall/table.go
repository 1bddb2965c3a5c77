package firewall

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// The table is written just as `nft --terse --numeric-protocol list` prints it, so that the two can be compared as text.

// refuseChain answers as a closed port does.
const refuseChain = `	chain refuse {
		meta l4proto 6 reject with tcp reset
		reject
	}`

// The sets count the new connections of each address, which limitChain bounds. Some versions do not print a burst of 5.
const (
	limitSets = `	set recent4 {
		type ipv4_addr
		size 65535
		flags dynamic,timeout
		timeout 1m
	}
	set recent6 {
		type ipv6_addr
		size 65535
		flags dynamic,timeout
		timeout 1m
	}`
	limitChain = `	chain limited {
		ct state new update @recent4 { ip saddr limit rate over 10/minute burst 6 packets } goto refuse
		ct state new update @recent6 { ip6 saddr limit rate over 10/minute burst 6 packets } goto refuse
		accept
	}`
)

// These ICMPv6 messages find neighbours, routers and the members of multicast groups. IPv6 does not work without them.
const neighbourDiscovery = "icmpv6 type { mld-listener-query, mld-listener-report, mld-listener-done, nd-router-solicit, " +
	"nd-router-advert, nd-neighbor-solicit, nd-neighbor-advert, mld2-listener-report } accept"

// tableScript replaces the table, or removes it for an empty ruleset. Declaring it first lets it be deleted whether or not it is there.
func tableScript(set ruleset) string {
	lines := []string{"# Managed by trueup.", "table inet trueup", "delete table inet trueup"}
	return strings.Join(append(lines, textsOf(tableLines(set))...), "\n") + "\n"
}

func tableLines(set ruleset) []line {
	if set.isEmpty() {
		return nil
	}
	var chains []line
	limits := false
	for _, d := range []direction{incoming, outgoing, forwarded} {
		rules := set.rules(d)
		limits = limits || slices.ContainsFunc(rules, func(r rule) bool { return r.action == limit })
		chains = append(chains, chainLines(d, rules, set.policy(d))...)
	}
	chains = append(chains, natChains(set)...)
	head := "table inet trueup {\n" + refuseChain
	if limits {
		head = strings.Join([]string{"table inet trueup {", limitSets, refuseChain, limitChain}, "\n")
	}
	var lines []line
	for text := range strings.SplitSeq(head, "\n") {
		lines = append(lines, line{text: text})
	}
	return append(append(lines, chains...), line{text: "}"})
}

// chainLines gives the chain of a direction, if anything is declared for it.
func chainLines(d direction, rules []rule, policy action) []line {
	if rules == nil && policy == "" {
		return nil
	}
	lines := []line{{text: "\tchain " + d.chain() + " {"}}
	add := func(owner, text string) { lines = append(lines, line{text: "\t\t" + text, owner: owner}) }
	fallback := "accept"
	if policy.closes() {
		fallback = "drop"
	}
	add(policyKey(d), fmt.Sprintf("type filter hook %s priority filter; policy %s;", d.chain(), fallback))
	add("", "ct state established,related accept")
	if d != forwarded {
		add("", deviceMatch(d, "lo")+" accept")
	}
	add("", neighbourDiscovery)
	for _, r := range rules {
		add(r.owner, nftRule(r))
	}
	if policy.closes() && d != forwarded {
		// Errors, such as those that tell a path's MTU, count as related.
		add(policyKey(d), "icmp type echo-request accept")
		add(policyKey(d), "icmpv6 type echo-request accept")
		add(policyKey(d), "meta l4proto 2 accept")
	}
	if policy == reject {
		// A reset in answer to a stray packet would end the connection that it belongs to.
		add(policyKey(d), "ct state invalid drop")
		add(policyKey(d), "goto refuse")
	}
	return append(lines, line{text: "\t}"})
}

func nftRule(r rule) string {
	verdicts := map[action]string{allow: "accept", deny: "drop", reject: "goto refuse", limit: "goto limited"}
	return nftLine(r, verdicts[r.action])
}

// nftLine has a statement act on the packets of a rule.
func nftLine(r rule, statement string) string {
	words := []string{deviceMatch(r.direction, r.device), deviceMatch(outgoing, r.outDevice), addressMatch("saddr", r.from), addressMatch("daddr", r.to)}
	if r.ports.first != 0 {
		words = append(words, r.protocol, "dport", r.ports.String())
	} else if r.protocol != "" {
		words = append(words, "meta l4proto", protocolNumber(r.protocol))
	}
	words = append(words, statement)
	if r.comment != "" {
		// nft has no way to write a double quote in a string.
		words = append(words, `comment "`+strings.ReplaceAll(r.comment, `"`, "'")+`"`)
	}
	return joinWords(words...)
}

func deviceMatch(d direction, device string) string {
	switch {
	case device == "":
		return ""
	case d != outgoing:
		return `iifname "` + device + `"`
	}
	return `oifname "` + device + `"`
}

func addressMatch(field string, network netip.Prefix) string {
	switch {
	case !network.IsValid():
		return ""
	case network.Addr().Is4():
		return "ip " + field + " " + networkText(network)
	}
	return "ip6 " + field + " " + networkText(network)
}
