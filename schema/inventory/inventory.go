// Package inventory reads hosts, groups and their variables, and means by them what Ansible does.
package inventory

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/modules/lib/privacy"
	"github.com/trueup-dev/trueup/schema/source"
	"github.com/trueup-dev/trueup/schema/vault"
	"gopkg.in/yaml.v3"
)

// The groups that every inventory has.
const (
	All       = "all"
	Ungrouped = "ungrouped"
)

// Inventory is hosts and groups.
type Inventory struct {
	// Hosts are in written order, except that a group's own come before its children's.
	Hosts []string
	// Warnings tell where Ansible, and so this, reads a line otherwise than it may be meant.
	Warnings []string

	hosts      map[string]*host
	groups     map[string]*group
	groupOrder []string
	options    Options
	// dirs are the folders of the sources. Each may have group_vars and host_vars, and so may the state's.
	dirs []string
	// stateFolders holds the real folder of the state, or else the working one.
	stateFolders []string
	problems     source.Problems
	// varFiles holds what was read for each path such as DIR/group_vars/NAME.
	varFiles map[string][]*varSet
}

type host struct {
	groups []string
	// inline are its variables in the inventory itself, in written order.
	inline []*varSet
}

type group struct {
	parents, children, hosts []string
	inline                   []*varSet
	depth, priority          int
}

// Options say how to read an inventory.
type Options struct {
	// StateDir stands for the folder of Ansible's playbook, and may be empty.
	StateDir string
	Keyring  *vault.Keyring
	// NoExec refuses a source that is a program.
	NoExec bool
	// Listings holds the sources that the caller has read, each under the words that name it.
	Listings map[string]*Listing
}

// Load reads sources that together make one inventory: files in YAML or INI, programs, folders of those, and lists of names with commas.
func Load(sources []string, options Options) (*Inventory, error) {
	inv := &Inventory{
		options:  options,
		hosts:    map[string]*host{},
		groups:   map[string]*group{},
		varFiles: map[string][]*varSet{},
	}
	real, err := privacy.RealPath(options.StateDir)
	if err == nil {
		inv.stateFolders = []string{real}
	}
	inv.addChild(All, Ungrouped)
	for _, given := range sources {
		inv.problems.Add(inv.readSource(given))
	}
	if len(inv.Hosts) == 0 && inv.problems.Len() == 0 {
		return nil, fmt.Errorf("the inventory %s has no host", strings.Join(sources, ", "))
	}
	inv.problems.Add(inv.reconcile())
	return inv, inv.problems.Err()
}

// open parses a YAML file of the inventory.
func (inv *Inventory) open(path string) (*source.File, error) {
	data, err := source.Read(path)
	if err != nil {
		return nil, err
	}
	return inv.parse(path, data)
}

func (inv *Inventory) parse(path string, data []byte) (*source.File, error) {
	private := inv.isPrivate(path) && !source.IsVault(data)
	f, err := inv.options.Keyring.Parse(path, filepath.Dir(path), data)
	if err != nil {
		return nil, source.MarkPrivate(err, private)
	}
	f.Private = private
	return f, nil
}

func (inv *Inventory) isPrivate(path string) bool { return privacy.IsClosed(path, inv.stateFolders) }

// group gives a group, and makes it if it is new.
func (inv *Inventory) group(name string) *group {
	if inv.groups[name] == nil {
		inv.groups[name] = &group{priority: 1}
		inv.groupOrder = append(inv.groupOrder, name)
	}
	return inv.groups[name]
}

func (inv *Inventory) addChild(parent, child string) {
	above := inv.group(parent)
	above.children = lists.AppendNew(above.children, child)
	below := inv.group(child)
	below.parents = lists.AppendNew(below.parents, parent)
}

// addHost puts a host in a group, and makes it if it is new.
func (inv *Inventory) addHost(groupName, name string) (h *host, isNew bool) {
	h, known := inv.hosts[name]
	if !known {
		h = &host{}
		inv.hosts[name] = h
		inv.Hosts = append(inv.Hosts, name)
	}
	if !slices.Contains(h.groups, groupName) {
		h.groups = append(h.groups, groupName)
		g := inv.group(groupName)
		g.hosts = append(g.hosts, name)
	}
	return h, !known
}

