package report

import (
	"cmp"
	"slices"
	"strings"
)

// This file names many hosts in few words, and lists a resource once however it went on each.

// hostGroup is a group of the inventory, with those of its hosts that are in the run.
type hostGroup struct {
	name  string
	hosts []string
}

// AddGroup lets the report name some hosts by their group.
func (m *Merger) AddGroup(name string, hosts []string) {
	isOutside := func(host string) bool {
		_, isInRun := m.places[host]
		return !isInRun
	}
	// The name of a group that the run has only a part of would mislead.
	if len(hosts) < 2 || name == "ungrouped" || slices.ContainsFunc(hosts, isOutside) {
		return
	}
	m.groups = append(m.groups, hostGroup{name: name, hosts: hosts})
	slices.SortStableFunc(m.groups, func(a, b hostGroup) int { return len(b.hosts) - len(a.hosts) })
}

// byGroup covers some hosts with groups, the largest first, and gives the hosts that are left.
func (m *Merger) byGroup(hosts []string) (groups, rest []string) {
	const fewest = 3 // Two hosts are named as quickly by themselves.
	if len(hosts) < fewest {
		return nil, hosts
	}
	left := make(map[string]bool, len(hosts))
	for _, host := range hosts {
		left[host] = true
	}
	for _, group := range m.groups {
		if slices.ContainsFunc(group.hosts, func(host string) bool { return !left[host] }) {
			continue
		}
		groups = append(groups, group.name)
		for _, host := range group.hosts {
			delete(left, host)
		}
	}
	return groups, slices.DeleteFunc(slices.Clone(hosts), func(host string) bool { return !left[host] })
}

func (m *Merger) name(hosts []string) string { return nameHosts(m.byGroup(hosts)) }

func nameHosts(groups, rest []string) string {
	var names []string
	for _, group := range groups {
		names = append(names, "group "+group)
	}
	return someHosts(append(names, rest...))
}

// hostsInWords names a resource's hosts, by their groups where it can.
func (r Resource) hostsInWords() string {
	if r.Groups == nil {
		return someHosts(r.Hosts)
	}
	return nameHosts(r.Groups, r.Ungrouped)
}

// variants are the ways in which one resource went, each on some of the hosts.
type variants []Resource

// byResource puts the entries of each resource together, at the place of its first.
func byResource(entries []Resource) []variants {
	var all []variants
	places := map[[2]string]int{}
	for _, r := range entries {
		key := [2]string{r.ID, r.Kind}
		i, isListed := places[key]
		if !isListed || r.Hosts == nil {
			i = len(all)
			places[key] = i
			all = append(all, nil)
		}
		all[i] = append(all[i], r)
	}
	return all
}

// foremost is the variant that matters most.
func (v variants) foremost() Resource {
	return slices.MaxFunc(v, func(a, b Resource) int { return cmp.Compare(urgencyOf(a), urgencyOf(b)) })
}

// outcome words what happened, as in "38 hosts: would change, 2 hosts: failed".
func (v variants) outcome() string {
	var verbs []string
	hosts := map[string][]string{}
	for _, r := range v {
		verb := r.verb()
		if hosts[verb] == nil {
			verbs = append(verbs, verb)
		}
		hosts[verb] = append(hosts[verb], r.Hosts...)
	}
	for i, verb := range verbs {
		verbs[i] = only(hosts[verb] != nil && !v[0].IsPlaced, count(len(hosts[verb]), "host")+": ") + verb
	}
	return strings.Join(verbs, ", ")
}

// what is the kind, and the object if that is the same on all hosts.
func (v variants) what() string {
	if slices.ContainsFunc(v, func(r Resource) bool { return r.What() != v[0].What() }) {
		return v[0].Kind
	}
	return v[0].What()
}

// hostsInWords names the hosts of all the variants.
func (v variants) hostsInWords() string {
	var groups, rest []string
	for _, r := range v {
		groups = append(groups, r.Groups...)
		if r.Groups == nil {
			r.Ungrouped = r.Hosts
		}
		rest = append(rest, r.Ungrouped...)
	}
	return nameHosts(groups, rest)
}

// Interleave puts the resources of a state with several machines in the order of their ranks. One that has none stays
// behind the one before it. Those of the controller are listed as in a run on that machine alone.
func (d *Document) Interleave(ranks map[string]int, controller string) {
	byHost := map[string]int{}
	own := make(map[string]int, len(d.Resources))
	for i := range d.Resources {
		r := &d.Resources[i]
		rank, hasRank := ranks[r.ID]
		if hasRank {
			byHost[r.Hosts[0]] = rank
		}
		own[r.ID] = byHost[r.Hosts[0]]
		r.IsPlaced = len(r.Hosts) == 1
		if slices.Equal(r.Hosts, []string{controller}) {
			r.Hosts = nil
		}
	}
	slices.SortStableFunc(d.Resources, func(a, b Resource) int { return own[a.ID] - own[b.ID] })
}
