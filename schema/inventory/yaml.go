package inventory

import (
	"slices"

	"github.com/trueup-dev/trueup/schema/source"
	"gopkg.in/yaml.v3"
)

// yamlReader reads one file in the layout of Ansible's YAML inventories.
type yamlReader struct {
	*Inventory
	file *source.File
}

func (inv *Inventory) readYAML(f *source.File) {
	r := yamlReader{Inventory: inv, file: f}
	for _, doc := range f.Docs {
		groups := r.pairs(doc, "an inventory's groups")
		plugin := groups.Get("plugin")
		if plugin != nil && plugin.Kind == yaml.ScalarNode {
			r.problems.Add(f.Problem(plugin, "inventory plugins are not supported; "+
				"use a program that runs `ansible-inventory -i FILE --list`, and give that to -i"))
			return
		}
		for _, entry := range groups {
			r.readGroup(entry)
		}
	}
}

func (r yamlReader) pairs(n *yaml.Node, what string) source.Pairs {
	pairs, errs := r.file.Pairs(n, what)
	r.problems.Add(errs...)
	return pairs
}

// names lists the entries of `hosts` or `children`, where one name, or a list of them, needs no mapping.
func (r yamlReader) names(n *yaml.Node, what string) source.Pairs {
	if n.Kind == yaml.MappingNode {
		return r.pairs(n, what)
	}
	var entries source.Pairs
	for _, item := range source.Items(n) {
		if item.Kind != yaml.ScalarNode {
			r.problems.Add(r.file.Problem(item, "write each %s as `NAME:`, with its variables below that, and no dash", what))
		}
		entries = append(entries, source.Pair{Key: item})
	}
	return entries
}

var groupKeys = []string{"hosts", "vars", "children"}

func (r yamlReader) readGroup(entry source.Pair) {
	name := entry.Key.Value
	r.group(name)
	first := len(r.Hosts)
	for _, part := range r.pairs(entry.Value, "the group "+name) {
		switch part.Key.Value {
		case "vars":
			r.addGroupVars(name, r.file, r.pairs(part.Value, "vars"))
		case "hosts":
			own := len(r.Hosts)
			for _, host := range r.names(part.Value, "host") {
				r.addHosts(name, host.Key, &varSet{file: r.file, pairs: r.pairs(host.Value, "a host's variables")})
			}
			// Its own hosts go ahead of those of the children that were written above them.
			copy(r.Hosts[first:], slices.Concat(r.Hosts[own:], r.Hosts[first:own]))
		case "children":
			for _, child := range r.names(part.Value, "group") {
				r.readGroup(child)
				r.addChild(name, child.Key.Value)
			}
		default:
			r.problems.Add(r.file.Problem(part.Key, "%s", source.UnknownKey(part.Key.Value, groupKeys)))
		}
	}
}
