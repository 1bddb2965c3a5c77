package inventory

import (
	"errors"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/schema/source"
	"gopkg.in/yaml.v3"
)

// Host is a machine of an inventory, with its variables.
type Host struct {
	Name string
	// Groups are all that it is in, lowest in precedence first.
	Groups []string
	// Layers hold each of its variables once, as the place that wins gives it.
	Layers []source.Layer
	// Settings hold in the same way its ansible_* and trueup_* variables, which say how to reach it, and are not among its Layers.
	Settings []source.Layer
	// Passwords names the settings that are one. They are in no layer.
	Passwords []string
}

// varSet is the variables of one place: a file, or a group or a host in the inventory itself.
type varSet struct {
	file  *source.File
	pairs source.Pairs
	// err is set if the file could not be read.
	err error
	// whole is the set as a layer, once that has been needed. Many hosts share its nodes.
	whole *source.Layer
}

// Host works out the variables of a host. Its faults are no other host's, unless that has the same variables.
func (inv *Inventory) Host(name string) (Host, error) {
	host := Host{Name: name, Groups: inv.GroupsOf(name)}
	taken := map[string]bool{}
	var errs []error
	for _, set := range slices.Backward(inv.setsOf(name, host.Groups)) {
		errs = append(errs, set.err)
		if set.err == nil {
			host.add(set, taken)
		}
	}
	slices.Reverse(host.Layers)
	slices.Reverse(host.Settings)
	return host, errors.Join(errs...)
}

// Localhost is the host that Ansible has even if an inventory does not name it. It has the variables of `all`.
const Localhost = "localhost"

// add takes the variables of a set that no higher one has taken.
func (h *Host) add(set *varSet, taken map[string]bool) {
	won := set.layer().Keeping(func(name string) bool { return !taken[name] })
	// A prune compares the names of the layers, so one counts even if it has lost all its variables.
	hasOwn := slices.ContainsFunc(set.pairs, func(p source.Pair) bool { return !isSetting(p.Key.Value) })
	if hasOwn {
		h.Layers = append(h.Layers, won.Keeping(func(name string) bool { return !isSetting(name) }))
	}
	settings := won.Keeping(func(name string) bool { return isSetting(name) && !isPassword(name) })
	if len(settings.Vars.Content) > 0 {
		h.Settings = append(h.Settings, settings)
	}
	for _, p := range set.pairs {
		name := p.Key.Value
		if isPassword(name) && !taken[name] {
			h.Passwords = append(h.Passwords, name)
		}
		taken[name] = true
	}
}

// PlainSetting gives the text of one of the host's settings, which may be empty. It reports false for one that has to be worked out.
func (h *Host) PlainSetting(name string) (text string, isPlain bool) {
	n := h.setting(name)
	if source.IsNull(n) {
		return "", true
	}
	return n.Value, n.Kind == yaml.ScalarNode && n.Tag != source.VaultTag && !source.HoldsJinja(n)
}

func (h *Host) setting(name string) *yaml.Node {
	for _, layer := range h.Settings {
		for entry := range slices.Chunk(layer.Vars.Content, 2) {
			if entry[0].Value == name {
				return entry[1]
			}
		}
	}
	return nil
}

func isSetting(name string) bool {
	return strings.HasPrefix(name, "ansible_") || strings.HasPrefix(name, "trueup_")
}

func isPassword(name string) bool {
	return strings.HasPrefix(name, "ansible_") && (strings.HasSuffix(name, "_pass") || strings.HasSuffix(name, "_password"))
}

// setsOf lists the places that give a host variables, in Ansible's order of precedence, lowest first. Its groups start with `all`.
func (inv *Inventory) setsOf(host string, groups []string) []*varSet {
	var sets []*varSet
	for _, group := range groups {
		sets = append(sets, inv.groups[group].inline...)
	}
	sets = append(sets, inv.fileSets("group_vars", groups[:1])...)
	sets = append(sets, inv.fileSets("group_vars", groups[1:])...)
	if inv.Has(host) {
		sets = append(sets, inv.hosts[host].inline...)
	}
	return append(sets, inv.fileSets("host_vars", []string{host})...)
}

func (s *varSet) layer() source.Layer {
	if s.whole == nil {
		vars := &yaml.Node{Kind: yaml.MappingNode}
		for _, p := range s.pairs {
			vars.Content = append(vars.Content, source.Standalone(p.Key), source.Standalone(p.Value))
		}
		s.whole = &source.Layer{Name: s.file.Name, Vars: source.Tree{Node: vars}, Private: s.file.Private}
	}
	return *s.whole
}
