package inventory

import (
	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/schema/source"
	"gopkg.in/yaml.v3"
)

// Listing is a source that the caller has read, such as the instances of a server.
type Listing struct {
	// Name is what problems and the journal call the place of its variables.
	Name string
	// Groups exist even if no host is in them.
	Groups []string
	Hosts  []Listed
}

// Listed is a host of a Listing. Its variables are by name, and nothing in them is ever evaluated.
type Listed struct {
	Name     string
	Groups   []string
	Texts    map[string]string
	Lists    map[string][]string
	Mappings map[string]map[string]string
}

// addListing takes hosts whose variables rank as those that an inventory file gives a host.
func (inv *Inventory) addListing(listing *Listing) {
	file := source.Empty(listing.Name, "")
	for _, name := range listing.Groups {
		inv.group(name)
	}
	for _, listed := range listing.Hosts {
		h, _ := inv.addHost(All, listed.Name)
		h.inline = append(h.inline, &varSet{file: file, pairs: listed.variables()})
		for _, name := range listed.Groups {
			inv.addHost(name, listed.Name)
		}
	}
}

func (l Listed) variables() source.Pairs {
	var pairs source.Pairs
	add := func(name string, value *yaml.Node) {
		pairs = append(pairs, source.Pair{Key: source.Literal(name), Value: value})
	}
	for _, name := range lists.SortedKeys(l.Texts) {
		add(name, source.Literal(l.Texts[name]))
	}
	for _, name := range lists.SortedKeys(l.Lists) {
		list := &yaml.Node{Kind: yaml.SequenceNode}
		for _, item := range l.Lists[name] {
			list.Content = append(list.Content, source.Literal(item))
		}
		add(name, list)
	}
	for _, name := range lists.SortedKeys(l.Mappings) {
		entries := l.Mappings[name]
		mapping := &yaml.Node{Kind: yaml.MappingNode}
		for _, key := range lists.SortedKeys(entries) {
			mapping.Content = append(mapping.Content, source.Literal(key), source.Literal(entries[key]))
		}
		add(name, mapping)
	}
	return pairs
}
