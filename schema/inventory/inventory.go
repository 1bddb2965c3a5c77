// Package inventory reads hosts, groups and their variables, and means by them what Ansible does.
package inventory

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/modules/lib/privacy"
	"github.com/trueup-dev/trueup/schema/source"
)

// The groups that every inventory has.
const (
	All       = "all"
	ungrouped = "ungrouped"
)

// Inventory is hosts and groups.
type Inventory struct {
	// Hosts are in written order, except that a group's own come before its children's.
	Hosts []string

	hosts      map[string]*host
	groups     map[string]*group
	groupOrder []string
	// dirs are the folders of the files, and stateDir that of the state. Each may have group_vars and host_vars.
	dirs     []string
	stateDir string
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

// Load reads files that together make one inventory. stateDir stands for the folder of Ansible's playbook, and may be empty.
func Load(paths []string, stateDir string) (*Inventory, error) {
	inv := &Inventory{
		hosts:    map[string]*host{},
		groups:   map[string]*group{},
		stateDir: stateDir,
		varFiles: map[string][]*varSet{},
	}
	real, err := privacy.RealPath(stateDir)
	if err == nil {
		inv.stateFolders = []string{real}
	}
	inv.addChild(All, ungrouped)
	for _, path := range paths {
		inv.problems.Add(inv.readYAML(path))
	}
	if len(inv.Hosts) == 0 && inv.problems.Len() == 0 {
		return nil, fmt.Errorf("the inventory %s has no host", strings.Join(paths, ", "))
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
	private := privacy.IsClosed(path, inv.stateFolders)
	f, err := source.Parse(path, filepath.Dir(path), data)
	if err != nil {
		return nil, source.MarkPrivate(err, private)
	}
	f.Private = private
	return f, nil
}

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

// reconcile puts every group below `all`, and in `ungrouped` just the hosts that have no other group.
func (inv *Inventory) reconcile() error {
	for _, name := range inv.groupOrder {
		if name != All && inv.groups[name].parents == nil {
			inv.addChild(All, name)
		}
	}
	inv.groups[ungrouped].hosts = nil
	implicit := func(name string) bool { return name == All || name == ungrouped }
	for _, name := range inv.Hosts {
		h := inv.hosts[name]
		h.groups = slices.DeleteFunc(h.groups, implicit)
		if len(h.groups) == 0 {
			inv.addHost(ungrouped, name)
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

// Members gives the hosts of each group: its own first, and then those of its children, level by level.
func (inv *Inventory) Members() map[string][]string {
	members := map[string][]string{}
	for name := range inv.groups {
		members[name] = inv.membersOf(name)
	}
	return members
}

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
