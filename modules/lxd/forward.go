package lxd

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// A forward and a load balancer are both listeners: an address of a network, whose ports lead to addresses inside it.
var (
	forwardKind      = listenerKind(project.Forwards)
	loadBalancerKind = listenerKind(project.LoadBalancers)
)

// defaultTargetKey is where a forward sends what none of its ports takes.
const defaultTargetKey = "target_address"

func listenerKind(class *project.Class) objectKind {
	return objectKind{
		class:       class,
		info:        modules.Info{Prune: modules.PruneDeletes},
		check:       checkListener,
		find:        findPart,
		planCreate:  planListenerCreate,
		planUpdate:  validateListener,
		objectHooks: objectHooks{respell: respellListener, describe: describeListener},
	}
}

func respellListener(spec *objectSpec) {
	spec.Name = canonicalAddress(spec.ListenAddress)
	if spec.Description != nil {
		spec.Description = new(strings.TrimSpace(*spec.Description))
	}
	if spec.Config[defaultTargetKey] != "" {
		spec.Config[defaultTargetKey] = canonicalAddress(spec.Config[defaultTargetKey])
	}
	for i := range spec.Ports {
		port := &spec.Ports[i]
		port.Description = strings.TrimSpace(port.Description)
		port.ListenPort = canonicalList(port.ListenPort)
		port.TargetPort = canonicalList(port.TargetPort)
		port.TargetAddress = canonicalAddress(port.TargetAddress)
	}
	for i := range spec.Backends {
		backend := &spec.Backends[i]
		backend.Description = strings.TrimSpace(backend.Description)
		backend.TargetPort = canonicalList(backend.TargetPort)
		backend.TargetAddress = canonicalAddress(backend.TargetAddress)
	}
}

// canonicalAddress gives the server's spelling of an address. Other text stays as it is.
func canonicalAddress(text string) string {
	address, err := netip.ParseAddr(strings.TrimSpace(text))
	if err != nil {
		return text
	}
	return address.Unmap().String()
}

func canonicalList(text string) string { return strings.Join(project.CommaList(text), ",") }

// parsePorts lists each port of a list such as 80,8000-8010.
func parsePorts(list string) ([]int, error) {
	var all []int
	for _, item := range project.CommaList(list) {
		firstText, lastText, isRange := strings.Cut(item, "-")
		if !isRange {
			lastText = firstText
		}
		first, firstErr := strconv.ParseUint(firstText, 10, 16)
		last, lastErr := strconv.ParseUint(lastText, 10, 16)
		isBackwards := isRange && last <= first
		if firstErr != nil || lastErr != nil || isBackwards {
			return nil, fmt.Errorf("%q is no port up to 65535, nor a range such as 8000-8010", item)
		}
		for port := first; port <= last; port++ {
			all = append(all, int(port))
		}
	}
	return all, nil
}

func checkListener(client project.Client, spec *objectSpec, checked *modules.Checked) {
	address, err := netip.ParseAddr(spec.Name)
	if err != nil || address.IsUnspecified() || address.Zone() != "" {
		checked.Refuse("listen_address", "%q is no address to listen on; give one such as 198.51.100.1", spec.ListenAddress)
	}
	if client.Resource.Waits("ports") || client.Resource.Waits("backends") {
		return
	}
	for i, backend := range spec.Backends {
		if slices.ContainsFunc(spec.Backends[:i], func(b project.Backend) bool { return b.Name == backend.Name }) {
			checked.Refuse(fmt.Sprint("backends.", i), "the backend %s is listed twice", backend.Name)
		}
		if _, err := parsePorts(backend.TargetPort); err != nil {
			checked.Refuse(fmt.Sprint("backends.", i), "%v", err)
		}
	}
	taken := map[string]map[int]bool{"tcp": {}, "udp": {}}
	for i, port := range spec.Ports {
		if err := claimPorts(port, taken[port.Protocol]); err != nil {
			checked.Refuse(fmt.Sprint("ports.", i), "%v", err)
		}
	}
}

// claimPorts adds the ports that an entry listens on to those that are taken. It fails for an entry that is not whole.
func claimPorts(port project.Port, taken map[int]bool) error {
	listened, err := parsePorts(port.ListenPort)
	if err != nil {
		return err
	}
	for _, number := range listened {
		if taken[number] {
			return fmt.Errorf("the %s port %d is listed twice", port.Protocol, number)
		}
		taken[number] = true
	}
	return matchPorts(port.ListenPort, port.TargetPort)
}

