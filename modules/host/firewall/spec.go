package firewall

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/textlist"
)

type spec struct {
	Port         textlist.List `json:"port,omitempty"`
	Protocol     string        `json:"protocol,omitempty"`
	From         textlist.List `json:"from,omitempty"`
	To           textlist.List `json:"to,omitempty"`
	Interface    string        `json:"interface,omitempty"`
	OutInterface string        `json:"out_interface,omitempty"`
	Direction    direction     `json:"direction,omitempty"`
	Action       action        `json:"action,omitempty"`
	Default      action        `json:"default,omitempty"`
	Masquerade   bool          `json:"masquerade,omitzero"`
	RedirectTo   string        `json:"redirect_to,omitempty"`
	Comment      string        `json:"comment,omitempty"`
	ShutsOutSSH  bool          `json:"shuts_out_ssh,omitzero"`
	State        modules.State `json:"state,omitempty"`
}

// entry is a spec that has been understood. Its fields have one spelling, with the defaults filled in.
type entry struct {
	spec
	key string
	// rules are those that its lists multiply to. A policy has none.
	rules []rule
	// translated takes the place of rules in one that masquerades, or redirects to destination.
	translated  []rule
	destination destination
}

// The bounds of one resource. nftables keeps 128 bytes of a comment.
const (
	maxRules   = 10000
	maxComment = 120
)

var interfacePattern = tool.Pattern(`^[A-Za-z0-9][\w.-]{0,14}$`)

func (s spec) parse() (*entry, error) {
	if err := s.settleRouting(); err != nil {
		return nil, err
	}
	if !tool.OneLine(s.Comment) || len(s.Comment) > maxComment {
		return nil, modules.Fail("comment", "a comment is one line of up to %d bytes", maxComment)
	}
	matches := s.Port != nil || s.Protocol != "" || s.From != nil || s.To != nil || s.Interface != "" || s.OutInterface != ""
	switch {
	case s.Default != "" && (matches || s.Action != ""):
		return nil, modules.Fail("default", "a policy takes only `direction`; declare the rule as a resource of its own")
	case s.Default != "":
		return &entry{spec: s, key: policyKey(s.Direction)}, nil
	case !matches:
		return nil, modules.Fail("action", "a rule needs a `port`, `protocol`, `from`, `to` or `interface`; for all packets declare `default`")
	case s.Interface != "" && !interfacePattern().MatchString(s.Interface):
		return nil, modules.Fail("interface", "%q is not the name of an interface, such as eth0", s.Interface)
	case s.Action == limit && s.Direction != incoming:
		return nil, modules.Fail("action", "`limit` is only for connections that come in")
	}
	return s.parseRule()
}

func (s spec) parseRule() (*entry, error) {
	ports, err := parseList("port", s.Port, parsePorts, comparePorts)
	if err != nil {
		return nil, err
	}
	sources, err := parseList("from", s.From, parseNetwork, netip.Prefix.Compare)
	if err != nil {
		return nil, err
	}
	targets, err := parseList("to", s.To, parseNetwork, netip.Prefix.Compare)
	if err != nil {
		return nil, err
	}
	if len(ports)*len(sources)*len(targets) > maxRules {
		return nil, modules.Fail("from", "the ports and addresses multiply to more than %d rules; use ranges and networks", maxRules)
	}
	s.Port = spell(ports, portRange.String)
	s.From = spell(sources, networkText)
	s.To = spell(targets, networkText)
	protocols, err := s.settleProtocol()
	if err != nil {
		return nil, err
	}
	if !s.State.Absent() {
		s.Action = cmp.Or(s.Action, allow)
	}
	e := &entry{spec: s, key: keySpace + s.match()}
	e.multiply(protocols, ports, sources, targets)
	if e.rules == nil {
		return nil, modules.Fail("to", "no packet can match: `from`, `to` and `protocol` do not agree on IPv4 or IPv6")
	}
	if s.translates() {
		return e, e.becomeTranslation()
	}
	return e, nil
}

