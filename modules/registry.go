package modules

import (
	"encoding/json/jsontext"
	"maps"
	"slices"

	"github.com/trueup-dev/trueup/schema"
)

// Registry is the kinds that a program has.
type Registry struct {
	Families []Family
	Kinds    map[string]Kind
	Catalog  schema.Catalog
}

// NewRegistry indexes families. It compiles no schema.
func NewRegistry(families ...Family) *Registry {
	r := &Registry{
		Families: families,
		Kinds:    map[string]Kind{},
		Catalog: schema.Catalog{
			Kinds:       map[string]func() jsontext.Value{},
			Connections: map[string]func() jsontext.Value{},
			Aliases:     map[string]string{},
		},
	}
	for _, family := range families {
		for _, kind := range family.Kinds {
			r.Add(kind)
		}
		maps.Copy(r.Catalog.Connections, family.Connections)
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
	*schema.Shape
}

// Topics lists a family's kinds, and then its types of connection as "connection.TYPE".
func (f Family) Topics() ([]Topic, error) {
	var topics []Topic
	for _, kind := range f.Kinds {
		info := kind.Info()
		shape, err := schema.ParseShape(info.Schema())
		if err != nil {
			return nil, err
		}
		if info.Actions != nil {
			shape.Description += " It reacts to `watch`."
		}
		topics = append(topics, Topic{info.Name, shape})
	}
	for _, name := range slices.Sorted(maps.Keys(f.Connections)) {
		shape, err := schema.ParseShape(f.Connections[name]())
		if err != nil {
			return nil, err
		}
		topics = append(topics, Topic{"connection." + name, shape})
	}
	return topics, nil
}
