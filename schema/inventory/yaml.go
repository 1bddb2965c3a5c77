package inventory

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/trueup-dev/trueup/schema/source"
	"gopkg.in/yaml.v3"
)

// yamlReader reads one file in the layout of Ansible's YAML inventories.
type yamlReader struct {
	*Inventory
	file *source.File
}

func (inv *Inventory) readYAML(path string) error {
	f, err := inv.open(path)
	_, invalid := errors.AsType[*source.Problem](err)
	noMapping := err == nil && len(f.Docs) > 0 && f.Docs[0].Kind != yaml.MappingNode
	if !source.HasYAMLExtension(path) && (invalid || noMapping) {
		return fmt.Errorf("%s: an inventory is YAML; `ansible-inventory -i FILE --list --yaml --export` converts one from INI", path)
	}
	if err != nil {
		return err
	}
	inv.dirs = append(inv.dirs, f.Dir)
	r := yamlReader{Inventory: inv, file: f}
	for _, doc := range f.Docs {
		for _, entry := range r.pairs(doc, "an inventory's groups") {
			r.readGroup(entry)
		}
	}
	return nil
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
	g := r.group(name)
	first := len(r.Hosts)
	for _, part := range r.pairs(entry.Value, "the group "+name) {
		switch part.Key.Value {
		case "vars":
			r.readGroupVars(g, part.Value)
		case "hosts":
			own := len(r.Hosts)
			for _, host := range r.names(part.Value, "host") {
				r.readHost(host, name)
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

func (r yamlReader) readGroupVars(g *group, n *yaml.Node) {
	vars := r.pairs(n, "vars")
	g.inline = append(g.inline, &varSet{file: r.file, pairs: vars})
	// Only here does a priority count: it decides in which order group_vars are read.
	given := vars.Get("ansible_group_priority")
	if source.IsNull(given) {
		return
	}
	priority, err := strconv.Atoi(given.Value)
	if err != nil {
		r.problems.Add(r.file.Problem(given, "ansible_group_priority is a whole number"))
		return
	}
	g.priority = priority
}

func (r yamlReader) readHost(entry source.Pair, groupName string) {
	pattern, port := splitPort(entry.Key.Value)
	names, err := ExpandRanges(pattern)
	if err != nil {
		r.problems.Add(r.file.Place(entry.Key, err))
	}
	vars := &varSet{file: r.file, pairs: r.pairs(entry.Value, "a host's variables")}
	for _, name := range names {
		h, isNew := r.addHost(groupName, name)
		// Ansible takes a port from the name only where the host first appears.
		if isNew && port != "" {
			setting := source.Pair{Key: &yaml.Node{Value: "ansible_port"}, Value: &yaml.Node{Value: port}}
			h.inline = append(h.inline, &varSet{file: r.file, pairs: source.Pairs{setting}})
		}
		h.inline = append(h.inline, vars)
	}
}