// settleProtocol fills in the default, and gives the protocols of the rules. An empty one is any.
func (s *spec) settleProtocol() ([]string, error) {
	known := []string{"tcp", "udp", "any", "ah", "esp", "gre", "igmp", "vrrp"}
	switch {
	case strings.Contains(strings.ToLower(s.Protocol), "icmp"):
		return nil, modules.Fail("protocol", "a rule cannot match ICMP; pings and neighbour discovery pass a `default` of deny or reject without one")
	case s.Protocol != "" && !slices.Contains(known, s.Protocol):
		return nil, modules.Fail("protocol", "%q is not one of %s", s.Protocol, strings.Join(known, ", "))
	}
	if s.Port == nil {
		s.Protocol = strings.TrimSuffix(s.Protocol, "any")
		return []string{s.Protocol}, nil
	}
	s.Protocol = cmp.Or(s.Protocol, "tcp")
	switch s.Protocol {
	case "tcp", "udp":
		return []string{s.Protocol}, nil
	case "any":
		return []string{"tcp", "udp"}, nil
	}
	return nil, modules.Fail("port", "%s has no ports; leave `port` out", s.Protocol)
}

func (e *entry) multiply(protocols []string, ports []portRange, sources, targets []netip.Prefix) {
	r := rule{direction: e.Direction, action: e.Action, device: e.Interface, outDevice: e.OutInterface, owner: e.key, comment: e.Comment}
	for _, r.protocol = range protocols {
		for _, r.ports = range ports {
			for _, r.from = range sources {
				for _, r.to = range targets {
					if r.fits(ipv4) || r.fits(ipv6) {
						e.rules = append(e.rules, r)
					}
				}
			}
		}
	}
}

// parseList reads texts that may each hold several items, with commas. The zero value stands for any, and then comes alone.
func parseList[T comparable](field string, texts []string, parse func(string) (T, error), compare func(a, b T) int) ([]T, error) {
	var items []T
	for _, text := range texts {
		for word := range strings.SplitSeq(text, ",") {
			item, err := parse(strings.TrimSpace(word))
			if err != nil {
				return nil, modules.Fail(field, "%v", err)
			}
			items = append(items, item)
		}
	}
	var anything T
	if items == nil || slices.Contains(items, anything) {
		return []T{anything}, nil
	}
	slices.SortFunc(items, compare)
	return slices.Compact(items), nil
}

// spell is the reverse of parseList.
func spell[T comparable](items []T, text func(T) string) textlist.List {
	var anything T
	var texts textlist.List
	for _, item := range items {
		if item != anything {
			texts = append(texts, text(item))
		}
	}
	return texts
}

func policyKey(d direction) string { return keySpace + "default " + string(d) }

// match words the packets of a rule, as in "in tcp 80,443 from 192.0.2.0/24".
func (s *spec) match() string {
	words := []string{string(s.Direction), s.Protocol, strings.Join(s.Port, ",")}
	if s.From != nil {
		words = append(words, "from", strings.Join(s.From, ","))
	}
	if s.To != nil {
		words = append(words, "to", strings.Join(s.To, ","))
	}
	if s.Interface != "" {
		words = append(words, "via", s.Interface)
	}
	if s.OutInterface != "" {
		words = append(words, "out by", s.OutInterface)
	}
	return joinWords(words...)
}

func joinWords(words ...string) string {
	return strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), " ")
}

// verdict is what it does with a packet.
func (e *entry) verdict() action { return cmp.Or(e.Default, e.Action) }

// namesPeer reports whether it is only about some addresses of the other side.
func (e *entry) namesPeer() bool {
	return slices.ContainsFunc(e.rules, func(r rule) bool { return r.peer().Bits() > 0 })
}

// fields are those that can change while it stays the same rule or policy.
func (e *entry) fields() map[string]string {
	fields := map[string]string{}
	switch {
	case e.Default != "":
		fields["default"] = string(e.Default)
	case e.Masquerade:
		fields["masquerade"] = "true"
	case e.RedirectTo != "":
		fields["redirect_to"] = e.RedirectTo
	default:
		fields["action"] = string(e.Action)
	}
	if e.Comment != "" {
		fields["comment"] = e.Comment
	}
	if e.ShutsOutSSH {
		fields["shuts_out_ssh"] = "true"
	}
	return fields
}
