package firewall

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// richRule is a rule in firewalld's two spellings: that of its command, and that of its files.
type richRule struct{ text, xml, owner string }

// A rule's priority is its rank, so that it stays the same whatever is added. These come before and after all ranks.
const (
	firstPriority  = -1
	pingPriority   = 32000
	policyPriority = 32767
)

// richRules gives those of a direction's policy, sorted by their text.
func richRules(set ruleset, d direction) []richRule {
	var all []richRule
	rules := set.rules(d)
	for _, r := range rules {
		all = append(all, newRichRule(r.rank(), r))
	}
	policy := rule{action: set.policy(d), owner: policyKey(d)}
	if policy.action != "" {
		all = append(all, newRichRule(policyPriority, policy))
	}
	if policy.action.closes() {
		for _, protocol := range []string{"1", "2", "58"} { // ICMP, IGMP and ICMPv6
			all = append(all, newRichRule(pingPriority, rule{protocol: protocol, action: allow, owner: policy.owner}))
		}
	}
	// firewalld has a policy of its own that lets neighbour discovery in, but none that lets it out.
	if d == outgoing && rules != nil {
		all = append(all, newRichRule(firstPriority, rule{protocol: "58", action: allow}))
	}
	slices.SortStableFunc(all, func(a, b richRule) int { return strings.Compare(a.text, b.text) })
	return slices.CompactFunc(all, func(a, b richRule) bool { return a.text == b.text })
}

func newRichRule(priority int, r rule) richRule {
	head := fmt.Sprintf(`rule priority="%d"`, priority)
	network := cmp.Or(r.from, r.to)
	if network.IsValid() {
		head += fmt.Sprintf(` family="ipv%d"`, familyOf(network.Addr()))
	}
	var parts []string
	if r.from.Bits() > 0 {
		parts = append(parts, fmt.Sprintf(`source address="%s"`, networkText(r.from)))
	}
	if r.to.Bits() > 0 {
		parts = append(parts, fmt.Sprintf(`destination address="%s"`, networkText(r.to)))
	}
	if r.ports.first != 0 {
		parts = append(parts, fmt.Sprintf(`port port="%s" protocol="%s"`, r.ports, r.protocol))
	} else if r.protocol != "" {
		parts = append(parts, fmt.Sprintf(`protocol value="%s"`, protocolNumber(r.protocol)))
	}
	parts = append(parts, strings.ToLower(iptablesTarget(r.action)))
	return richRule{
		text:  head + " " + strings.Join(parts, " "),
		xml:   "<" + head + "><" + strings.Join(parts, "/><") + "/></rule>",
		owner: r.owner,
	}
}

func richTexts(rules []richRule) []string {
	texts := make([]string, len(rules))
	for i, r := range rules {
		texts[i] = r.text
	}
	return texts
}

// policyXML gives a policy's file. A packet that none of its rules matches goes on to the zones.
func policyXML(d direction, rules []richRule) string {
	from, to := "ANY", "HOST"
	if d == outgoing {
		from, to = to, from
	}
	lines := []string{
		`<?xml version="1.0" encoding="utf-8"?>`,
		`<policy target="CONTINUE" priority="-100">`,
		`  <description>Managed by trueup.</description>`,
		`  <ingress-zone name="` + from + `"/>`,
		`  <egress-zone name="` + to + `"/>`,
	}
	for _, r := range rules {
		lines = append(lines, "  "+r.xml)
	}
	return strings.Join(lines, "\n") + "\n</policy>\n"
}
