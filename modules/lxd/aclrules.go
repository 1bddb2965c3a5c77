package lxd

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/api"
	"github.com/canonical/lxd/shared/validate"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// checkRules refuses the rules of a direction, "ingress" or "egress", that any server would.
func checkRules(client project.Client, checked *modules.Checked, direction string, rules []api.NetworkACLRule) {
	if client.Resource.Waits(direction) {
		return
	}
	for i, rule := range rules {
		field := fmt.Sprintf("%s.%d", direction, i)
		if slices.Contains(rules[:i], rule) {
			checked.Refuse(field, "this rule is listed twice")
		}
		if err := validateSubjects(direction, rule); err != nil {
			checked.Refuse(field, "%v", err)
		}
		if err := validateProtocol(rule); err != nil {
			checked.Refuse(field, "%v", err)
		}
	}
}

// families is what the source or the destination of a rule holds.
type families struct{ ipv4, ipv6, names bool }

// reaches reports whether each family of addresses has a counterpart at the other end of a rule.
func (f families) reaches(other families) bool {
	matchesAny := other.names || other == families{}
	hasOurs := (!f.ipv4 || other.ipv4) && (!f.ipv6 || other.ipv6)
	return matchesAny || hasOurs
}

func validateSubjects(direction string, rule api.NetworkACLRule) error {
	source, err := familiesOf(rule.Source, direction == "ingress")
	if err != nil {
		return err
	}
	destination, err := familiesOf(rule.Destination, direction == "egress")
	if err != nil {
		return err
	}
	switch {
	case !source.reaches(destination) || !destination.reaches(source):
		return errors.New("the source and the destination have different families of addresses; write one rule for each family")
	case rule.Protocol == "icmp4" && (source.ipv6 || destination.ipv6):
		return errors.New("icmp4 cannot go with IPv6 addresses; use icmp6")
	case rule.Protocol == "icmp6" && (source.ipv4 || destination.ipv4):
		return errors.New("icmp6 cannot go with IPv4 addresses; use icmp4")
	}
	return nil
}

func familiesOf(subjects string, allowsNames bool) (families, error) {
	var found families
	for _, subject := range project.CommaList(subjects) {
		isName := project.IsNamedSubject(subject)
		isAddressSet := strings.HasPrefix(subject, "$")
		switch {
		case subject == "":
			return found, fmt.Errorf("%q has a comma too many", subjects)
		case isName && !allowsNames:
			return found, fmt.Errorf("%s is a name, which only the source of an ingress rule and the destination of an egress rule may be", subject)
		case isName || isAddressSet:
			found.names = true
		case !isAddresses(subject):
			return found, fmt.Errorf("%q is no address, subnet or range of addresses", subject)
		case strings.Contains(subject, ":"):
			found.ipv6 = true
		default:
			found.ipv4 = true
		}
	}
	return found, nil
}

// isAddresses reports whether text is an address, a subnet or a range.
func isAddresses(text string) bool {
	_, notSubnet := netip.ParsePrefix(text)
	return notSubnet == nil || validate.IsNetworkAddress(text) == nil || validate.IsNetworkRange(text) == nil
}

func validateProtocol(rule api.NetworkACLRule) error {
	hasPorts := rule.Protocol == "tcp" || rule.Protocol == "udp"
	isICMP := strings.HasPrefix(rule.Protocol, "icmp")
	for _, ports := range []string{rule.SourcePort, rule.DestinationPort} {
		if ports != "" && !hasPorts {
			return errors.New("a rule with ports needs the `protocol` tcp or udp")
		}
		if _, err := parsePorts(ports); err != nil {
			return err
		}
	}
	for _, number := range []string{rule.ICMPType, rule.ICMPCode} {
		if number != "" && !isICMP {
			return errors.New("a rule with an ICMP type or code needs the `protocol` icmp4 or icmp6")
		}
		if number != "" && validate.IsUint8(number) != nil {
			return fmt.Errorf("%q is no ICMP type or code, which is a number up to 255", number)
		}
	}
	return nil
}
