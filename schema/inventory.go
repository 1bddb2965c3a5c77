package schema

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

// Inventory is hosts and groups, read from files in the layout of Ansible's YAML inventories.
type Inventory struct {
	// Hosts are in written order, except that a group's own come before its children's.
	Hosts []string

	groups, hosts map[string]*entity
	groupOrder    []string
	// dirs are the folders of the files, and playbookDir that of the state. Each may have group_vars and host_vars.
	dirs        []string
	playbookDir string
	// folders holds the real folder of the state, or else the working one.
	folders  []string
	problems *Problems
	// varFiles holds what was read for each path such as DIR/group_vars/NAME.
	varFiles map[string][]*varSet
}

// entity is a group or a host.
type entity struct {
	parents []string
	// inline are its variables in the inventory itself, in written order.
	inline []*varSet

	// The rest is a group's.
	children, hosts []string
	depth, priority int
}

// LoadInventory reads files that together make one inventory. stateDir stands for the folder of Ansible's playbook, and may be empty.
func LoadInventory(paths []string, stateDir string) (*Inventory, *Problems) {
	inv := &Inventory{
		groups: map[string]*entity{}, hosts: map[string]*entity{}, varFiles: map[string][]*varSet{},
		playbookDir: stateDir, problems: &Problems{},
	}
	real, err := realPath(stateDir)
	if err == nil {
		inv.folders = []string{real}
	}
	inv.group("all")
	inv.adopt("all", "ungrouped")
	for _, path := range paths {
		inv.read(path)
	}
	if len(inv.Hosts) == 0 && inv.problems.Len() == 0 {
		inv.problems.Add(fmt.Errorf("the inventory %s has no host", strings.Join(paths, ", ")))
	}
	inv.reconcile()
	return inv, inv.problems
}

func (inv *Inventory) read(path string) {
	f, err := inv.open(path)
	_, invalid := errors.AsType[*Problem](err)
	noMapping := err == nil && len(f.docs) > 0 && f.docs[0].Kind != yaml.MappingNode
	namedYAML := slices.Contains([]string{".yaml", ".yml"}, filepath.Ext(path))
	if !namedYAML && (invalid || noMapping) {
		err = fmt.Errorf("%s: an inventory is YAML; `ansible-inventory -i FILE --list --yaml --export` converts one from INI", path)
	}
	if err != nil {
		inv.problems.Add(err)
		return
	}
	inv.dirs = append(inv.dirs, f.dir)
	for _, doc := range f.docs {
		for _, entry := range inv.pairs(f, doc, "an inventory's groups") {
			inv.readGroup(f, entry)
		}
	}
}

// open parses a file of the inventory.
func (inv *Inventory) open(path string) (*file, error) {
	data, err := readPath(path)
	if err != nil {
		return nil, err
	}
	private := isPrivate(path, inv.folders)
	f, err := parseFile(path, filepath.Dir(path), data)
	if err != nil {
		return nil, markPrivate(err, private)
	}
	f.private = private
	return f, nil
}

func (inv *Inventory) pairs(f *file, n *yaml.Node, what string) []pair {
	pairs, errs := f.pairs(n, what)
	for _, err := range errs {
		inv.problems.Add(err)
	}
	return pairs
}

// names lists the entries of `hosts` or `children`, where one name, or a list of them, needs no mapping.
func (inv *Inventory) names(f *file, n *yaml.Node, what string) []pair {
	if n.Kind == yaml.MappingNode {
		return inv.pairs(f, n, what)
	}
	var entries []pair
	for _, item := range items(n) {
		if item.Kind != yaml.ScalarNode {
			inv.problems.Add(f.problem(item, "write each %s as `NAME:`, with its variables below that, and no dash", what))
		}
		entries = append(entries, pair{key: item})
	}
	return entries
}

func (inv *Inventory) group(name string) *entity {
	if inv.groups[name] == nil {
		inv.groups[name] = &entity{priority: 1}
	}
	return inv.groups[name]
}

func (inv *Inventory) adopt(parent, child string) {
	inv.group(parent).children = appendNew(inv.group(parent).children, child)
	inv.group(child).parents = appendNew(inv.group(child).parents, parent)
}

func (inv *Inventory) readGroup(f *file, entry pair) {
	name := entry.key.Value
	if inv.groups[name] == nil {
		inv.groupOrder = append(inv.groupOrder, name)
	}
	group := inv.group(name)
	first := len(inv.Hosts)
	for _, part := range inv.pairs(f, entry.value, "the group "+name) {
		switch part.key.Value {
		case "vars":
			inv.readGroupVars(f, group, part.value)
		case "hosts":
			own := len(inv.Hosts)
			for _, host := range inv.names(f, part.value, "host") {
				inv.readHost(f, host, name)
			}
			copy(inv.Hosts[first:], slices.Concat(inv.Hosts[own:], inv.Hosts[first:own]))
		case "children":
			for _, child := range inv.names(f, part.value, "group") {
				inv.readGroup(f, child)
				inv.adopt(name, child.key.Value)
			}
		default:
			inv.problems.Add(f.problem(part.key, "%s", unknownKey(part.key.Value, []string{"hosts", "vars", "children"})))
		}
	}
}