// addHosts puts the hosts that a pattern such as web[1:3]:2222 names in a group, with some variables.
func (inv *Inventory) addHosts(groupName string, written *yaml.Node, vars *varSet) {
	pattern, port := splitPort(written.Value)
	names, err := ExpandRanges(pattern)
	if err != nil {
		inv.problems.Add(vars.file.Place(written, err))
	}
	for _, name := range names {
		h, isNew := inv.addHost(groupName, name)
		// Ansible takes a port from the name only where the host first appears.
		if isNew && port != "" {
			setting := source.Pair{Key: source.Literal("ansible_port"), Value: &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!int", Value: port}}
			h.inline = append(h.inline, &varSet{file: vars.file, pairs: source.Pairs{setting}})
		}
		h.inline = append(h.inline, vars)
	}
}

// addGroupVars gives a group variables of the inventory itself. Only there does a priority count: it decides in which order group_vars are read.
func (inv *Inventory) addGroupVars(name string, f *source.File, vars source.Pairs) {
	const priorityKey = "ansible_group_priority"
	g := inv.group(name)
	given := vars.Get(priorityKey)
	vars = slices.DeleteFunc(slices.Clone(vars), func(p source.Pair) bool { return p.Key.Value == priorityKey })
	g.inline = append(g.inline, &varSet{file: f, pairs: vars})
	if source.IsNull(given) {
		return
	}
	priority, err := strconv.Atoi(given.Value)
	if err != nil {
		inv.problems.Add(f.Problem(given, "%s is a whole number", priorityKey))
		return
	}
	g.priority = priority
}

// reconcile puts every group below `all`, and in `ungrouped` just the hosts that have no other group.
func (inv *Inventory) reconcile() error {
	for _, name := range inv.groupOrder {
		if name != All && inv.groups[name].parents == nil {
			inv.addChild(All, name)
		}
	}
	inv.groups[Ungrouped].hosts = nil
	implicit := func(name string) bool { return name == All || name == Ungrouped }
	for _, name := range inv.Hosts {
		h := inv.hosts[name]
		h.groups = slices.DeleteFunc(h.groups, implicit)
		if len(h.groups) == 0 {
			inv.addHost(Ungrouped, name)
		}
	}
	for _, name := range lists.SortedKeys(inv.groups) {
		if err := inv.measureDepth(name, nil); err != nil {
			return err
		}
	}
	return nil
}

// measureDepth finds the length of the longest way from `all` down to a group.
func (inv *Inventory) measureDepth(name string, below []string) error {
	g := inv.groups[name]
	if slices.Contains(below, name) {
		return fmt.Errorf("the group %s is among its own children", name)
	}
	if g.depth > 0 {
		return nil
	}
	depth := 0
	for _, parent := range g.parents {
		if err := inv.measureDepth(parent, append(below, name)); err != nil {
			return err
		}
		depth = max(depth, inv.groups[parent].depth+1)
	}
	g.depth = depth
	return nil
}

// GroupsOf lists all the groups that a host is in, lowest in precedence first.
func (inv *Inventory) GroupsOf(host string) []string {
	if !inv.Has(host) {
		return []string{All}
	}
	groups := slices.Clone(inv.hosts[host].groups)
	for i := 0; i < len(groups); i++ {
		for _, parent := range inv.groups[groups[i]].parents {
			groups = lists.AppendNew(groups, parent)
		}
	}
	slices.SortFunc(groups, func(a, b string) int {
		x, y := inv.groups[a], inv.groups[b]
		return cmp.Or(cmp.Compare(x.depth, y.depth), cmp.Compare(x.priority, y.priority), cmp.Compare(a, b))
	})
	return groups
}

// Groups lists them in written order, after `all` and `ungrouped`.
func (inv *Inventory) Groups() []Group {
	groups := make([]Group, len(inv.groupOrder))
	for i, name := range inv.groupOrder {
		groups[i] = Group{Name: name, Hosts: inv.membersOf(name)}
	}
	return groups
}

// Own gives what is directly in a group.
func (inv *Inventory) Own(name string) (hosts, children []string) {
	g := inv.groups[name]
	if name == All {
		return nil, g.children
	}
	return g.hosts, g.children
}

// Has reports whether there is a host of some name.
func (inv *Inventory) Has(host string) bool { return inv.hosts[host] != nil }

// membersOf gives the hosts of a group: its own first, and then those of its children, level by level.
func (inv *Inventory) membersOf(name string) []string {
	var members []string
	seen := map[string]bool{}
	queue := []string{name}
	for i := 0; i < len(queue); i++ {
		g := inv.groups[queue[i]]
		for _, child := range g.children {
			queue = lists.AppendNew(queue, child)
		}
		for _, host := range g.hosts {
			if !seen[host] {
				seen[host] = true
				members = append(members, host)
			}
		}
	}
	return members
}
