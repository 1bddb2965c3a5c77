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
	// Settings holds its ansible_* and trueup_* variables, which say how to reach it and are not among its Layers.
	Settings map[string]Setting
	// Layers hold each of its other variables once, as the place that wins gives it.
	Layers []source.Layer
}

// Setting is the value of a variable that says how to reach a host.
type Setting struct {
	Text string
	// Fault is set if the value cannot be used. That matters only for a setting that is needed.
	Fault error
}

// varSet is the variables of one place: a file, or a group or a host in the inventory itself.
type varSet struct {
	file  *source.File
	pairs source.Pairs
	// err is set if the file could not be read.
	err error
	// layers holds what the set gives, by the names that it loses to other sets. Most hosts share theirs.
	layers map[string]layerOrFault
}

type layerOrFault struct {
	layer source.Layer
	err   error
}

// Host works out the variables of a host. Its faults are no other host's, unless that has the same variables.
func (inv *Inventory) Host(name string) (Host, error) {
	host := Host{Name: name, Groups: inv.GroupsOf(name), Settings: map[string]Setting{}}
	taken := map[string]bool{}
	var errs []error
	for _, set := range slices.Backward(inv.setsOf(name, host.Groups)) {
		if set.err != nil {
			errs = append(errs, set.err)
			continue
		}
		var lost []string
		for _, p := range set.pairs {
			key := p.Key.Value
			if taken[key] {
				lost = append(lost, key)
			} else if isSetting(key) && !source.IsNull(p.Value) {
				host.Settings[key] = set.setting(p.Value)
			}
			taken[key] = true
		}
		layer, err := set.layer(lost)
		if err != nil {
			errs = append(errs, err)
		}
		if layer.Name != "" {
			host.Layers = append(host.Layers, layer)
		}
	}
	slices.Reverse(host.Layers)
	return host, errors.Join(errs...)
}

func isSetting(key string) bool {
	return strings.HasPrefix(key, "ansible_") || strings.HasPrefix(key, "trueup_")
}

// setsOf lists the places that give a host variables, in Ansible's order of precedence, lowest first. Its groups start with `all`.
func (inv *Inventory) setsOf(host string, groups []string) []*varSet {
	var sets []*varSet
	for _, group := range groups {
		sets = append(sets, inv.groups[group].inline...)
	}
	sets = append(sets, inv.fileSets("group_vars", groups[:1])...)
	sets = append(sets, inv.fileSets("group_vars", groups[1:])...)
	sets = append(sets, inv.hosts[host].inline...)
	return append(sets, inv.fileSets("host_vars", []string{host})...)
}

func (s *varSet) setting(n *yaml.Node) Setting {
	_, err := s.standalone(n)
	return Setting{Text: n.Value, Fault: err}
}

// layer gives the set's variables, without the settings and the names that it has lost. It is the zero Layer if the set has only settings.
func (s *varSet) layer(lost []string) (source.Layer, error) {
	id := strings.Join(lost, "\x00")
	made, known := s.layers[id]
	if known {
		return made.layer, made.err
	}
	if s.layers == nil {
		s.layers = map[string]layerOrFault{}
	}
	made.layer, made.err = s.encode(lost)
	s.layers[id] = made
	return made.layer, made.err
}

func (s *varSet) encode(lost []string) (source.Layer, error) {
	if !slices.ContainsFunc(s.pairs, func(p source.Pair) bool { return !isSetting(p.Key.Value) }) {
		return source.Layer{}, nil
	}
	own := &yaml.Node{Kind: yaml.MappingNode}
	for _, p := range s.pairs {
		if len(lost) > 0 && lost[0] == p.Key.Value {
			lost = lost[1:]
		} else if !isSetting(p.Key.Value) {
			own.Content = append(own.Content, p.Key, p.Value)
		}
	}
	own, err := s.standalone(own)
	if err != nil {
		return source.Layer{}, err
	}
	text, err := yaml.Marshal(own)
	return source.Layer{Name: s.file.Name, YAML: string(text), Private: s.file.Private}, err
}

// standalone copies a node without its aliases and comments, which may hold what is other hosts'.
func (s *varSet) standalone(n *yaml.Node) (*yaml.Node, error) {
	n = source.Deref(n)
	if n.Tag == source.VaultTag {
		return nil, s.file.DiscreetProblem(n, source.ErrVault.Error())
	}
	if source.HoldsJinja(n) {
		return nil, s.file.DiscreetProblem(n, source.ErrJinja.Error())
	}
	out := &yaml.Node{Kind: n.Kind, Style: n.Style, Tag: n.Tag, Value: n.Value}
	if source.IsBlock(n) {
		out.Style = yaml.DoubleQuotedStyle | n.Style&yaml.TaggedStyle
	}
	if n.Tag == "!!merge" {
		out.Tag = ""
	}
	var errs []error
	for _, child := range n.Content {
		own, err := s.standalone(child)
		errs = append(errs, err)
		out.Content = append(out.Content, own)
	}
	return out, errors.Join(errs...)
}