// matchPorts fails unless there is at most one target port, or one for each that is listened on.
func matchPorts(listenPorts, targetPorts string) error {
	listened, _ := parsePorts(listenPorts) // claimPorts or the server has accepted them
	targets, err := parsePorts(targetPorts)
	if len(targets) > 1 && len(targets) != len(listened) {
		return fmt.Errorf("%s cannot lead to %s; give one target port, or as many as are listened on", listenPorts, targetPorts)
	}
	return err
}

func planListenerCreate(ctx context.Context, d *objectDraft) error {
	d.want.ListenAddress = d.spec.Name
	if err := validateListener(ctx, d); err != nil {
		return err
	}
	other := project.Forwards
	if d.kind.class == other {
		other = project.LoadBalancers
	}
	rival, err := d.client.Find(ctx, other, d.spec.fullName())
	if rival != nil {
		return modules.Fail("listen_address", "a %s listens on %s already; remove that first, or choose another address", other.Noun, d.spec.Name)
	}
	return err
}

// validateListener fails for targets that the network cannot reach.
func validateListener(ctx context.Context, d *objectDraft) error {
	network, err := d.requireParent(ctx, "network")
	if err != nil {
		return err
	}
	if network.Type != bridgeType && d.spec.Target != "" {
		return modules.Fail("target", "what listens on an OVN network belongs to no member; leave `target` out")
	}
	if d.client.Resource.Waits("ports") || d.client.Resource.Waits("backends") {
		return nil
	}
	fallback := d.want.Config[defaultTargetKey]
	if err := validateTarget(d, network, "config."+defaultTargetKey, fallback); err != nil {
		return err
	}
	for i, backend := range d.want.Backends {
		if err := validateTarget(d, network, fmt.Sprint("backends.", i), backend.TargetAddress); err != nil {
			return err
		}
	}
	for i, port := range d.want.Ports {
		field := fmt.Sprint("ports.", i)
		if fallback != "" && port.TargetAddress == fallback {
			return modules.Fail(field, "%s is config.target_address already, and the server refuses it for a port too; leave one of them out", fallback)
		}
		if err := validateTarget(d, network, field, port.TargetAddress); err != nil {
			return err
		}
		if err := validatePort(ctx, d, field, port); err != nil {
			return err
		}
	}
	return nil
}

// validateTarget fails for an address outside a network's subnet. It passes an empty one.
func validateTarget(d *objectDraft, network *project.Object, field, text string) error {
	if text == "" {
		return nil
	}
	target, err := netip.ParseAddr(text)
	if err != nil {
		return modules.Fail(field, "the target %q is no address", text)
	}
	key := "ipv4.address"
	if strings.Contains(d.spec.Name, ":") {
		key = "ipv6.address"
	}
	subnet, unknown := netip.ParsePrefix(network.Config[key]) // the server may have yet to choose it
	switch {
	case target.Is6() != strings.Contains(d.spec.Name, ":"):
		return modules.Fail(field, "%s cannot lead to %s, which is of another family of addresses", d.spec.Name, text)
	case network.Config[key] == "none":
		return modules.Fail(field, "the network %s has no %s, so it cannot reach %s", d.spec.Network, key, text)
	case unknown == nil && !subnet.Contains(target):
		return modules.Fail(field, "%s is outside %s, the subnet of the network %s", text, subnet.Masked(), d.spec.Network)
	}
	return nil
}

// validatePort fails for a port that names a missing backend, or uses what the server lacks.
func validatePort(ctx context.Context, d *objectDraft, field string, port project.Port) error {
	for _, name := range port.TargetBackend {
		i := slices.IndexFunc(d.want.Backends, func(b project.Backend) bool { return b.Name == name })
		if i < 0 {
			return modules.Fail(field, "the port %s leads to the backend %s, which is not among `backends`", port.ListenPort, name)
		}
		if err := matchPorts(port.ListenPort, d.want.Backends[i].TargetPort); err != nil {
			return modules.Fail(field, "%v", err)
		}
	}
	switch {
	case port.SNAT:
		return d.client.RequireExtension(ctx, field+".snat", "network_forward_snat")
	case port.TargetPool != "":
		return d.client.RequireExtension(ctx, field+".target_pool", "network_load_balancer_pool")
	}
	return nil
}

func describeListener(_ context.Context, listed project.Listed, spec *objectSpec, _ *modules.Exported) error {
	spec.Network, spec.ListenAddress = project.SplitPart(listed.Name)
	spec.Name = ""
	return nil
}
