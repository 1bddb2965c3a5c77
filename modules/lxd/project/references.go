package project

import (
	"context"
	"encoding/json/v2"
	"maps"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared"
	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
)

// This file knows the keys and the rules that name ACLs, zones, cluster groups and image registries.

// ACLsKey lists the ACLs of a network or a nic.
const ACLsKey = "security.acls"

// namingKeys gives the class of the objects that a key lists.
var namingKeys = map[string]*Class{
	ACLsKey:                     ACLs,
	"dns.zone.forward":          Zones,
	"dns.zone.reverse.ipv4":     Zones,
	"dns.zone.reverse.ipv6":     Zones,
	"restricted.cluster.groups": ClusterGroups,
	"restricted.registries":     Registries,
}

// CommaList splits a value that is a list.
func CommaList(text string) []string { return shared.SplitNTrimSpace(text, ",", -1, true) }

// referencesOfKeys lists what a configuration names.
func referencesOfKeys(config map[string]string) []reference {
	var all []reference
	for _, key := range slices.Sorted(maps.Keys(config)) {
		class := namingKeys[key]
		if class == nil {
			continue
		}
		for _, name := range CommaList(config[key]) {
			if class != Registries || !IsReservedRegistryName(name) {
				all = append(all, reference{key, class, name})
			}
		}
	}
	return all
}

// IsReservedRegistryName reports whether a name is one of the words of a project's restricted.registries.
func IsReservedRegistryName(name string) bool {
	return slices.Contains([]string{"builtin", "allow", "block"}, strings.ToLower(name))
}

// KeysReferTo reports whether a configuration names an object.
func KeysReferTo(config map[string]string, class *Class, name string) bool {
	return slices.ContainsFunc(referencesOfKeys(config), func(r reference) bool { return r.class == class && r.name == name })
}

// ZoneNameKey stands for a zone in whichever project holds it, since a server has only one zone of a name.
func (c Client) ZoneNameKey(name string) string { return "lxd-zone-name:" + c.onServer(name) }

// needForKeys orders a resource after what its configuration names.
func (c Client) needForKeys(checked *modules.Checked, config map[string]string) {
	for _, r := range referencesOfKeys(config) {
		if r.class == Zones {
			checked.Needs = append(checked.Needs, c.ZoneNameKey(r.name))
		} else {
			c.Need(checked, r.class, r.name)
		}
	}
}

