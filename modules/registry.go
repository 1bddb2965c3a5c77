package modules

import (
	"encoding/json/jsontext"
	"maps"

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
		Families: families, Kinds: map[string]Kind{},
		Catalog: schema.Catalog{Kinds: map[string]func() jsontext.Value{}, Connections: map[string]func() jsontext.Value{}},
	}
	for _, family := range families {
		for _, kind := range family.Kinds {
			info := kind.Info()
			r.Kinds[info.Name], r.Catalog.Kinds[info.Name] = kind, info.Schema
		}
		maps.Copy(r.Catalog.Connections, family.Connections)
	}
	return r
}
