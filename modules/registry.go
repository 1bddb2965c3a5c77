package modules

import (
	"context"
	"encoding/json/jsontext"
	"maps"

	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/schema"
	"github.com/trueup-dev/trueup/schema/shape"
)

// Family is kinds that belong together, with the types of connection that they use.
type Family struct {
	// Name is one word, which names the family's folder of the reference.
	Name  string
	Kinds []Kind
	// Connections gives the JSON Schema of each type of connection.
	Connections map[string]func() jsontext.Value
	// Facts, if set, gives more for `trueup facts` to show, by name.
	Facts func(ctx context.Context) map[string]jsontext.Value
	// Paths and Undoer are set by the one family that manages this host's files.
	Paths  KeySpace
	Undoer Undoer
}

// Undoer is the kind that takes back what a run did to files. No state file can name it.
type Undoer interface {
	Kind
	// Restorations lists what Env.BackupDir of a run can put back, in the order for that.
	Restorations(backupDir string) ([]Restoration, error)
}

// Restoration is a resource of an Undoer.
type Restoration struct {
	ID   string
	Spec jsontext.Value
	// Causes are the ids of the resources that changed its object.
	Causes []string
}

// Registry is the kinds that a program has.
type Registry struct {
	Families []Family
	Kinds    map[string]Kind
	Catalog  schema.Catalog
	Paths    KeySpace
	Undoer   Undoer
}

// NewRegistry indexes families. It compiles no schema.
func NewRegistry(families ...Family) *Registry {
	r := &Registry{
		Families: families,
		Kinds:    map[string]Kind{},
		Catalog:  schema.Catalog{Kinds: shape.Lazy{}, Connections: shape.Lazy{}, Aliases: map[string]string{}},
		Paths:    noLinks{},
	}
	for _, family := range families {
		for _, kind := range family.Kinds {
			r.Add(kind)
		}
		maps.Copy(r.Catalog.Connections, family.Connections)
		if family.Paths != nil {
			r.Paths = family.Paths
		}
		if family.Undoer != nil {
			r.Undoer = family.Undoer
		}
	}
	return r
}

// Add adds a kind.
func (r *Registry) Add(kind Kind) {
	info := kind.Info()
	r.Kinds[info.Name] = kind
	r.Catalog.Kinds[info.Name] = info.Schema
	for _, alias := range info.Aliases {
		r.Catalog.Aliases[alias] = info.Name
	}
}

// Topic is a kind or a type of connection, as the reference describes it.
type Topic struct {
	Name string
	*shape.Shape
}

// Topics lists a family's kinds, and then its types of connection as "connection.TYPE".
func (f Family) Topics() ([]Topic, error) {
	var topics []Topic
	for _, kind := range f.Kinds {
		info := kind.Info()
		s, err := shape.Parse(info.Schema())
		if err != nil {
			return nil, err
		}
		if info.Actions != nil {
			s.Description += " It reacts to `watch`."
		}
		topics = append(topics, Topic{Name: info.Name, Shape: s})
	}
	for _, name := range lists.SortedKeys(f.Connections) {
		s, err := shape.Parse(f.Connections[name]())
		if err != nil {
			return nil, err
		}
		topics = append(topics, Topic{Name: "connection." + name, Shape: s})
	}
	return topics, nil
}