// requireNamedByKeys fails if a new or changed key of a network names an ACL or a zone that it cannot have.
func (c Client) requireNamedByKeys(ctx context.Context, from, to *Object) error {
	for _, r := range referencesOfKeys(to.Config) {
		field := "config." + r.field
		var err error
		switch {
		case from.Config[r.field] == to.Config[r.field]:
		case r.class == ACLs:
			err = c.requireACL(ctx, field, r.name, to)
		case r.class == Zones:
			err = c.requireZone(ctx, field, r.name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c Client) requireACL(ctx context.Context, field, name string, network *Object) error {
	acl, err := c.Require(ctx, field, ACLs, name)
	if err != nil {
		return err
	}
	if network.Type != "bridge" {
		return nil
	}
	obstacle, remedy, err := c.BridgeObstacle(ctx, acl.Content)
	if obstacle != "" {
		return modules.Fail(field, "the network ACL %s %s, which works only on an OVN network; %s", name, obstacle, remedy)
	}
	return err
}

func (c Client) requireZone(ctx context.Context, field, name string) error {
	holder, err := c.ProjectOfZone(ctx, name)
	if err != nil || holder != "" {
		return err
	}
	return modules.Lacks(field, c.ZoneNameKey(name), "the network zone "+c.onServer(`"`+name+`"`))
}

// ProjectOfZone gives the project that holds a zone once pending work is done, or nothing.
func (c Client) ProjectOfZone(ctx context.Context, name string) (holder string, err error) {
	effect, touched := c.Pending(c.ZoneNameKey(name))
	if touched && !effect.Gone {
		err = json.Unmarshal(effect.Value, &holder)
		return holder, err
	}
	all, err := c.InDefault().ListEverywhere(ctx, Zones)
	for _, zone := range all {
		if zone.Name == name && !zone.Client.WillRemove(zone.Client.Key(Zones, name)) {
			return zone.Client.Project, nil
		}
	}
	return "", err
}

// requireNICTakesACLs fails for a nic with ACLs of its own on a bridge, unless the server can enforce those.
func (c Client) requireNICTakesACLs(ctx context.Context, field string, nic map[string]string) error {
	if nic[ACLsKey] == "" || nic["network"] == "" {
		return nil
	}
	network, err := c.Find(ctx, Networks, nic["network"])
	if network == nil || network.Type != "bridge" {
		return err
	}
	enforces, err := c.HasExtension(ctx, "network_bridge_acl_devices")
	if err != nil || enforces {
		return err
	}
	return modules.Fail(field+"."+ACLsKey, "on this %s only a nic on an OVN network can have ACLs; set %s on the bridge %s",
		c.Product(ctx).Name, ACLsKey, nic["network"])
}

// IsNamedSubject reports whether a rule's source or destination is a name, and no address, range or Incus address set.
func IsNamedSubject(subject string) bool {
	return strings.HasPrefix(subject, "@") || !strings.ContainsAny(subject, ".:$")
}

// NamedSubjects lists the names among a rule's sources and destinations.
func NamedSubjects(rule api.NetworkACLRule) []string {
	subjects := slices.Concat(CommaList(rule.Source), CommaList(rule.Destination))
	return slices.DeleteFunc(subjects, func(subject string) bool { return !IsNamedSubject(subject) })
}

// Subjects lists, sorted, the names in an ACL's rules: other ACLs, @internal, @external and @NETWORK/PEER.
func (c Content) Subjects() []string {
	var all []string
	for _, rule := range slices.Concat(c.Ingress, c.Egress) {
		all = append(all, NamedSubjects(rule)...)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// BridgeObstacle says what in an ACL's rules keeps a bridge from enforcing it, if anything does. The obstacle completes "a rule".
func (c Client) BridgeObstacle(ctx context.Context, acl Content) (obstacle, remedy string, err error) {
	isStateless := false
	for _, rule := range slices.Concat(acl.Ingress, acl.Egress) {
		if rule.State == "disabled" {
			continue
		}
		names := NamedSubjects(rule)
		if len(names) > 0 {
			return "names " + names[0], "a bridge needs addresses", nil
		}
		isStateless = isStateless || rule.Action == "allow-stateless"
	}
	if !isStateless {
		return "", "", nil
	}
	// Incus 6 takes that action, and then hands it to a firewall that does not know it. Later versions are left to judge.
	info, err := c.Info(ctx)
	if err != nil || !strings.HasPrefix(info.Environment.ServerVersion, "6.") {
		return "", "", err
	}
	return "has the action allow-stateless", "a bridge needs `allow`", nil
}

// Planned lists, by name, the objects of a class of the whole server as pending work would leave them.
func (c Client) Planned(ctx context.Context, class *Class) (map[string]*Object, error) {
	listed, err := c.InDefault().List(ctx, class.Collection)
	if err != nil {
		return nil, err
	}
	all := maps.Clone(listed)
	maps.DeleteFunc(all, func(name string, _ *Object) bool { return c.WillChange(c.Key(class, name)) })
	for _, o := range c.pendingObjects(class) {
		all[o.Name] = o
	}
	return all, nil
}

// pendingObjects lists, in order, the objects of a class of the whole server that pending work creates or changes.
func (c Client) pendingObjects(class *Class) []*Object {
	byName := map[string]*Object{}
	for _, effect := range c.Env().Pending.All() {
		if effect.Gone || !strings.HasPrefix(effect.Key, class.keySpace) {
			continue
		}
		o := &Object{}
		err := json.Unmarshal(effect.Value, o)
		if err == nil && effect.Key == c.Key(class, o.Name) && !c.WillRemove(effect.Key) {
			byName[o.Name] = o
		}
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b *Object) int { return strings.Compare(a.Name, b.Name) })
}

// withPendingRegistries gives some listed registries as pending work would leave them, and those that it adds.
func (c Client) withPendingRegistries(listed []api.ImageRegistry) []api.ImageRegistry {
	all := slices.DeleteFunc(slices.Clone(listed), func(r api.ImageRegistry) bool { return c.WillChange(c.Key(Registries, r.Name)) })
	for _, o := range c.pendingObjects(Registries) {
		all = append(all, api.ImageRegistry{Name: o.Name, Protocol: o.Protocol, Config: o.Config})
	}
	slices.SortStableFunc(all, func(a, b api.ImageRegistry) int { return strings.Compare(a.Name, b.Name) })
	return all
}
