package firewall

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/trueup-dev/trueup/modules"
)

// This file has what makes the host a router: rules for forwarded packets, masquerading and redirection.

// translates reports whether the spec changes the addresses of packets, and does not filter them.
func (s *spec) translates() bool { return s.Masquerade || s.RedirectTo != "" }

// routes reports whether the spec is one that only nftables can take.
func (s *spec) routes() bool { return s.translates() || s.Direction == forwarded }

// refuseRouting is the failure of another backend.
func refuseRouting(backendName string, e *entry) error {
	field := "direction"
	switch {
	case e.Masquerade:
		field = "masquerade"
	case e.RedirectTo != "":
		field = "redirect_to"
	}
	return modules.Fail(field, "%s is active, and trueup forwards, masquerades and redirects only with nftables alone; set this up in %[1]s's own files, or turn %[1]s off", backendName)
}

// settleRouting checks the fields of routing against the others, and fills in the direction.
func (s *spec) settleRouting() error {
	direction := cmp.Or(s.Direction, incoming)
	if s.Masquerade {
		direction = cmp.Or(s.Direction, forwarded)
	}
	s.Direction = direction
	switch {
	case s.Masquerade && s.RedirectTo != "":
		return modules.Fail("masquerade", "declare `masquerade` and `redirect_to` as two resources")
	case s.translates() && (s.Action != "" || s.Default != ""):
		return modules.Fail("action", "`masquerade` and `redirect_to` allow and deny nothing; declare the rule or the policy as a resource of its own")
	case s.Masquerade && direction != forwarded:
		return modules.Fail("direction", "`masquerade` is for all that leaves; leave `direction` out")
	case s.Masquerade && s.OutInterface == "" && s.From == nil:
		return modules.Fail("masquerade", "say what to masquerade, with `out_interface` or `from`")
	case s.OutInterface != "" && direction != forwarded:
		return modules.Fail("out_interface", "`out_interface` goes with `direction: forward` or `masquerade`; otherwise use `interface`")
	case s.OutInterface != "" && !interfacePattern().MatchString(s.OutInterface):
		return modules.Fail("out_interface", "%q is not the name of an interface, such as eth0", s.OutInterface)
	case s.RedirectTo != "" && direction == forwarded:
		return modules.Fail("direction", "a connection is redirected as it comes in or goes out; leave `direction` out, and name its address in `to`")
	case s.RedirectTo != "" && (s.Port == nil || slices.Contains(s.Port, "any")):
		return modules.Fail("port", "`redirect_to` needs the `port` that is connected to")
	}
	return nil
}

// destination is where a connection is redirected. Without an address that is this host, and without a port the same port.
type destination struct {
	address netip.Addr
	port    uint16
}

func parseDestination(text string) (destination, error) {
	var d destination
	ports, portErr := parsePorts(text)
	address, addressErr := netip.ParseAddr(text)
	both, bothErr := netip.ParseAddrPort(text)
	switch {
	case portErr == nil && ports.first == ports.last:
		d.port = ports.first
	case addressErr == nil:
		d.address = address.Unmap()
	case bothErr == nil && both.Port() != 0:
		d = destination{both.Addr().Unmap(), both.Port()}
	}
	switch {
	case d == destination{} || d.address.Zone() != "" || d.address.IsUnspecified():
		return d, modules.Fail("redirect_to", "%q is not a port, an address or both, such as 8080, 192.0.2.7:80 or [2001:db8::7]:80", text)
	case d.address.IsLoopback():
		return d, modules.Fail("redirect_to", "the kernel routes nothing from outside to %s; for a port of this host, give only the port", d.address)
	}
	return d, nil
}

func (d destination) String() string {
	switch {
	case !d.address.IsValid():
		return fmt.Sprint(d.port)
	case d.port == 0:
		return d.address.String()
	}
	return netip.AddrPortFrom(d.address, d.port).String()
}

// becomeTranslation turns an entry that was parsed as a rule into one that translates the same packets.
// It gets a key of its own, since a rule may filter those packets too.
func (e *entry) becomeTranslation() (err error) {
	verb := "masquerade "
	if !e.Masquerade {
		verb = "redirect "
		e.destination, err = parseDestination(e.RedirectTo)
		if err != nil {
			return err
		}
		e.RedirectTo = e.destination.String()
	}
	e.key = keySpace + verb + e.match()
	e.Action = ""
	address := e.destination.address
	for _, r := range e.rules {
		if address.IsValid() && !r.fits(familyOf(address)) {
			return modules.Fail("redirect_to", "`redirect_to`, `from` and `to` do not agree on IPv4 or IPv6")
		}
		r.owner = e.key
		// To the check that ssh stays open, a connection that is led elsewhere is one that is lost.
		r.action = deny
		e.translated = append(e.translated, r)
	}
	e.rules = nil
	return nil
}

// translations lists the packets that are redirected as they come in or go out, or masqueraded, the narrowest first.
func (s ruleset) translations(d direction) []rule {
	var all []rule
	for _, e := range s.sorted() {
		if e.Direction == d {
			all = append(all, e.translated...)
		}
	}
	slices.SortStableFunc(all, compareRules)
	return all
}

// natChains gives the chains that translate. Those that redirect come ahead of others' at the usual priority,
// which some versions of nft print as a name and some as a number.
func natChains(set ruleset) []line {
	var lines []line
	for _, chain := range []struct {
		direction            direction
		name, hook, priority string
	}{
		{incoming, "redirect_in", "prerouting", "-120"},
		{outgoing, "redirect_out", "output", "-120"},
		{forwarded, "postrouting", "postrouting", "srcnat"},
	} {
		rules := set.translations(chain.direction)
		if rules == nil {
			continue
		}
		lines = append(lines,
			line{text: "\tchain " + chain.name + " {"},
			line{text: fmt.Sprintf("\t\ttype nat hook %s priority %s; policy accept;", chain.hook, chain.priority)})
		for _, r := range rules {
			lines = append(lines, line{text: "\t\t" + natRule(r, set.entries[r.owner]), owner: r.owner})
		}
		lines = append(lines, line{text: "\t}"})
	}
	return lines
}

func natRule(r rule, e *entry) string {
	address := e.destination.address
	var statement string
	switch {
	case e.Masquerade:
		statement = "masquerade"
	case !address.IsValid():
		statement = "redirect to :" + e.RedirectTo
	case address.Is4():
		statement = "dnat ip to " + e.RedirectTo
	default:
		statement = "dnat ip6 to " + e.RedirectTo
	}
	// Otherwise a router would also catch what its clients send to that port of any other machine.
	if r.direction == incoming && !r.to.IsValid() {
		statement = "fib daddr type local " + statement
	}
	return nftLine(r, statement)
}

// compareRules puts first the rule that wins. Both addresses of a forwarded packet are other machines',
// so there the smaller `to` counts too, ahead of the action.
func compareRules(a, b rule) int {
	if a.direction != forwarded {
		return cmp.Compare(a.rank(), b.rank())
	}
	breadth := func(r rule) int { return (r.rank() - 1) / len(actions) }
	return cmp.Or(
		cmp.Compare(breadth(a), breadth(b)),
		cmp.Compare(b.to.Bits(), a.to.Bits()),
		cmp.Compare(b.outDevice, a.outDevice),
		cmp.Compare(a.rank(), b.rank()),
	)
}