func (inv *Inventory) readGroupVars(f *file, group *entity, n *yaml.Node) {
	vars := inv.pairs(f, n, "vars")
	group.inline = append(group.inline, &varSet{file: f, pairs: vars})
	// Only here does a priority count: it decides in which order group_vars are read.
	priority := find(vars, "ansible_group_priority").value
	if isNull(priority) {
		return
	}
	var err error
	group.priority, err = strconv.Atoi(priority.Value)
	if err != nil {
		inv.problems.Add(f.problem(priority, "ansible_group_priority is a whole number"))
	}
}

func (inv *Inventory) readHost(f *file, entry pair, group string) {
	pattern, port := splitPort(entry.key.Value)
	names, err := ExpandRanges(pattern)
	if err != nil {
		inv.problems.Add(f.place(entry.key, err))
	}
	vars := &varSet{file: f, pairs: inv.pairs(f, entry.value, "a host's variables")}
	for _, name := range names {
		host := inv.hosts[name]
		if host == nil {
			host = &entity{}
			inv.hosts[name] = host
			inv.Hosts = append(inv.Hosts, name)
			// Ansible takes a port from the name only where the host first appears.
			if port != "" {
				host.inline = []*varSet{{file: f, pairs: []pair{{&yaml.Node{Value: "ansible_port"}, &yaml.Node{Value: port}}}}}
			}
		}
		host.inline = append(host.inline, vars)
		if !slices.Contains(host.parents, group) {
			host.parents = append(host.parents, group)
			inv.groups[group].hosts = append(inv.groups[group].hosts, name)
		}
	}
}

// reconcile puts every group below `all`, and in `ungrouped` just the hosts that have no other group.
func (inv *Inventory) reconcile() {
	for _, name := range inv.groupOrder {
		if inv.groups[name].parents == nil {
			inv.adopt("all", name)
		}
	}
	ungrouped := inv.groups["ungrouped"]
	ungrouped.hosts = nil
	for _, name := range inv.Hosts {
		host := inv.hosts[name]
		host.parents = slices.DeleteFunc(host.parents, func(group string) bool { return group == "all" || group == "ungrouped" })
		if len(host.parents) == 0 {
			host.parents = []string{"ungrouped"}
			ungrouped.hosts = append(ungrouped.hosts, name)
		}
	}
	for _, name := range sortedKeys(inv.groups) {
		if err := inv.measureDepth(name, nil); err != nil {
			inv.problems.Add(err)
			return
		}
	}
}

// measureDepth finds the length of the longest way from `all` down to a group.
func (inv *Inventory) measureDepth(name string, below []string) error {
	group := inv.groups[name]
	if slices.Contains(below, name) {
		return fmt.Errorf("the group %s is among its own children", name)
	}
	if group.depth > 0 {
		return nil
	}
	depth := 0
	for _, parent := range group.parents {
		if err := inv.measureDepth(parent, append(below, name)); err != nil {
			return err
		}
		depth = max(depth, inv.groups[parent].depth+1)
	}
	group.depth = depth
	return nil
}

// GroupsOf lists all the groups that a host is in, lowest in precedence first.
func (inv *Inventory) GroupsOf(host string) []string {
	groups := slices.Clone(inv.hosts[host].parents)
	for i := 0; i < len(groups); i++ {
		for _, parent := range inv.groups[groups[i]].parents {
			groups = appendNew(groups, parent)
		}
	}
	slices.SortFunc(groups, func(a, b string) int {
		x, y := inv.groups[a], inv.groups[b]
		return cmp.Or(cmp.Compare(x.depth, y.depth), cmp.Compare(x.priority, y.priority), cmp.Compare(a, b))
	})
	return groups
}

// Members gives the hosts of each group: its own first, and then those of its children, level by level.
func (inv *Inventory) Members() map[string][]string {
	members := map[string][]string{}
	for name := range inv.groups {
		seen := map[string]bool{}
		members[name] = nil
		for below, i := []string{name}, 0; i < len(below); i++ {
			group := inv.groups[below[i]]
			for _, child := range group.children {
				below = appendNew(below, child)
			}
			for _, host := range group.hosts {
				if !seen[host] {
					seen[host] = true
					members[name] = append(members[name], host)
				}
			}
		}
	}
	return members
}
