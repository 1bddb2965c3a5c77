package schema

import (
	"encoding/json/jsontext"
	"errors"
	"slices"

	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/schema/eval"
	"github.com/trueup-dev/trueup/schema/facts"
	"github.com/trueup-dev/trueup/schema/inventory"
	"github.com/trueup-dev/trueup/schema/source"
	"github.com/trueup-dev/trueup/schema/value"
	"gopkg.in/yaml.v3"
)

// fleet is the inventory as a state has used it.
type fleet struct {
	doc  *Document
	view *inventory.View
	// above are the var-files and the flags, which go above the variables of every host.
	above []eval.Definition

	usedOutline bool
	groups      map[string][]string
	peers       map[string]*peer
	// assumed are the hosts that place has taken on trust.
	assumed map[string]bool
}

// peer is a host whose variables have been asked for. It may be the state's own.
type peer struct {
	name   string
	layers []source.Layer
	at     *eval.Frame
	facts  *facts.Set
	lacks  []string
}

func newFleet(doc *Document, view *inventory.View) *fleet {
	const localhost = inventory.Localhost
	if view == nil {
		alone := &inventory.Fleet{Layers: func(host string) ([]source.Layer, bool, error) { return nil, host == localhost, nil }}
		alone.Targets = []string{localhost}
		alone.Groups = []inventory.Group{{Name: inventory.All}, {Name: inventory.Ungrouped}}
		view = &inventory.View{Host: localhost, Fleet: alone}
	}
	return &fleet{doc: doc, view: view, peers: map[string]*peer{}, assumed: map[string]bool{}}
}

// place finds the host that an include names. Where nobody says which hosts there are, it takes any name, and lends that this machine's facts.
func (f *fleet) place(host string) (inventory.Placement, error) {
	if f.view.Fleet != nil && f.view.Fleet.Place != nil {
		return f.view.Fleet.Place(host)
	}
	f.assumed[host] = true
	return inventory.Placement{Host: host, Machine: host}, nil
}

func (f *fleet) outline() (*inventory.Outline, error) {
	f.usedOutline = true
	switch {
	case f.view.Fleet != nil:
		return &f.view.Fleet.Outline, nil
	case f.view.Outline == nil:
		return nil, inventory.NotSent("the list of hosts")
	}
	return f.view.Outline, nil
}

// peer is nil if there is no such host.
func (f *fleet) peer(name string) (*peer, error) {
	if known, ok := f.peers[name]; ok {
		return known, nil
	}
	p := &peer{name: name, facts: &f.doc.facts}
	found, err := f.find(p)
	if !found || err != nil {
		return nil, err
	}
	s := newScope(f.doc)
	s.peer = p
	s.Host = name
	s.vars.Missing = func(variable string) error { return f.noteMissing(p, variable) }
	p.at = s.frame(source.Empty("the inventory", f.doc.Dir))
	definitions := s.definitionsOf(p.layers)
	for _, d := range f.above {
		if d.At != nil {
			d.At = s.frame(d.At.File)
		}
		definitions = append(definitions, d)
	}
	f.peers[name] = p
	return p, errors.Join(s.define(definitions)...)
}

// find gives a peer its layers and its facts.
func (f *fleet) find(p *peer) (found bool, err error) {
	if f.assumed[p.name] {
		p.layers = []source.Layer{inventory.Identity(p.name, nil)}
		return true, nil
	}
	isOther := p.name != f.view.Host
	sent := f.view.Peers[p.name]
	if f.view.Fleet != nil {
		p.layers, found, err = f.view.Fleet.Layers(p.name)
		f.usedOutline = f.usedOutline || !found
		if found && isOther {
			p.facts = &facts.Set{Source: f.view.Fleet.Facts(p.name)}
		}
		return found, err
	}
	if sent == nil {
		outline, err := f.outline()
		if err != nil || slices.Contains(outline.Hosts, p.name) {
			return false, inventory.NotSent("the host " + p.name)
		}
		return false, nil
	}
	p.layers = sent.Layers
	if isOther {
		p.facts = &facts.Set{Source: func(name string) (jsontext.Value, error) { return sentFact(sent, name) }}
	}
	return true, nil
}

