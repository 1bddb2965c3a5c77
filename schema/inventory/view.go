package inventory

import (
	"encoding/json/jsontext"
	"fmt"
	"slices"

	"github.com/trueup-dev/trueup/schema/facts"
	"github.com/trueup-dev/trueup/schema/source"
	"gopkg.in/yaml.v3"
)

// View is what the state of one host knows of the inventory. On the controller it has the whole Fleet.
// The host itself is sent an excerpt, which holds only what the controller's load of its state has used.
type View struct {
	Host string `json:"host"`
	// Source is the absolute path of the inventory, or of the first of several.
	Source string `json:"source,omitempty"`
	// SourceDir is that folder, or the one that holds that file.
	SourceDir string `json:"source_dir,omitempty"`
	Fleet     *Fleet `json:"-"`

	// StateDir is the folder of the state on the controller. Only an excerpt has it.
	StateDir string           `json:"state_dir,omitempty"`
	Outline  *Outline         `json:"outline,omitzero"`
	Peers    map[string]*Peer `json:"peers,omitempty"`
}

// Fleet is all the hosts, as the controller knows them.
type Fleet struct {
	Outline
	// Layers gives all the variables of a host, its settings too. It reports false if there is no such host.
	Layers func(host string) (layers []source.Layer, found bool, err error)
	// Facts gives the way to a host's.
	Facts func(host string) facts.Source
	// Place, if set, finds the host that an include names: by its name here, or by its address.
	Place func(host string) (Placement, error)
}

// Placement says where the resources of an include go.
type Placement struct {
	// Host is the name whose variables they see.
	Host string `json:"host"`
	// Machine is the same, or Localhost for a host that stands for the controller.
	Machine string `json:"machine"`
}

// Outline is the names in an inventory. Targets are the hosts of the run.
type Outline struct {
	Hosts   []string `json:"hosts"`
	Targets []string `json:"targets"`
	Groups  []Group  `json:"groups"`
}

// Group is a group with all its hosts, also those of its children.
type Group struct {
	Name  string   `json:"name"`
	Hosts []string `json:"hosts"`
}

// Peer is as much of one host as another, or its own state by way of hostvars, has used.
type Peer struct {
	Layers []source.Layer `json:"layers"`
	// Lacks are the variables that were asked for and that it does not have.
	Lacks []string                  `json:"lacks,omitempty"`
	Facts map[string]jsontext.Value `json:"facts,omitempty"`
}

// NotSent is the fault of what only the run has turned out to need of the inventory.
func NotSent(what string) error {
	return fmt.Errorf("%s has not been sent to this host, since a secret or an output decides whether it is needed; "+
		"put it in a variable that is used in any case", what)
}

// Identity is the layer that tells a host its name and its groups.
func Identity(name string, groups []string) source.Layer {
	names := &yaml.Node{Kind: yaml.SequenceNode}
	for _, group := range slices.Sorted(slices.Values(groups)) {
		if group != All {
			names.Content = append(names.Content, source.Literal(group))
		}
	}
	entries := []*yaml.Node{source.Literal("inventory_hostname"), source.Literal(name), source.Literal("group_names"), names}
	return source.Layer{Name: "the inventory", Vars: source.Tree{Node: &yaml.Node{Kind: yaml.MappingNode, Content: entries}}}
}