func sentFact(sent *inventory.Peer, name string) (jsontext.Value, error) {
	if sent.Facts[name] == nil {
		return nil, inventory.NotSent("it")
	}
	return sent.Facts[name], nil
}

// noteMissing keeps a host from taking for undefined what it has only not been sent.
func (f *fleet) noteMissing(p *peer, variable string) error {
	if f.view.Fleet == nil && !slices.Contains(f.view.Peers[p.name].Lacks, variable) {
		return inventory.NotSent("the variable " + variable + " of " + p.name)
	}
	p.lacks = lists.AppendNew(p.lacks, variable)
	return nil
}

// Excerpt gives as much of the inventory as the state has used, for its host.
func (d *Document) Excerpt() *inventory.View {
	f := d.fleet
	excerpt := &inventory.View{Host: f.view.Host, Source: f.view.Source, SourceDir: f.view.SourceDir, Peers: map[string]*inventory.Peer{}}
	excerpt.StateDir = d.Dir
	if f.usedOutline {
		excerpt.Outline, _ = f.outline() // Only an excerpt can lack it.
	}
	for name, p := range f.peers {
		sent := &inventory.Peer{Lacks: p.lacks}
		for _, layer := range p.layers {
			own := p.usedOf(layer)
			if len(own.Vars.Content) > 0 {
				sent.Layers = append(sent.Layers, own)
			}
		}
		if name != f.view.Host {
			sent.Facts = p.facts.Gathered()
		}
		excerpt.Peers[name] = sent
	}
	return excerpt
}

// withheldTag stands in for a value of which only the name has been used. Like any unknown tag, it cannot be evaluated.
const withheldTag = "!withheld"

func (p *peer) usedOf(layer source.Layer) source.Layer {
	vars := p.at.Vars
	kept := layer.Keeping(func(name string) bool { return vars.Listed || vars.Find(name).Used })
	for entry := range slices.Chunk(kept.Vars.Content, 2) {
		if !vars.Find(entry[0].Value).Used {
			entry[1] = &yaml.Node{Kind: yaml.ScalarNode, Tag: withheldTag, Style: yaml.TaggedStyle}
		}
	}
	return kept
}

// inventorySet is `inventory`, as seen from one scope. The entries that its keys do not list serve Ansible's names.
type inventorySet struct{ from *scope }

func (inventorySet) Keys() []string { return []string{"host", "groups", "hosts"} }

func (s inventorySet) Get(e *eval.Evaluation, key string) (any, bool, error) {
	f := s.from.doc.fleet
	host := s.from.Host
	switch key {
	case "host":
		return host, true, nil
	case "own":
		return hostSet{f}.Get(e, host)
	case "hosts":
		return hostSet{f}, true, nil
	case "groups":
		outline, err := f.outline()
		return groupSet{f, outline}, true, err
	case "targets":
		outline, err := f.outline()
		if err != nil {
			return nil, true, err
		}
		return value.Native(outline.Targets), true, nil
	}
	path := map[string]string{"inventory_file": f.view.Source, "inventory_dir": f.view.SourceDir, "state_dir": f.view.StateDir}[key]
	if path == "" {
		return nil, false, nil
	}
	return path, true, nil
}

// groupSet is `inventory.groups`.
type groupSet struct {
	*fleet
	of *inventory.Outline
}

func (s groupSet) Keys() []string {
	names := make([]string, len(s.of.Groups))
	for i, group := range s.of.Groups {
		names[i] = group.Name
	}
	return names
}

func (s groupSet) Get(_ *eval.Evaluation, name string) (any, bool, error) {
	if s.groups == nil {
		s.groups = map[string][]string{}
		for _, group := range s.of.Groups {
			s.groups[group.Name] = group.Hosts
		}
	}
	hosts, found := s.groups[name]
	return value.Native(hosts), found, nil
}

// hostSet is `inventory.hosts`.
type hostSet struct{ *fleet }

func (s hostSet) Keys() []string {
	outline, err := s.outline()
	if err != nil {
		return []string{"(not sent)"} // Looking that up gives the fault.
	}
	return outline.Hosts
}

func (s hostSet) Get(_ *eval.Evaluation, name string) (any, bool, error) {
	p, err := s.peer(name)
	if p == nil || err != nil {
		return nil, err != nil, err
	}
	return eval.HostVars{At: p.at}, true, nil
}
